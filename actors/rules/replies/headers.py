"""What an inbound email's headers say of whom it is from and to, and whether a person wrote it."""

import re
from email.message import Message
from email.parser import HeaderParser

from attrs import frozen

from actors.rules.parsing.addresses import normalise_address

# Microsoft's servers write the longest, at about 30 KB.
LARGEST_HEAD = 128 * 1024
LONGEST_FROM = 2000

_END_OF_HEAD = re.compile(rb"\n\r?\n")
_RECIPIENTS = ("to", "cc", "delivered-to", "x-original-to", "envelope-to")
_MESSAGE_ID = re.compile(r"<[!-;=?-~]{1,900}>")
_QUOTE_OR_COMMENT = re.compile(r'"(?:[^"\\]|\\.)*"|\([^()]*\)')
_FAILED_DMARC = re.compile(r"(?:^|;)\s*dmarc\s*=\s*fail", re.IGNORECASE)
# RFC 3834's header, and the signs that programs which ignore it give instead.
_SIGNS_OF_A_PROGRAM = {
    "auto-submitted": r"(?!no\b).",
    "precedence": r"bulk|junk|list|auto[_-]reply",
    "x-autoreply": r"(?!no\b|false\b)",
    "x-autorespond": r"",
    "return-path": r"<\s*>",
    "content-type": r"multipart/report",
    "subject": r"(?:auto(?:.?reply|.?response|matic reply)?|out of (?:the )?office.{0,12}):",
}


@frozen
class Headers:
    """`sender` is None unless `From` has exactly one usable address."""

    sender: str | None
    recipients: list[str]  # As they were written, with their names.
    message_id: str | None
    date: str
    is_automatic: bool
    failed_dmarc: bool


def read_headers(raw: bytes) -> Headers | None:
    """None if they are too long."""
    head = _END_OF_HEAD.split(raw[: LARGEST_HEAD + 1], maxsplit=1)[0]
    if len(head) > LARGEST_HEAD:
        return None
    message = HeaderParser().parsestr(head.decode(errors="replace"))
    sender = _only_address(", ".join(_values(message, "from")))
    message_id = _MESSAGE_ID.search(" ".join(_values(message, "message-id")))
    signs = (
        re.match(sign, value, re.IGNORECASE)
        for name, sign in _SIGNS_OF_A_PROGRAM.items()
        for value in _values(message, name)
    )
    return Headers(
        sender=sender,
        recipients=[value for name in _RECIPIENTS for value in _values(message, name)],
        message_id=message_id[0] if message_id else None,
        date="".join(_values(message, "date")),
        is_automatic=any(signs) or (sender or "").lower().startswith("mailer-daemon@"),
        # A sender can write this header too, so a pass in one does not outweigh a fail in another.
        failed_dmarc=any(map(_FAILED_DMARC.search, _values(message, "authentication-results"))),
    )


def _values(message: Message, name: str) -> list[str]:
    return [" ".join(value.split()) for value in message.get_all(name, [])]


def _only_address(text: str) -> str | None:
    """Not `getaddresses`, which recurses, and refuses a name that is an address without quotes."""
    if len(text) > LONGEST_FROM:
        return None
    words = re.split(r"[\s<>,;:]+", _QUOTE_OR_COMMENT.sub(" ", text))
    addresses = {word.lower(): word for word in words if "@" in word and "=?" not in word}
    return normalise_address(*addresses.values()) if len(addresses) == 1 else None
