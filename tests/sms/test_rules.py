"""Segments, numbers and signatures, against independent accounts of each."""

import datetime
import unicodedata

import phonenumbers
import pytest
import regex
from babel.dates import format_time
from babel.numbers import format_currency
from hypothesis import given
from hypothesis import strategies as st
from twilio.request_validator import RequestValidator

from actors.delivery.provider import Context
from actors.media.sms.numbers import hash_of_typed, normalise_number
from actors.media.sms.providers.twilio import Twilio, TwilioSettings
from actors.media.sms.providers.twilio.callbacks import is_signed
from actors.media.sms.segments import CUT_MARK, fit, size_of
from commands.sandbox.messaging.twilio import segments_of
from supervision.settings import SettingError

FAMILY = "👨‍👩‍👧‍👦"
PIECES = ["a", " ", "é", "e\u0301", "€", "{", "ç", "’", "😀", FAMILY, "🇫🇷", "\r\n", "क्षि", "`"]
TEXTS = st.lists(st.tuples(st.sampled_from(PIECES), st.integers(1, 160)), max_size=4).map(
    lambda runs: "".join(piece * count for piece, count in runs)
)
LINK = "https://app.example.org/orders/7"


@pytest.mark.parametrize(
    ("text", "segments", "encoding"),
    [
        ("a" * 160, 1, "GSM-7"),
        ("a" * 161, 2, "GSM-7"),
        ("a" * 306, 2, "GSM-7"),
        ("a" * 307, 3, "GSM-7"),
        ("€" * 80, 1, "GSM-7"),
        ("€" * 80 + "a", 2, "GSM-7"),
        ("a" * 152 + "€" + "a" * 152, 3, "GSM-7"),
        ("ç" * 70, 1, "UCS-2"),
        ("a" * 70 + "`", 2, "UCS-2"),
        ("ç" * 134, 2, "UCS-2"),
        ("😀" * 35, 1, "UCS-2"),
        ("😀" * 67, 3, "UCS-2"),
    ],
    ids=lambda value: str(value)[:4],
)
def test_segments_are_counted_as_they_are_billed(text, segments, encoding):
    assert size_of(text) == (segments, encoding)


def test_the_alphabet_is_the_stand_ins():
    for code in [*range(0x500), ord("€"), ord("…")]:
        assert size_of(chr(code) * 100).segments == segments_of(chr(code) * 100), hex(code)


@given(TEXTS, st.integers(1, 10))
def test_a_cut_keeps_all_the_whole_characters_that_fit(text, most):
    whole = unicodedata.normalize("NFC", text.strip().replace("\r\n", "\n"))
    cut = fit(text, most)
    assert size_of(whole).segments == segments_of(whole)
    assert segments_of(cut) <= most
    assert len(cut.encode("utf-16-le")) <= 2 * 1600
    if segments_of(whole) <= most:
        assert cut == whole
        return
    assert cut.endswith(CUT_MARK)
    kept, characters = regex.findall(r"\X", cut.removesuffix(CUT_MARK)), regex.findall(r"\X", whole)
    assert kept == characters[: len(kept)]
    following = next(i for i in range(len(kept), len(characters)) if characters[i].strip())
    assert segments_of("".join(characters[: following + 1]) + CUT_MARK) > most


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a" * 200 + "😀", "a" * 157 + "..."),
        (f"{'a' * 9000} {LINK}", f"{'a' * 124}... {LINK}"),
        (f"{'a' * 140} {LINK} and more", "a" * 140 + "..."),
        (f"See {LINK}{'7' * 200}", "See..."),
        (f"{LINK} {'a' * 200}", f"{LINK} {'a' * 124}..."),
        ("a" + "\u0301\u0316" * 50_000, "á" + "\u0316" * 15 + "\u0301" * 14 + "..."),
        ("🇫🇷" * 50_000, "🇫🇷" * 16 + "..."),
        (f"{LINK}{'7' * 200}", ""),
    ],
    ids=range(8),
)
def test_a_link_is_whole_or_absent_and_what_is_cut_costs_nothing(text, expected):
    assert fit(text, 1) == expected


def test_what_cannot_be_seen_does_not_double_the_cost():
    time, price = (
        format_time(datetime.time(9), "short", locale="en"),
        format_currency(1234, "EUR", locale="fr"),
    )
    assert (
        fit(f"\ufeffAt {time}:\t{price} for the ex\xadam\u200b\n", 1)
        == "At 9:00 AM: 1 234,00 € for the exam"
    )


@pytest.mark.parametrize(
    "unseen", "\u200c\u200d\u200e\u200f\u202a\u202c\u2066\u2069\u061c\u034f\ufe0f\U000e0020\x08"
)
def test_a_character_that_shows_nothing_costs_no_segment(unseen):
    text = fit("a" * 44 + unseen + "b" * 44, 3)
    assert (text, size_of(text)) == ("a" * 44 + "b" * 44, (1, "GSM-7"))


def test_any_space_or_line_end_goes_as_a_plain_one():
    assert fit("a\u2003b\u3000c\u2028d\x85e\u200c\u0301", 1) == "a b c\nd\né"


@pytest.mark.parametrize("text", ["می\u200cخواهم", "Hi 👨\u200d👩\u200d👧 ❤\ufe0f"])
def test_a_text_that_needs_its_joiners_keeps_them(text):
    assert fit(text, 1) == text


TYPED = {
    "+1 (415) 555-0123": "+14155550123",
    "\ufeff+44 (0)7400 123456\r\n": "+447400123456",
    "+4407400123456": "+447400123456",
    "0033 6.12.34.56.78": "+33612345678",
    "\u202a+353\xa0085\u2011012\u20113456\u202c": "+353850123456",
    "tel:+49-151-23456789": "+4915123456789",
    "\uff0b\uff18\uff11 90 1234 5678": "+819012345678",
    "+\u0662\u0660 100 123 4567": "+201001234567",
    "+225 01 23 45 67 89": "+2250123456789",
    "+39 06 1234 5678": "+390612345678",
    "+52 1 55 1234 5678": "+525512345678",
    "0052 045 55 1234 5678": "+525512345678",
    "+52 (01) 55 1234 5678": "+525512345678",
    "+54 2964 15 123456": "+5492964123456",
    "+7 8 912 345 67 89": "+79123456789",
    "+1 1 415 555 0123": "+14155550123",
}


@pytest.mark.parametrize(
    "typed",
    [None, "", "415 555 0123", "14155550123", "+1 555 0123", "+999 123456789", "+1 415 555 0123 x2",
     "+1 800 FLOWERS", "+52 2 55 1234 5678", "+" + "1" * 5000, "ana@example.org"],
    ids=lambda typed: str(typed)[:20],
)  # fmt: skip
def test_a_number_that_would_need_a_guess_is_unusable(typed):
    assert normalise_number(typed) is None


async def test_sql_finds_a_number_as_the_daemon_reads_it(app):
    assert {typed: normalise_number(typed) for typed in TYPED} == TYPED
    spellings = list(TYPED)
    for region in phonenumbers.SUPPORTED_REGIONS:
        if mobile := phonenumbers.example_number_for_type(
            region, phonenumbers.PhoneNumberType.MOBILE
        ):
            country, rest = mobile.country_code, phonenumbers.national_significant_number(mobile)
            assert normalise_number(f"+{country} {rest}") == f"+{country}{rest}"
            spellings += filter(normalise_number, [f"+{country} {rest}", f"00{country} (0){rest}"])
            # With all that is dialled from inside the country.
            at_home = phonenumbers.format_number(mobile, phonenumbers.PhoneNumberFormat.NATIONAL)
            assert normalise_number(f"+{country} {at_home}") == f"+{country}{rest}", region
            spellings.append(f"+{country} {at_home}")
    assert len(spellings) > 600

    await app.execute("set search_path = tocsin")
    found = await app.tuples(
        "select phone_key(p), phone_hash(p) from unnest($1::text[]) p", spellings
    )
    assert dict(zip(spellings, found, strict=True)) == {
        each: (normalise_number(each), hash_of_typed(each)) for each in spellings
    }
    await app.call("set_user", "ana", {"phone": "+44 (0)7400 123456"})
    await app.call("set_user", "ana", {"name": "Ana"})
    assert (
        await app.value("select id from user_records where phone_key = phone_key('447400123456')")
        == "ana"
    )


def test_the_published_signature_is_accepted():
    fields = [
        ("To", "+15005550006"),
        ("MessageStatus", "delivered"),
        ("MessageSid", "SM0123456789abcdef0123456789abcdef"),
    ]
    url, signature = "https://notify.example.org/v1/hooks/twilio", "Ni0cWgr0EK8CzFBwYgBVRxtB1J0="
    assert is_signed("12345", url, fields, signature)
    assert not is_signed("12345", url, fields[1:], signature)


URLS = st.sampled_from(
    [
        f"{origin}/v1/hooks/twilio{query}"
        for origin in (
            "https://a.example",
            "https://a.example:443",
            "https://a.example:8443",
            "http://a.example",
        )
        for query in ("", "?send=1-a%2Fb")
    ]
)


@given(URLS, URLS, st.dictionaries(st.text(), st.text(), max_size=5), st.sampled_from("tu"))
def test_twilios_library_agrees_on_every_signature(signed_url, our_url, fields, token):
    signature = RequestValidator(token).compute_signature(signed_url, fields)
    theirs = RequestValidator("t").validate(our_url, fields, signature)
    assert is_signed("t", our_url, fields.items(), signature) is theirs
    assert is_signed(token, signed_url, fields.items(), signature)


def account(**changes):
    usual = {
        "account_sid": f" AC{'0' * 32}\n",
        "auth_token": "token\n",
        "sender": "+1 415 555 0100",
    }
    return Twilio(TwilioSettings(**usual | changes), Context(network=None, database=None))


def test_each_kind_of_sender_is_taken():
    service = "MG" + "a" * 32
    assert account().sender == {"From": "+14155550100"}
    assert account(sender="Acme Ltd").sender == {"From": "Acme Ltd"}
    assert account(sender="894546").sender == {"From": "894546"}
    assert account(sender=None, messaging_service_sid=service).sender == {
        "MessagingServiceSid": service
    }


@pytest.mark.parametrize(
    ("changes", "key"),
    [
        ({"account_sid": "SK" + "0" * 32}, "account_sid"),
        ({"auth_token": None}, "auth_token"),
        ({"sender": None}, "from"),
        ({"sender": "4155550100"}, "from"),
        ({"messaging_service_sid": "Acme"}, "messaging_service_sid"),
        ({"base_url": "api.twilio.com"}, "base_url"),
    ],
)
def test_a_wrong_setting_is_named(changes, key):
    with pytest.raises(SettingError, match=f"^{key}:"):
        account(**changes)
