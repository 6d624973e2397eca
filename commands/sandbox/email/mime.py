"""An email as its reader gets it, whether it was handed over as MIME or as fields."""

import email.policy
import re
from collections.abc import Iterable, Sequence
from email.message import EmailMessage, MIMEPart

import attrs

from commands.sandbox.records import Arrival, File

_AT_MOST_ONCE = ("To", "Cc", "Reply-To", "Subject", "In-Reply-To", "References")


class MalformedError(Exception):
    pass


@attrs.frozen(kw_only=True)
class MimeEmail(Arrival):
    sender: str
    recipients: tuple[str, ...]  # The main one first, and then the copies.
    message: EmailMessage = attrs.field(repr=False)

    @property
    def subject(self) -> str:
        return str(self.message.get("subject", ""))

    @property
    def text(self) -> str | None:
        return self._content("plain")

    @property
    def html(self) -> str | None:
        return self._content("html")

    @property
    def attachments(self) -> list[File]:
        return [
            File(name, part.get_content_type(), content)
            for part in self.message.walk()
            if (name := part.get_filename())
            and isinstance(content := part.get_payload(decode=True), bytes)
        ]

    @property
    def summary(self) -> str:
        return self.subject

    def _content(self, subtype: str) -> str | None:
        part = self.message.get_body((subtype,))
        return None if part is None else str(part.get_content()).replace("\r\n", "\n")


def read_mime(raw: bytes) -> EmailMessage:
    """Raises `MalformedError` for anything that a strict mail server would refuse."""
    if re.search(rb"\r(?!\n)|(?<!\r)\n|\0", raw):
        raise MalformedError("a bare CR, a bare LF or a NUL")
    if any(len(line) > 998 for line in raw.split(b"\r\n")):
        raise MalformedError("a line is over 1000 bytes")
    message = email.message_from_bytes(raw, policy=email.policy.default)
    if any(part.defects for part in message.walk()):
        raise MalformedError("broken headers or MIME structure")
    for name in ("From", "Date", "Message-ID"):
        if len(message.get_all(name, [])) != 1:
            raise MalformedError(f"there must be one {name} header")
    if "Bcc" in message:
        raise MalformedError("a Bcc header shows the blind copies to everyone")
    for name in _AT_MOST_ONCE:
        if len(message.get_all(name, [])) > 1:
            raise MalformedError(f"there is more than one {name} header")
    for part in message.walk():
        part.get_payload(decode=True)  # Which finds any fault in its base64.
        if part.defects or (part.get_content_disposition() and not part.get_filename()):
            raise MalformedError("an attachment has no name, or is not base64")
    return message


def write_mime(
    headers: Iterable[tuple[str, str | None]],
    texts: Iterable[tuple[str, str | None]],
    files: Sequence[tuple[File, str | None]] = (),
) -> EmailMessage:
    """What a service makes of fields. Each text has its type, and each file any content id."""
    message = EmailMessage()
    for name, value in headers:
        if not re.fullmatch(r"[!-9;-~]+", name) or re.search(r"[\r\n\0]", value or ""):
            raise MalformedError(f"the {name} header must be one line of text")
        if value:
            try:
                message[name] = value
            except ValueError as error:
                raise MalformedError(str(error)) from None
    message.make_alternative()
    for content_type, text in texts:
        if text:
            message.attach(_part(f"{content_type}; charset=utf-8", text.encode()))
    if files:
        message.make_mixed()
    for file, content_id in files:
        part = _part(file.content_type or "application/octet-stream", file.content)
        disposition = "inline" if content_id else "attachment"
        part.add_header("Content-Disposition", disposition, filename=file.filename)
        if content_id:
            part["Content-ID"] = f"<{content_id}>"
        message.attach(part)
    return message


def _part(content_type: str, content: bytes) -> EmailMessage:
    part = EmailMessage()
    MIMEPart.set_content(part, content, "application", "octet-stream")
    part.replace_header("Content-Type", content_type)
    return part
