"""An email envelope's sender, copies, headers and files, as a catalog and a payload give them."""

import base64

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from actors.media.email.envelope import reply_to
from actors.media.email.envelope.extras import Extras
from actors.rules.errors import CatalogError, PlanError
from actors.rules.parsing.named_addresses import NamedAddress
from tests.support.catalog import Person, parse_catalog, plan

CONTENT = bytes(range(256))
ENCODED = base64.b64encode(CONTENT).decode()


def catalog(keys, target="user"):
    return f'[[kinds.k.email]]\n{target} = "to"\nsubject = "s"\ntext = "t"\n{keys}'


def envelope(keys, **payload):
    return plan(catalog(keys), {"to": "ana", **payload}).envelopes["email"][0]


@pytest.mark.parametrize(
    "text",
    [
        ENCODED,
        base64.encodebytes(CONTENT).decode().replace("\n", "\r\n"),
        base64.urlsafe_b64encode(CONTENT).decode().rstrip("="),
        f"data:application/pdf;base64,{ENCODED}",
    ],
)
def test_base64_is_taken_as_people_make_it(text):
    made = envelope('attachments = "files"', files=[{"filename": "A.PDF", "content": text}])
    [file] = Extras.of(made.render(Person())).attachments
    assert (file.filename, file.content_type) == ("A.PDF", "application/pdf")
    assert list(made.files.values()) == [CONTENT]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ("a.pdf", "must be a list of files"),
        ([{"filename": "a", "content": ENCODED}] * 11, "more than 10 files"),
        (["a.pdf"], r"files\[1\] must be an object"),
        ([{"content": ENCODED}], "needs a filename"),
        ([{"filename": "a" * 256, "content": ENCODED}], "limit of 255"),
        ([{"filename": "a"}], "either content"),
        ([{"filename": "a", "content": ENCODED, "url": "https://a.test"}], "either content"),
        ([{"filename": "a", "content": "Plain text, é"}], "not base64"),
        ([{"filename": "a", "content": "\n"}], "is empty"),
        ([{"filename": "a", "content": 7}], "must be text"),
        ([{"file_name": "a"}], "did you mean 'filename'"),
        ([{"filename": "a", "url": "ftp://files.test/a"}], "must start with https://"),
        ([{"filename": "a", "content": ENCODED, "content_type": "a/b\r\nX: y"}], "media type"),
    ],
)
def test_a_bad_attachment_fails_the_event(files, message):
    with pytest.raises(PlanError, match=message):
        envelope('attachments = "files"', files=files)


@pytest.mark.parametrize(
    ("keys", "payload", "message"),
    [
        ('attachments = "files"', {}, "needs 'files'"),
        ('from = "{{ a }}"', {"a": "a@b.test, c@d.test"}, "from must give one address"),
        ('reply_to = "{{ a }}+{{ recipient.id }}@b.test"', {}, "needs 'a'"),
        ('cc = "a"', {"a": [7]}, "must hold addresses"),
        ('cc = "a"\nbcc = "a"', {"a": ["a@b.test"] * 26}, "more than 50 copies"),
        ('headers = { X-A = "{{ a }}" }', {"a": "x" * 901}, "limit of 900"),
    ],
)
def test_a_bad_payload_fails_the_event(keys, payload, message):
    with pytest.raises(PlanError, match=message):
        envelope(keys, **payload)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (catalog('cc = "a"', "users"), "only with user or address"),
        (catalog('bcc = "a"', "group"), "only with user or address"),
        (catalog('reply_to = "a@b.test, nobody"'), "one address"),
        (catalog('from = "Acme"'), "one address"),
        (catalog('from = "{{ recipient.id }}@b.test"'), "cannot use `recipient`"),
        (catalog('headers = { "X A" = "b" }'), "not a header's name"),
        (catalog('headers = { X-A = "b", x-a = "c" }'), "given twice"),
        (catalog('headers = { REPLY-TO = "a@b.test" }'), "key 'reply_to'"),
        *[
            (catalog(f'headers = {{ {name} = "b" }}'), "set by Tocsin")
            for name in ("From", "bcc", "Message-ID", "Content-Type", "List-Unsubscribe")
        ],
    ],
)
def test_a_mistake_in_the_catalog_is_refused(text, message):
    with pytest.raises(CatalogError, match=message):
        parse_catalog(text, "en")


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.text('a <>@",;\\\r\n()é', max_size=30))
def test_no_name_changes_the_address_beside_it(name):
    made = envelope('from = "{{ name }} <hi@example.org>"', name=name)
    sender = NamedAddress.rendered(Extras.of(made.render(Person())).sender)
    assert sender.address == "hi@example.org"
    assert not {"\r", "\n"} & set(str(sender))


def replies_to(template, **payload):
    made = envelope(f"reply_to = '''{template}'''", **payload)
    addresses, has_unusable = reply_to.usable(Extras.of(made.render(Person())).reply_to)
    return list(map(str, addresses)), has_unusable


@pytest.mark.parametrize(
    ("template", "value", "addresses", "has_unusable"),
    [
        ("{{ a }}", "zoë@example.org", [], True),
        ("{{ a }}", "nobody", [], True),
        ("{{ a }}", "", [], False),
        ("{{ a }}", "a@b.example; zoë@b.example, A@b.example,", ["A@b.example"], True),
        ("{{ a }}", "Acme, Inc. <a@b.example>", ['"Acme, Inc." <a@b.example>'], False),
        (
            "{{ a | join(', ') }}",
            ["a@b.example", "c@b.example"],
            ["a@b.example", "c@b.example"],
            False,
        ),
        ("{{ a }}, help@b.example", "zoë@b.example", ["help@b.example"], True),
        (
            "A <{{ a }}>, B <b@b.example>",
            "a@b.example",
            ["A <a@b.example>", "B <b@b.example>"],
            False,
        ),
        ("r+{{ a }}@b.example, b@b.example", "e@evil.example, x", ["b@b.example"], True),
        ("{% if a %}a@b.example, b@b.example{% endif %}", 1, ["a@b.example", "b@b.example"], False),
    ],
)
def test_reply_to_keeps_the_addresses_that_can_be_used(template, value, addresses, has_unusable):
    assert replies_to(template, a=value) == (addresses, has_unusable)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([*'<>",;\n é', "e@evil.example", "<e@evil.example>"])).map("".join))
def test_no_name_adds_an_address_to_reply_to(name):
    addresses, _ = replies_to("{{ a }}, {{ a }} <a@b.example>, b@b.example", a=name)
    found = [NamedAddress.rendered(each).address for each in addresses]
    assert found == ["a@b.example", "b@b.example"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("a.DOCX", "application/vnd.openxmlformats-officedocument.wordprocessingml.document"),
        ("a.xlsx", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"),
        ("a.webp", "image/webp"),
        ("a.ics", "text/calendar"),
        ("a.csv.gz", "application/gzip"),
        ("a.eml", "application/octet-stream"),
        ("a", "application/octet-stream"),
    ],
)
def test_a_files_name_gives_its_type(name, expected):
    made = envelope('attachments = "files"', files=[{"filename": name, "content": ENCODED}])
    assert Extras.of(made.render(Person())).attachments[0].content_type == expected
