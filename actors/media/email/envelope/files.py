"""Reads the attachments that a payload lists. No I/O."""

import base64
import hashlib
import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urlsplit
from uuid import UUID

from actors.media.email.envelope import media_types
from actors.rules.errors import PlanError, describe, quoted, suggestion
from actors.rules.text.parts import URL, Part

MOST_FILES = 10
MOST_BYTES = 20 * 2**20
LONGEST_NAME = 255

_KEYS = ("filename", "content_type", "content", "url", "content_id")
_NAME = Part("filename", LONGEST_NAME, is_one_line=True)
# Those that would lead out of a folder, and those that disguise a name's ending by reversing it.
_UNSAFE_IN_A_NAME = re.compile(r"[/\\\u202a-\u202e\u2066-\u2069]")
_CONTENT_ID = re.compile(r"(?:cid:)?<?([\w.@$+=-]{1,127})>?", re.ASCII)
_TOKEN = r"[\w!#$&^.+-]{1,100}"
_TYPE = re.compile(rf'{_TOKEN}/{_TOKEN}(?: *; *{_TOKEN}=(?:{_TOKEN}|"{_TOKEN}")){{0,3}}', re.ASCII)


class Attachment(NamedTuple):
    """`key` names its bytes among its event's. They came with the payload, or come from `url`.

    `event_id` is filled in when the file joins an email, which may be made of several events.
    With a `content_id`, which has no brackets, it is shown where the HTML has `cid:` and that id.
    """

    filename: str
    content_type: str
    key: str
    url: str | None = None
    event_id: int = 0
    content_id: str | None = None

    def of_event(self, event_id: int) -> "Attachment":
        return self._replace(event_id=self.event_id or event_id)


def attachments_of(value: object, field: str) -> tuple[list[Attachment], dict[UUID, bytes]]:
    """The attachments, and the bytes of those that have `content`. Raises `PlanError`."""
    if not isinstance(value, list | None):
        raise PlanError(f"{field!r} must be a list of files, not {describe(value)}")
    if len(value or ()) > MOST_FILES:
        raise PlanError(f"{field!r} has more than {MOST_FILES} files")
    found = [_file(each, f"{field}[{number}]") for number, each in enumerate(value or (), 1)]
    ids = [each.content_id for each, _ in found if each.content_id]
    if len(set(ids)) < len(ids):
        raise PlanError(f"{field!r} has two files with the same content_id")
    return [each for each, _ in found], {UUID(each.key): body for each, body in found if body}


def _file(entry: object, where: str) -> tuple[Attachment, bytes | None]:
    if not isinstance(entry, dict):
        raise PlanError(f"{where} must be an object with a filename, not {describe(entry)}")
    for key, value in entry.items():
        if key not in _KEYS:
            raise PlanError(f"{where} has no key {quoted(key)}; {suggestion(key, _KEYS)}")
        if not isinstance(value, str | None):
            raise PlanError(f"{where}.{key} must be text, not {describe(value)}")
    name = _UNSAFE_IN_A_NAME.sub("_", _NAME.clean(entry.get("filename") or ""))
    if not name:
        raise PlanError(f"{where} needs a filename")
    _NAME.check_length(len(name), f"{where}.filename")
    content_type = _content_type((entry.get("content_type") or "").strip(), name, where)
    if bool(entry.get("content")) == bool(entry.get("url")):
        raise PlanError(f"{where} needs either content, in base64, or a url")
    content_id = _content_id((entry.get("content_id") or "").strip(), where)
    if entry.get("url"):
        url = _url(entry["url"].strip(), f"{where}.url")
        return Attachment(name, content_type, _key(b"url", url.encode()), url, 0, content_id), None
    content = _decoded(entry["content"], f"{where}.content")
    return Attachment(name, content_type, _key(b"content", content), None, 0, content_id), content


def tidied_file(file: Mapping[str, str]) -> dict[str, str]:
    """All but the `content` of an inbound email's file, as a payload could list it."""
    name = _UNSAFE_IN_A_NAME.sub("_", file["filename"])[-LONGEST_NAME:]
    is_typed = _TYPE.fullmatch(file["content_type"])
    content_id = _bare_content_id(file["content_id"].strip())
    return {
        "filename": name if name.strip(". ") else "attachment",
        "content_type": file["content_type"] if is_typed else media_types.type_by_name(name),
    } | ({"content_id": content_id} if content_id else {})


def _bare_content_id(text: str) -> str | None:
    """People write it as the HTML does, or as the header does."""
    found = _CONTENT_ID.fullmatch(text)
    return found[1] if found else None


def _content_id(given: str, where: str) -> str | None:
    if given and not _bare_content_id(given):
        raise PlanError(f"{where}.content_id must be up to 127 letters, digits and . @ $ + = _ -")
    return _bare_content_id(given)


def _content_type(given: str, name: str, where: str) -> str:
    if given and not _TYPE.fullmatch(given):
        raise PlanError(f"{where}.content_type must be a media type, such as application/pdf")
    chosen = given or media_types.type_by_name(name)
    # MIME does not allow these two families to be sent in base64.
    return media_types.UNKNOWN if chosen.lower().startswith(("multipart/", "message/")) else chosen


def _url(text: str, where: str) -> str:
    URL.check_length(len(text), where)
    try:
        parts = urlsplit(text)
        if parts.scheme in ("http", "https") and parts.hostname and text.isprintable():
            return text
    except ValueError:
        pass
    raise PlanError(f"{where} must start with https:// or http://")


def _decoded(text: str, where: str) -> bytes:
    """PostgreSQL's base64 has line breaks. Others' is URL-safe, unpadded, or in a data: URL."""
    letters = "".join(text.rpartition(";base64,")[2].split()).rstrip("=")
    try:
        content = base64.b64decode(letters + "=" * (-len(letters) % 4), b"-_", validate=True)
    except ValueError:
        raise PlanError(f"{where} is not base64") from None
    if not content:
        raise PlanError(f"{where} is empty")
    return content


def _key(source: bytes, value: bytes) -> str:
    return hashlib.blake2b(value, digest_size=16, person=source).hexdigest()
