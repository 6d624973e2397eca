"""The words and files of an inbound email.

Python's parsers of MIME and HTML take quadratic time on some input, and cannot be interrupted. So
the daemon runs this in a process of its own.
"""

import binascii
import codecs
import mimetypes
import re
from collections.abc import Iterator
from contextlib import suppress
from email import policy
from email.message import EmailMessage
from email.parser import BytesFeedParser
from typing import Any, cast

from actors.rules.replies.html import text_of_html
from actors.rules.replies.quotations import without_quotation
from actors.rules.text.parts import BODY, TITLE, without_controls

MOST_PARTS = 200
DEEPEST_NESTING = 20
# The largest email has fewer, when it is all base64.
MOST_LINES = 600_000
MOST_FILE_BYTES = 10 * 2**20
LONGEST_HTML = 2_000_000
CHUNK = 8192

# Mail programs name the first of each pair, and use the characters of the second.
_SUPERSETS = {
    "ascii": "utf-8",
    "iso8859-1": "cp1252",
    "iso8859-9": "cp1254",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "euc_kr": "cp949",
    "shift_jis": "cp932",
    "iso2022_jp": "iso2022_jp_ext",
    "big5": "cp950",
}
_META_CHARSET = re.compile(rb"""<meta[^<>]*charset=["']?([\w-]{1,40})""", re.IGNORECASE)
_SIGNATURES = ("pkcs7-signature", "pgp-signature")
# Whoever reads the reply could otherwise use the link that it quotes.
_UNSUBSCRIBE_TOKEN = re.compile(r"(?<=/unsubscribe/)[\w-]{40,}")


class TooComplex(Exception):
    pass


def read_body(raw: bytes) -> dict[str, Any]:
    """`subject`, `text`, `full_text`, `files`, and the names of any `files_left_out`."""
    message = _parse(raw)
    parts = list(_leaves(message))
    written = "\n\n".join(_texts(message))[: BODY.limit]
    lines = (line.rstrip() for line in without_controls(BODY.clean(written)).split("\n"))
    full_text = re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()
    full_text = _UNSUBSCRIBE_TOKEN.sub("…", full_text)
    files, left_out, room = [], [], MOST_FILE_BYTES
    for part in parts:
        if _is_text(part) or part.get_content_subtype().endswith(_SIGNATURES):
            continue
        if len(content := _bytes_of(part)) > room:
            left_out.append(_name_of(part))
        elif content:
            room -= len(content)
            files.append(_file(part, content))
    return {
        "subject": TITLE.clean(str(message.get("subject", "")))[: TITLE.limit],
        "text": without_quotation(full_text),
        "full_text": full_text,
        "files": files,
        "files_left_out": left_out,
    }


def _parse(raw: bytes) -> EmailMessage:
    parts = 0

    def new_part(**options: Any) -> EmailMessage:
        nonlocal parts
        if (parts := parts + 1) > MOST_PARTS + 1:  # The parser makes one more, as a trial.
            raise TooComplex
        return EmailMessage(**options)

    if max(raw.count(b"\n"), raw.count(b"\r")) > MOST_LINES:
        raise TooComplex
    # BytesParser would first copy the whole email, at four bytes for each character.
    parser = BytesFeedParser(new_part, policy=policy.default.clone(refold_source="none"))
    for start in range(0, len(raw), CHUNK):
        parser.feed(raw[start : start + CHUNK])
    return parser.close()


def _children(part: EmailMessage) -> list[EmailMessage]:
    """An attached email has none, since it is one file."""
    has_parts = part.get_content_maintype() == "multipart" and part.is_multipart()
    return cast(list[EmailMessage], part.get_payload()) if has_parts else []


def _leaves(part: EmailMessage, depth: int = 0) -> Iterator[EmailMessage]:
    if depth > DEEPEST_NESTING:
        raise TooComplex
    if not (children := _children(part)):
        yield part
    for child in children:
        yield from _leaves(child, depth + 1)


def _is_text(part: EmailMessage) -> bool:
    """A multipart whose boundary never comes has only text."""
    is_prose = part.get_content_type() in ("text/plain", "text/html")
    is_broken = part.get_content_maintype() == "multipart"
    return is_broken or (is_prose and not part.is_attachment() and not part.get_filename())


def _texts(part: EmailMessage) -> list[str]:
    """Apple Mail puts a file in the middle of the text, and so has a part on each side of it."""
    if children := _children(part):
        if part.get_content_subtype() == "alternative":
            plain_first = sorted(children, key=lambda each: each.get_content_type() != "text/plain")
            return next(filter(None, map(_texts, plain_first)), [])
        return [text for child in children for text in _texts(child)]
    if not _is_text(part):
        return []
    text = _decoded(part).replace("\r\n", "\n")
    if part.get_content_subtype() == "html":
        text = text_of_html(text[:LONGEST_HTML])
    elif str(part.get_param("format")).lower() == "flowed":
        text = _unwrapped(text[: 2 * BODY.limit], str(part.get_param("delsp")).lower() == "yes")
    return [text] if text.strip() else []


def _decoded(part: EmailMessage) -> str:
    """Text whose charset is missing, unknown or wrong is nearly always UTF-8 or Windows-1252."""
    content = _bytes_of(part)
    meta = _META_CHARSET.search(content[:2000]) if part.get_content_subtype() == "html" else None
    label = part.get_content_charset() or (meta[1].decode() if meta else "utf-8")
    with suppress(LookupError, ValueError):
        name = codecs.lookup(label.removesuffix("-i").replace("windows-", "cp")).name
        text = content.decode(_SUPERSETS.get(name, name), errors="replace")
        # A few damaged bytes do not make the charset wrong.
        if 2 * text.count("\ufffd") <= len(text) - len(text.encode("ascii", errors="ignore")):
            return text.removeprefix("\ufeff")
    with suppress(UnicodeDecodeError):
        return content.decode()
    return content.decode("cp1252", errors="replace")


def _unwrapped(text: str, deletes_space: bool) -> str:
    """In RFC 3676's flowed text, a line that ends in a space goes on in the next."""
    lines: list[str] = []
    open_marks = None
    for line in text.split("\n"):
        marks = line[: len(line) - len(line.lstrip(">"))]
        words = line.removeprefix(marks).removeprefix(" ")
        goes_on = words.endswith(" ") and words != "-- "
        words = words[:-1] if goes_on and deletes_space else words
        if marks == open_marks:
            lines[-1] += words
        else:
            lines.append(f"{marks} {words}" if marks else words)
        open_marks = marks if goes_on else None
    return "\n".join(lines)


def _bytes_of(part: EmailMessage) -> bytes:
    if part.is_multipart():
        return b"".join(each.as_bytes() for each in cast(list[EmailMessage], part.get_payload()))
    if str(part.get("content-transfer-encoding")).lower() == "base64":
        # `email` makes several copies of a file, so it is left only what is damaged.
        with suppress(ValueError):
            return binascii.a2b_base64(cast(str, part.get_payload() or ""))
    return cast(bytes | None, part.get_payload(decode=True)) or b""


def _name_of(part: EmailMessage) -> str:
    suffix = mimetypes.guess_extension(part.get_content_type()) or ""
    return TITLE.clean(part.get_filename() or "") or f"attachment{suffix}"


def _file(part: EmailMessage, content: bytes) -> dict[str, str | bytes]:
    charset = part.get_content_charset() if part.get_content_maintype() == "text" else None
    return {
        "filename": _name_of(part),
        "content_type": part.get_content_type() + (f"; charset={charset}" if charset else ""),
        "content": content,
        "content_id": "" if part.is_attachment() else str(part.get("content-id", "")),
    }
