"""What Resend takes as one email."""

import base64
import re
from collections.abc import Collection
from typing import Any

_ATOM = r"[A-Za-z0-9!#$%&'*+/=?^_`{|}~-]+"
_ADDRESS = rf"{_ATOM}(?:\.{_ATOM})*@(?:[A-Za-z0-9-]+\.)+[A-Za-z0-9-]{{2,}}"
_NAME = r'(?:"(?:[^"\\\r\n]|\\.)*" *|[^<>",\r\n]*)'
_MAILBOX = re.compile(rf"({_ADDRESS})|{_NAME}<({_ADDRESS})>")
_TAG = re.compile(r"[A-Za-z0-9_-]{1,256}")
MAX_ATTACHMENTS = 40 * 10**6  # Bytes of base64.
_SET_BY_FIELDS = {"from", "to", "cc", "bcc", "reply-to", "subject", "content-type"}
_ATTACHMENT_FIELDS = {"filename", "content", "content_type", "content_id"}
_EXECUTABLES = (".exe", ".bat", ".cmd", ".com", ".js", ".msi", ".scr", ".vbs")
_FIELDS: dict[str, type | tuple[type, ...]] = {
    **dict.fromkeys(["from", "subject", "text", "html", "scheduled_at"], str),
    **dict.fromkeys(["to", "cc", "bcc", "reply_to"], (str, list)),
    "headers": dict,
    "tags": list,
    "attachments": list,
}


class InvalidEmailError(Exception):
    def __init__(self, message: str, status: int = 422, name: str = "validation_error") -> None:
        super().__init__(message)
        self.status = status
        self.name = name


def bare(mailbox: object) -> str | None:
    """The address in `a@b` or `Name <a@b>`, if that is what this is."""
    found = _MAILBOX.fullmatch(mailbox) if isinstance(mailbox, str) else None
    return (found[1] or found[2]) if found else None


def listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def check(email: object, *, domains: Collection[str], invalid: Collection[str]) -> None:
    if not isinstance(email, dict):
        raise InvalidEmailError("An email must be a JSON object.")
    for field, value in email.items():
        if field not in _FIELDS or not (value is None or isinstance(value, _FIELDS[field])):
            raise InvalidEmailError(f"Invalid `{field}` field.")
    for field in ("from", "to", "subject", "html" if email.get("html") else "text"):
        if not email.get(field):
            raise InvalidEmailError(f"Missing `{field}` field.", name="missing_required_field")
    for field in ("from", "to", "cc", "bcc", "reply_to"):
        addresses = [bare(mailbox) for mailbox in listed(email.get(field))]
        if len(addresses) > 50:
            raise InvalidEmailError(f"The `{field}` field can hold at most 50 addresses.")
        if any(address is None or address in invalid for address in addresses):
            raise InvalidEmailError(
                f"Invalid `{field}` field. The email address needs to follow the "
                "`email@example.com` or `Name <email@example.com>` format."
            )
    domain = str(bare(email["from"])).partition("@")[2].lower()
    if domain not in domains:
        raise InvalidEmailError(f"The {domain} domain is not verified.", 403)
    for name, value in [("subject", email["subject"]), *(email.get("headers") or {}).items()]:
        is_one_line = isinstance(value, str) and not re.search(r"[\r\n\0]", value)
        if not is_one_line or not re.fullmatch(r"[!-9;-~]+", name):
            raise InvalidEmailError(f"The `{name}` header must be one line of text.")
    if taken := _SET_BY_FIELDS & {name.lower() for name in email.get("headers") or {}}:
        raise InvalidEmailError(f"The `{taken.pop()}` header cannot be set.")
    _check_attachments(email.get("attachments") or [])
    for tag in email.get("tags") or []:
        match tag:
            case {"name": str(name), "value": str(value)} if all(
                map(_TAG.fullmatch, (name, value))
            ):
                continue
        raise InvalidEmailError("Tags can hold only ASCII letters, numbers, underscores or dashes.")


def _check_attachments(attachments: list[Any]) -> None:
    """Resend also takes a `path` to fetch. This contacts nobody, so it refuses one."""

    def invalid(problem: str) -> InvalidEmailError:
        return InvalidEmailError(problem, name="invalid_attachment")

    for each in attachments:
        if not isinstance(each, dict) or not all(isinstance(x, str) for x in each.values()):
            raise invalid("An attachment must be an object of strings.")
        if not each.get("content") or each.keys() - _ATTACHMENT_FIELDS:
            raise invalid("An attachment must have a `content`, and no unknown field.")
        if not re.fullmatch(r"[^\x00-\x1f]+", name := each.get("filename", "")):
            raise invalid("An attachment must have a `filename` of one line.")
        if name.lower().endswith(_EXECUTABLES):
            raise invalid("This type of attachment is not supported.")
        try:
            base64.b64decode(each["content"], validate=True)
        except ValueError:
            raise invalid("An attachment's `content` must be base64.") from None
    if sum(len(each["content"]) for each in attachments) > MAX_ATTACHMENTS:
        raise invalid("An email can be at most 40 MB.")
