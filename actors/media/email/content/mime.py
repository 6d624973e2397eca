"""A letter as the bytes that SMTP carries."""

import re
import secrets
from email import policy
from email.header import Header
from email.message import MIMEPart
from email.utils import formatdate
from urllib.parse import quote
from uuid import UUID

from actors.media.email.content.attachments import Stored
from actors.media.email.content.letters import Letter
from actors.media.email.envelope.files import Attachment
from actors.rules.parsing.named_addresses import NamedAddress

# Characters of a file's name on one line. Each may take twelve once it is encoded.
NAME_PIECE = 60


def encode(letter: Letter) -> bytes:
    """Seven-bit throughout, unless the recipient's address itself needs SMTPUTF8."""
    return _head(letter) + _texts(letter)


def encode_with_files(letter: Letter) -> list[bytes | Stored]:
    """Ready for the wire, unlike `encode`: a full stop that begins a line is doubled already."""
    boundary = f"=_{secrets.token_hex(12)}"
    opening = f'Content-Type: multipart/mixed; boundary="{boundary}"\r\n\r\n--{boundary}\r\n'
    start = _head(letter) + opening.encode() + _texts(letter)
    pieces: list[bytes | Stored] = [re.sub(rb"(?m)^\.", b"..", start)]
    for file in letter.attachments:
        pieces.append(f"--{boundary}\r\n{_file_head(file)}\r\n".encode())
        pieces.append(Stored(file.event_id, UUID(file.key), in_lines=True))
    return [*pieces, f"--{boundary}--\r\n".encode()]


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
            name: value if name == "List-Unsubscribe" else _words(name, value)
            for name, value in letter.headers.items()
        },
        "MIME-Version": "1.0",
    }
    return "".join(f"{name}: {value}\r\n" for name, value in headers.items() if value).encode()


def _texts(letter: Letter) -> bytes:
    body = MIMEPart(policy.SMTP)
    body.set_content(letter.text, cte="quoted-printable")
    body.add_alternative(letter.html, subtype="html", cte="quoted-printable")
    return body.as_bytes()


def _file_head(file: Attachment) -> str:
    return (
        f"Content-Type: {file.content_type}\r\n"
        f"Content-Disposition: attachment;\r\n {_filename(file.filename)}\r\n"
        "Content-Transfer-Encoding: base64\r\n"
    )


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
