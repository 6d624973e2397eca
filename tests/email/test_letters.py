import email
import email.policy
import re
from html.parser import HTMLParser

import pytest
from attrs import evolve
from hypothesis import example, given
from hypothesis import strategies as st

from actors.media.email.content import mime
from actors.media.email.content.letters import Composer, configured_sender
from actors.rules.parsing.addresses import address_hash
from actors.rules.parsing.named_addresses import NamedAddress
from actors.rules.tokens.unsubscribe import read_token
from storage.records import Address, Content, Delivery, Priority
from supervision.settings import SettingError
from tests.support.catalog import NO_CATALOG

KEY = b"k" * 32
PUBLIC_URL = "https://notify.example.org"


def compose(
    *, priority=Priority.BULK, public_url=PUBLIC_URL, sender="Acme <n@example.org>", **text
):
    content = Content(**{"type": "notify", "category": "news", "title": "Hello", **text})
    target = Address("ada@example.org", "0" * 32)
    delivery = Delivery(1, 1, 1, "email", "email", priority, 1, target, content)
    composer = Composer(
        configured_sender(sender),
        public_url=public_url,
        app_url="https://app.test/x",
        catalog=NO_CATALOG,
    )
    return composer.compose(delivery, KEY)


def received(letter):
    return email.message_from_bytes(mime.encode(letter), policy=email.policy.default)


class Markup(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.update((tag, name) for name, _ in [("", ""), *attrs])
        self.links += [value for name, value in attrs if name == "href"]

    def handle_data(self, data):
        self.text += data


awkward_text = st.lists(
    st.text(max_size=30)
    | st.sampled_from(
        ["\r\nBcc: b@example.org", "\n\n", "\u2028", "<img src=x>", '">', "https://", "\n.\n", "\0"]
    )
).map("".join)


@given(awkward_text, awkward_text)
@example("=?utf-8?q?a=0D=0ABcc:_b@example.org?=", "x" * 5000)
@example("é" * 400, "")
@example(".", ".\n..\r.\r\n" + "x" * 75 + "." * 80)
def test_text_adds_no_header_and_arrives_as_written(title, body):
    letter = compose(title=title, body=body)
    message = received(letter)
    assert message.keys() == received(compose()).keys()
    assert message["Subject"] == letter.subject
    assert message.get_body(["plain"]).get_content().replace("\r\n", "\n") == letter.text
    *lines, rest = mime.encode(letter).split(b"\r\n")
    assert rest == b""
    # SMTP carries them as they are.
    assert all(re.fullmatch(rb"(?!\.)[^\r\n\x80-\xff]{0,998}", line) for line in lines)


def test_a_senders_name_cannot_end_a_header_or_the_message():
    sender = NamedAddress.rendered("Acme\r\n.\r\nRSET <n@example.org>")
    message = received(evolve(compose(), sender=sender))
    assert message["From"].addresses[0].display_name == "Acme . RSET"


@given(awkward_text, awkward_text, awkward_text)
def test_text_adds_no_markup_and_only_web_links(title, body, url):
    usual = Markup(compose(body="a\nhttps://example.org", url="/").html)
    markup = Markup(compose(title=title, body=body, url=url, locale=title).html)
    assert markup.tags <= usual.tags
    assert all(link.lower().startswith(("https://", "http://")) for link in markup.links)


def test_markup_in_text_is_shown_as_text():
    assert "<b>1 & 2</b>" in Markup(compose(body="<b>1 & 2</b>").html).text


def test_line_endings_make_no_difference():
    assert compose(title="Hi\r\n", body="a\r\n\r\nb\r\n") == compose(title="Hi", body="a\n\nb")


@pytest.mark.parametrize(
    ("body", "link"),
    [
        ("Go to https://a.test/reset?t=1&u=2.", "https://a.test/reset?t=1&u=2"),
        ("(see https://a.test/x)", "https://a.test/x"),
        ("https://a.test/Bell_(alarm), then", "https://a.test/Bell_(alarm)"),
        ("<https://a.test/x>", "https://a.test/x"),
    ],
)
def test_a_url_in_the_text_is_a_link_without_the_punctuation_around_it(body, link):
    assert Markup(compose(body=body, public_url=None).html).links == [link]


@pytest.mark.parametrize(
    ("url", "link"),
    [
        ("/inbox?a=1&b=2", "https://app.test/x/inbox?a=1&b=2"),
        ("inbox", "https://app.test/x/inbox"),
        (" https://other.test/é x\n", "https://other.test/%C3%A9%20x"),
    ],
)
def test_the_url_is_in_both_parts(url, link):
    letter = compose(url=url, public_url=None)
    assert Markup(letter.html).links == [link]
    assert link in letter.text


@pytest.mark.parametrize("url", ["javascript:alert(1)", "data:text/html,x", "https://[", "http://"])
def test_a_url_that_is_no_web_link_is_left_out(url):
    assert compose(url=url) == compose()


@pytest.mark.parametrize("html", [None, "<p>Hi</p>", "<html><BODY><p>Hi</p></BODY></html>"])
def test_the_unsubscribe_link_is_in_the_headers_and_both_parts(html):
    letter = compose(html=html, public_url=PUBLIC_URL + "/")
    (link,) = Markup(letter.html.partition("</BODY>")[0]).links
    assert link in letter.text
    assert letter.headers["List-Unsubscribe"] == f"<{link}>"
    assert letter.headers["List-Unsubscribe-Post"] == "List-Unsubscribe=One-Click"
    token = link.removeprefix(f"{PUBLIC_URL}/unsubscribe/")
    assert read_token(KEY, token)[:2] == (address_hash("ada@example.org"), "news")


@pytest.mark.parametrize("case", [{"priority": Priority.CRITICAL}, {"public_url": None}])
def test_no_unsubscribe_link_when_critical_or_without_a_public_url(case):
    assert b"nsubscribe" not in mime.encode(compose(**case))
    assert compose(html="<p>Hi</p>", **case).html == "<p>Hi</p>"


@pytest.mark.parametrize(("scheme", "one_click"), [("http", False), ("HTTPS", True)])
def test_one_click_headers_need_https(scheme, one_click):
    letter = compose(public_url=f"{scheme}://notify.example.org")
    assert any(name.startswith("List-Unsubscribe") for name in letter.headers) == one_click
    assert "/unsubscribe/" in letter.text


def test_a_link_too_long_for_a_header_stays_in_the_body():
    letter = compose(category="c" * 800)
    assert "List-Unsubscribe" not in letter.headers
    assert "/unsubscribe/" in letter.text


@pytest.mark.parametrize(
    ("locale", "word"),
    [("fr", "désabonner"), ("FR_ca", "désabonner"), ("de", "Unsubscribe"), (None, "Unsubscribe")],
)
def test_the_footer_follows_the_locale(locale, word):
    letter = compose(locale=locale)
    assert word in letter.text
    assert word in letter.html


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("n@EXAMPLE.org\n", ""),
        ("Acme <n@example.org>", "Acme"),
        ("Acme, Inc. <n@example.org>", "Acme, Inc."),
        ('"Acme, \\"the\\" Inc." <n@example.org>', 'Acme, "the" Inc.'),
        ("Équipe, Ligue <n@example.org>", "Équipe, Ligue"),
    ],
)
def test_the_sender_is_read_as_people_type_it(typed, name):
    (sender,) = received(compose(sender=typed))["From"].addresses
    assert (sender.display_name, sender.addr_spec) == (name, "n@example.org")


@pytest.mark.parametrize(
    "typed",
    [
        None,
        "Acme",
        "a@example.org, b@example.org",
        "a@example.org, B <b@example.org>",
        "A\r\nBcc: b <a@example.org>",
    ],
)
def test_a_sender_that_is_not_one_address_is_refused(typed):
    with pytest.raises(SettingError, match="from: must be one address"):
        configured_sender(typed)


@pytest.mark.parametrize("end", [" ", "\t", "  ", "é ", "= ", " ."])
def test_no_line_of_a_text_is_over_76_characters(end):
    text = "".join(f"{'a' * length}{end}\n" for length in range(160))
    letter = evolve(compose(), text=text)
    body = mime.encode(letter).partition(b"quoted-printable\r\n")[2]

    assert max(map(len, body.split(b"\r\n"))) == 76
    assert received(letter).get_body(["plain"]).get_content().splitlines() == text.splitlines()
