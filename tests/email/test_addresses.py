import hashlib

import pytest
from email_validator import validate_email
from hypothesis import given
from hypothesis import strategies as st

from actors.rules.parsing.addresses import PLAIN_LOCAL_PART, address_hash, normalise_address


@pytest.mark.parametrize(
    ("typed", "address"),
    [
        ("ada@example.org", "ada@example.org"),
        ("\ufeff  Ada.L+news@EXAMPLE.com\r\n", "Ada.L+news@example.com"),
        ("mira@example.org\u200b", "mira@example.org"),
        ("\u202a mi\xadra@\u200eexample.org\xa0\u202c", "mira@example.org"),
        ("mailto:mira\uff20example.org", "mira@example.org"),
        ("mira@Corp.LOCAL", "mira@corp.local"),
        ("mira@nas.home.arpa", "mira@nas.home.arpa"),
        ("o'brien@club.test", "o'brien@club.test"),
        ("ada@Bücher.example", "ada@xn--bcher-kva.example"),
        ("zoe\u0308@example.org", "zoë@example.org"),
        ("a" * 64 + "@example.org", "a" * 64 + "@example.org"),
    ],
)
def test_an_address_is_read_as_people_type_it(typed, address):
    assert normalise_address(typed) == address


@pytest.mark.parametrize(
    "typed",
    [
        None,
        "",
        "ada",
        "ada@",
        "@example.org",
        "ada@localhost",
        "ada@.local",
        "ada@a b.local",
        "ada@nowhere.invalid",
        "ada@[127.0.0.1]",
        "ada..l@example.org",
        "ada l@example.org",
        "Ada <ada@example.org>",
        "ada@example.org, bob@example.org",
        "ada@example.org\r\nBcc: bob@example.org",
        "ada\n@example.org",
        "ada\0@example.org",
        "=?utf-8?q?bob=40example.org=2C?=@example.org",
        "a" * 65 + "@example.org",
        "é" * 33 + "@example.org",
        "a" * 64 + "@" + ".".join(["b" * 62] * 3) + ".org",
    ],
)
def test_what_cannot_be_mailed_is_none(typed):
    assert normalise_address(typed) is None


@given(st.from_regex(PLAIN_LOCAL_PART, fullmatch=True).filter(lambda local: len(local) <= 64))
def test_the_short_cut_accepts_only_what_the_library_accepts(local):
    checked = validate_email(f"{local}@example.org", check_deliverability=False)
    assert normalise_address(f"{local}@example.org").lower() == checked.normalized.lower()


@given(st.text() | st.emails() | st.text().map("{}@example.org".format))
def test_normalising_twice_changes_nothing(text):
    address = normalise_address(text)
    assert normalise_address(address) == address


def test_the_hash_is_half_a_sha256_of_the_lower_cased_address():
    expected = hashlib.sha256("zoë@example.org".encode()).hexdigest()[:32]
    assert address_hash("ZOË@example.org").hex == expected
