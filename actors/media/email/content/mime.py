"""A letter as the bytes that SMTP carries."""

import base64
import re
import secrets
from binascii import b2a_qp
from collections.abc import Sequence
from email.header import Header
from email.utils import formatdate
from urllib.parse import quote

from actors.media.email.content.attachments import Stored
from actors.media.email.content.letters import Letter
from actors.media.email.envelope.files import Attachment
from actors.rules.parsing.named_addresses import NamedAddress

# Characters of a file's name on one line. Each may take twelve once it is encoded.
NAME_PIECE = 60
# Programs would not recognise a link or an id that was written as encoded words.
_VERBATIM = ("List-Unsubscribe", "In-Reply-To", "References")
_BASE64 = b"Content-Transfer-Encoding: base64\r\n\r\n"
# Each is encoded on a line of its own, so the next would otherwise begin a line.
_LEADING_STOPS = re.compile(rb"\n(\.+)")
# `b2a_qp` encodes a space or tab that ends a line after it has wrapped the line, which may then be
# over the limit of 76 characters.
_BLANK_PAST_LIMIT = re.compile(rb"=(?:20|09)\n(?<=[^\n]{77}\n)")

Pieces = list[bytes | Stored]


def encode(letter: Letter) -> bytes:
    """For a letter with no attachments. Seven-bit, unless its address itself needs SMTPUTF8."""
    return b"".join(each for each in encode_with_files(letter) if isinstance(each, bytes))


def encode_with_files(letter: Letter) -> Pieces:
    """No line begins with a full stop, so SMTP can carry the pieces as they are."""
    calendar = letter.calendar
    inline = [_file(each) for each in letter.attachments if each.content_id]
    attached = [_file(each) for each in letter.attachments if not each.content_id]
    html = _multipart('related; type="text/html"', [_text("html", letter.html), *inline])
    versions = [_text("plain", letter.text), html]
    if calendar:
        # Mail programs look for the invitation among the versions. The file is for all others.
        versions.append(_in_base64(f"Content-Type: {calendar.content_type}\r\n", calendar.text))
        attached.append(_in_base64(_file_head("application/ics", calendar.filename), calendar.text))
    return [_head(letter), *_multipart("mixed", [_multipart("alternative", versions), *attached])]


def _head(letter: Letter) -> bytes:
    # EmailMessage is not given the headers: it decodes "=?…?=" in a subject, line breaks
    # included, and turns a long List-Unsubscribe into encoded words that Gmail ignores.
    headers = {
        "From": _named("From", letter.sender),
        "To": letter.to,
        "Cc": ",\r\n ".join(letter.cc),
        "Reply-To": ",\r\n ".join(_named("Reply-To", each) for each in letter.reply_to),
        "Subject": _words("Subject", letter.subject),
        "Date": formatdate(usegmt=True).replace("GMT", "+0000"),
        "Message-ID": letter.message_id,
        **{
            name: value if name in _VERBATIM else _words(name, value)
            for name, value in letter.headers.items()
        },
        "MIME-Version": "1.0",
    }
    return "".join(f"{name}: {value}\r\n" for name, value in headers.items() if value).encode()


def _multipart(subtype: str, parts: Sequence[Pieces]) -> Pieces:
    """One part stands by itself."""
    if len(parts) == 1:
        return parts[0]
    boundary = f"=_{secrets.token_hex(12)}"
    pieces: Pieces = [f'Content-Type: multipart/{subtype};\r\n boundary="{boundary}"\r\n'.encode()]
    for part in parts:
        pieces += [f"\r\n--{boundary}\r\n".encode(), *part]
    return [*pieces, f"\r\n--{boundary}--\r\n".encode()]


def _text(subtype: str, text: str) -> Pieces:
    head = f'Content-Type: text/{subtype}; charset="utf-8"\r\n'
    lines = b"\n".join([b"", *text.encode().splitlines(), b""])  # Each after a line break.
    quoted = _LEADING_STOPS.sub(lambda run: b"\n" + b"=2E=\n" * len(run[1]), b2a_qp(lines))
    body = _BLANK_PAST_LIMIT.sub(rb"=\n\g<0>", quoted[1:]).replace(b"\n", b"\r\n")
    return [f"{head}Content-Transfer-Encoding: quoted-printable\r\n\r\n".encode(), body]


def _in_base64(head: str, text: str) -> Pieces:
    return [head.encode() + _BASE64, base64.encodebytes(text.encode()).replace(b"\n", b"\r\n")]


def _file(file: Attachment) -> Pieces:
    head = _file_head(file.content_type, file.filename, file.content_id)
    return [head.encode() + _BASE64, Stored.of(file, in_lines=True)]


def _file_head(content_type: str, name: str, content_id: str | None = None) -> str:
    disposition = "inline" if content_id else "attachment"
    return (
        f"Content-Type: {content_type}\r\n"
        f"Content-Disposition: {disposition};\r\n {_filename(name)}\r\n"
    ) + (f"Content-ID: <{content_id}>\r\n" if content_id else "")


def _filename(name: str) -> str:
    """By RFC 2231, unless the name is plain."""
    if name.isascii() and '"' not in name and "=?" not in name:
        return f'filename="{name}"'
    pieces = [quote(name[at : at + NAME_PIECE], safe="") for at in range(0, len(name), NAME_PIECE)]
    pieces[0] = f"utf-8''{pieces[0]}"
    if len(pieces) == 1:
        return f"filename*={pieces[0]}"
    return ";\r\n ".join(f"filename*{number}*={each}" for number, each in enumerate(pieces))


def _named(header: str, named: NamedAddress) -> str:
    if _is_plain(named.name):
        return str(named)
    return f"{_words(header, named.name)} <{named.address}>"


def _words(header: str, text: str) -> str:
    if _is_plain(text):
        return text
    return Header(text, "utf-8", maxlinelen=76, header_name=header).encode(linesep="\r\n")


def _is_plain(text: str) -> bool:
    return text.isascii() and "=?" not in text
