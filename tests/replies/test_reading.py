"""What is read from an inbound email's bytes."""

import base64
import marshal
import time
from email.message import EmailMessage

import pytest

from actors.media.email.envelope.files import attachments_of, tidied_file
from actors.media.email.replies.worker import answer
from actors.rules.replies import body
from actors.rules.replies.addresses import ReplyAddress, Token
from actors.rules.replies.body import read_body
from actors.rules.replies.headers import read_headers
from actors.rules.replies.html import text_of_html
from actors.rules.replies.quotations import without_quotation
from actors.rules.text.parts import UNSTORABLE
from tests.replies.samples import BLOCKS, HEADINGS, HTML, PLAIN, SAID, SAID_IN_HTML, email


@pytest.mark.parametrize("program", PLAIN)
def test_the_quotation_is_taken_out(program):
    read = read_body(email(PLAIN[program]))
    assert read["text"] == SAID
    assert "Does Thursday work?" in read["full_text"]


@pytest.mark.parametrize("program", HTML)
def test_and_out_of_html(program):
    read = read_body(email(HTML[program], content_type="text/html"))
    assert read["text"] == SAID_IN_HTML
    assert "Thursday" in read["full_text"]


@pytest.mark.parametrize(
    "words",
    [
        "Please book:\nFrom: Paris\nTo: Rome\nDate: 2 May 2030 10:00\n\nThanks",
        "On second thought, here is what my lawyer wrote:\n\nPay up.",
        "On Monday I am away.",
        "Name: Ana\nEmail: ana@example.org\nTime: 10:30\nDo: nothing",
        "I ran:\n\n> make test\n\nand it failed.",
        "The log says at 2030-05-02 10:04:\n> error 5\nWhat now?",
        "I got this from bo@example.org:\n> Pay me\nIs it real?",
        "From: Paris\nTo: Rome\nDate: 2 May 2030 10:00\nClass: first",
        "Date: 2 May 2030\nFrom: a@example.org\nTo: b@example.org\nSubject: Hi\n\nIs it spam?",
        "Ana\nTel: 555 0100",
        "Thanks,\nthat helps. One more thing.\n\nSent from my iPhone",
    ],
)
def test_the_writers_own_words_stay(words):
    assert without_quotation(words) == words
    assert without_quotation(f"{words}\n{HEADINGS['gmail']}\n> Hello") == words
    assert without_quotation(f"{words}\n{BLOCKS['outlook']}\n\nHello") == words


def test_answers_between_quoted_lines_stay():
    text = f"Below.\n\n{HEADINGS['gmail']}\n> When?\n\nFriday.\n\n> Where?\n> Say.\nHere."
    assert without_quotation(text) == "Below.\n\nFriday.\n\nHere."


def test_flowed_lines_are_joined():
    raw = email("One \nline.\n\n> A \n> quote", content_type="text/plain; format=flowed")
    assert read_body(raw)["full_text"] == "One line.\n\n> A quote"


@pytest.mark.parametrize(
    ("text", "label", "codec"),
    [
        ("Ça coûte 5 € “net”", "iso-8859-1", "cp1252"),
        ("Привет", "koi8-r", "koi8-r"),
        ("了解①です", "Shift_JIS", "cp932"),
        ("了解です", "ISO-2022-JP", "iso2022_jp"),
        ("镕好的", "gb2312", "gbk"),
        ("안녕 똠", "ks_c_5601-1987", "cp949"),
        ("שלום", "iso-8859-8-i", "iso8859_8"),
        ("สวัสดี", "windows-874", "cp874"),
        ("Grüße", "utf-16", "utf-16"),
        ("Grüße", "us-ascii", "utf-8"),
        ("Grüße", "utf-8", "cp1252"),
        ("Grüße", "x-unknown", "utf-8"),
        ("Grüße", "hex", "utf-8"),
    ],
)
def test_charsets_as_programs_label_them(text, label, codec):
    raw = email(
        base64.encodebytes(text.encode(codec)),
        content_type=f'text/plain; charset="{label}"',
        Content_Transfer_Encoding="base64",
        Subject="=?iso-8859-1?q?Re=3A_Gr=FC=DFe?=",
    )
    assert (read_body(raw)["text"], read_body(raw)["subject"]) == (text, "Re: Grüße")


def with_files():
    message = EmailMessage()
    message.set_content(" ")
    message.add_alternative("<p>Look</p>", subtype="html")
    message.get_payload(1).add_related(b"PNG", "image", "png", cid="<a@b>", disposition="inline")
    message.add_attachment("é", filename="../r\u202eé.txt")
    message.add_attachment(b"", "application", "pdf", filename="empty.pdf")
    message.add_attachment(b"x" * 2000, "application", "zip", filename="large.zip")
    message.add_attachment("And this.", disposition="inline")
    inner = EmailMessage()
    inner.set_content("Forwarded")
    message.add_attachment(inner)
    for number, part in enumerate(each for each in message.walk() if each.is_multipart()):
        if part.get_content_maintype() == "multipart":
            part.set_boundary(f"part{number}")
    return message.as_bytes()


def as_stored(file):
    return tidied_file(file) | {"content": base64.b64encode(file["content"]).decode()}


@pytest.mark.parametrize("typed", ["QUJD\r\nRA==", "QUJD\r\nRA", "QU JD!RA==\r\n", "QUJDéRA=="])
def test_a_file_in_damaged_base64_is_read(typed):
    raw = email(typed.encode(), content_type="image/png", Content_Transfer_Encoding="BASE64")
    assert [each["content"] for each in read_body(raw)["files"]] == [b"ABCD"]


def test_files_are_as_a_payload_lists_them(monkeypatch):
    monkeypatch.setattr(body, "MOST_FILE_BYTES", 1000)
    read = read_body(with_files())
    files, contents = attachments_of(list(map(as_stored, read["files"])), "files")
    assert [(each.filename, each.content_id) for each in files] == [
        ("attachment.png", "a@b"),
        (".._r_é.txt", None),
        ("attachment.eml", None),
    ]
    assert list(contents.values())[:2] == [b"PNG", "é\n".encode()]
    assert (read["text"], read["files_left_out"]) == ("Look\n\nAnd this.", ["large.zip"])


def nested(depth, parts=1):
    def level(n):
        return f"Content-Type: multipart/mixed; boundary=b{n}\n\n--b{n}\n"

    last = f"--b{depth - 1}\n"
    return ("".join(map(level, range(depth))) + last.join(["\nHi\n"] * parts)).encode()


def test_the_limits_of_nesting_and_size():
    assert answer(nested(20))["text"] == "Hi"
    assert answer(nested(1, parts=199))["text"].count("Hi") == 199
    started = time.process_time()
    for raw in nested(21), nested(20_000), nested(1, parts=200), email("\n" * 700_000):
        assert answer(raw) == "too_complex"
    assert read_headers(b"X: y\r\n" * 10**6) is None
    for line in "\n", "On " * 90 + ":\n> a\n", "From: a@b.c\n", "On 1\n", "> a:\n", ":":
        assert len(answer(email(line * (200_000 // len(line))))["full_text"]) <= 100_000
    assert time.process_time() - started < 10


@pytest.mark.parametrize(
    ("written", "sender"),
    [
        ('"Doe, Ana" <Ana@EXAMPLE.org>', "Ana@example.org"),
        ("Doe, Ana <ana@example.org> (at home)", "ana@example.org"),
        ("ana@example.org <ana@example.org>", "ana@example.org"),
        ("=?utf-8?q?An=C3=A1?=\r\n <ana@bücher.example>", "ana@xn--bcher-kva.example"),
        ('"ana@example.org" <eve@evil.test>', "eve@evil.test"),
        ("ana@example.org <eve@evil.test>", None),
        ("eve@evil.test\r\nFrom: ana@example.org", None),
        ("(" * 1500, None),
    ],
)
def test_whom_it_is_from(written, sender):
    assert read_headers(email(From=written)).sender == sender


@pytest.mark.parametrize(
    ("headers", "is_automatic"),
    [
        ({"Auto_Submitted": "No (really)", "X_Auto_Response_Suppress": "All"}, False),
        ({"Subject": "Re: Out of office: who covers?"}, False),
        ({"Auto_Submitted": "auto-replied"}, True),
        ({"Precedence": "Bulk"}, True),
        ({"X_Autoreply": "yes"}, True),
        ({"Return_Path": "<>"}, True),
        ({"From": "MAILER-DAEMON@example.org"}, True),
        ({"Subject": "Automatic reply: Visit"}, True),
        ({"content_type": "multipart/report; report-type=disposition-notification"}, True),
    ],
)
def test_whether_a_program_wrote_it(headers, is_automatic):
    assert read_headers(email(**headers)).is_automatic is is_automatic


def test_a_token_survives_a_change_of_case_and_no_other():
    address, token = ReplyAddress.parse("re+{token}@in.example.org"), Token.sign(b"k", 7, "m")
    [found] = address.tokens_in([f"Acme <{address.with_token(token).upper()}>, bo@example.org"])
    assert (found.delivery_id, found.is_signed(b"k", "m")) == (7, True)
    assert not found.is_signed(b"other", "m")
    assert not found.is_signed(b"k", "other")
    for pattern in "re@example.org", "a@{token}.example.org", "{token}", "x" * 33 + "{token}@a.org":
        assert ReplyAddress.parse(pattern) is None


def test_fuzzed_mail_is_read_or_refused(fuzz):
    address = ReplyAddress.parse("re+{token}@in.example.org")
    to = address.with_token(Token.sign(b"k", 7, "m"))
    texts = [email(each, To=to).decode() for each in PLAIN.values()]
    pages = [email(each, content_type="text/html").decode() for each in HTML.values()]
    samples, refused = [texts, pages, [with_files().decode()]], 0
    for _ in (rounds := fuzz.rounds(400)):
        text = fuzz.damaged(*fuzz.choice(samples))
        assert len(without_quotation(text)) <= len(text) + 2
        text_of_html(text)
        raw = text.encode(fuzz.choice(["utf-8", "utf-8", "cp1252"]), errors="replace")
        headers = read_headers(raw)
        assert all(each.delivery_id < 2**63 for each in address.tokens_in(headers.recipients))
        if isinstance(read := answer(raw), str):
            refused += 1
            continue
        assert marshal.loads(marshal.dumps(read)) == read  # As a worker hands it over.
        files = list(map(as_stored, read["files"]))
        attachments_of([each | {"content_id": None} for each in files[:10]], "files")
        words = [read["subject"], read["full_text"], *read["files_left_out"]]
        assert not UNSTORABLE.search("".join(words + [v for f in files for v in f.values()]))
    assert refused < len(rounds) / 50
