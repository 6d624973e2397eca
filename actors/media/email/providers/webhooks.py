"""Reading the providers' webhooks: their JSON, their forms, and mail that they have taken apart."""

import json
import re
import time
from binascii import a2b_qp
from collections.abc import Iterable
from email.encoders import encode_base64
from email.mime.base import MIMEBase
from email.mime.multipart import MIMEMultipart
from email.mime.text import MIMEText
from io import BytesIO
from typing import Any, NamedTuple

import httpx
import structlog
from attrs import define, field
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import Field, File, create_form_parser

from actors.delivery.hooks import HookCall, HookRefused
from actors.delivery.tracking import Fate, Report
from actors.media.email.replies.inbound import LARGEST_EMAIL
from actors.transport.replies import excerpt, provider_id
from storage.records import Outcome, Verdict

log = structlog.get_logger()

# Room for the largest email, in a form that encodes it or repeats parts of it.
LARGEST_CALL = LARGEST_EMAIL * 3 // 2
MOST_JSON_VALUES = 1_000_000
MOST_FORM_FIELDS = 500
# How far ahead of ours a provider's clock may be.
CLOCK_SKEW = 300

_MEDIA_TYPE = re.compile(r"(?!multipart/|message/)([\w.+-]+)/([\w.+-]+)", re.ASCII)
# Those that describe the body as it was, before the provider took it apart.
_OF_THE_BODY = re.compile(r"content-|mime-version$", re.IGNORECASE)


class Upload(NamedTuple):
    filename: str
    content_type: str
    content: bytes


@define
class Form:
    fields: dict[str, bytes] = field(factory=dict)
    files: list[Upload] = field(factory=list)

    def text(self, name: str, charset: object = "utf-8") -> str:
        try:
            return self.fields.get(name, b"").decode(str(charset), errors="replace")
        except (LookupError, ValueError):  # The sender of the mail chose the charset.
            return self.text(name)


def read_json(text: bytes | str) -> Any:
    data = text if isinstance(text, bytes) else text.encode(errors="replace")
    if sum(map(data.count, (b",", b"[", b"{"))) > MOST_JSON_VALUES:
        raise HookRefused(413, f"the JSON has more than {MOST_JSON_VALUES:,} values")
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        raise HookRefused(400, "the body is not JSON") from None


def dig(value: Any, *path: str | int) -> Any:
    """What JSON has at that path, or None."""
    try:
        for step in path:
            if isinstance(value, str):
                return None
            value = value[step]
    except (LookupError, TypeError):
        return None
    return value


def text_at(value: Any, *path: str | int) -> str:
    found = dig(value, *path)
    return found.encode(errors="replace").decode() if isinstance(found, str) else ""


def list_at(value: Any, *path: str | int) -> list[Any]:
    return found if isinstance(found := dig(value, *path), list) else []


def is_form(call: HookCall) -> bool:
    return "form" in call.headers.get("content-type", "").partition(";")[0].lower()


def read_form(call: HookCall) -> Form:
    form, count = Form(), 0
    is_escaped = "urlencoded" in call.headers["content-type"].partition(";")[0].lower()

    def take(part: Field | File) -> None:
        nonlocal count
        if (count := count + 1) > MOST_FORM_FIELDS:
            raise HookRefused(413, f"the form has more than {MOST_FORM_FIELDS} fields")
        name = (part.field_name or b"").decode(errors="replace")
        if isinstance(part, Field):
            form.fields[name] = _unescaped(part.value or b"") if is_escaped else part.value or b""
        elif isinstance(file := part.file_object, BytesIO):
            filename = (part.file_name or b"").decode(errors="replace")
            form.fields[name] = content = file.getvalue()
            form.files.append(Upload(filename, part.content_type or "", content))

    try:
        headers = {"Content-Type": call.headers["content-type"].encode(errors="replace")}
        parser = create_form_parser(headers, take, take, {"MAX_MEMORY_FILE_SIZE": LARGEST_CALL})
        parser.write(call.body)
        parser.finalize()
    except (FormParserError, ValueError):
        raise HookRefused(400, "the body is not a form") from None
    return form


def _unescaped(value: bytes) -> bytes:
    """As quoted-printable, since `unquote` needs seconds and a gigabyte for the largest mail."""
    return a2b_qp(value.replace(b"+", b" ").replace(b"=", b"=3D").replace(b"%", b"="))


def check_age(timestamp: str, hours: int) -> None:
    """`hours` must cover the provider's retries, which may carry the first call's signature."""
    is_number = re.fullmatch(r"[0-9]{1,12}", timestamp)
    if not is_number or not -CLOCK_SKEW < time.time() - int(timestamp) < hours * 3600:
        raise HookRefused(401, f"the signature is not from the last {hours} hours")


def report(fate: Fate, address: str, email_id: str, reference: str, words: str = "") -> Report:
    """`words` say why an email `FAILED`."""
    failure = Outcome(Verdict.DROP, "undelivered", excerpt(words) or None)
    return Report(
        fate,
        address,
        provider_id(email_id),
        reference or None,
        failure if fate is Fate.FAILED else None,
    )


def fetched(source: str, reply: httpx.Response | Outcome) -> bytes:
    """The body of a reply about inbound mail. Without one, the provider is asked to call again."""
    if isinstance(reply, httpx.Response) and reply.status_code == httpx.codes.OK:
        return reply.content
    why = reply.reason if isinstance(reply, Outcome) else f"HTTP {reply.status_code}"
    log.warning("inbound email cannot be fetched", source=source, reason=why)
    raise HookRefused(503, f"the email cannot be fetched from {source}: {why}")


def rebuilt(
    headers: Iterable[tuple[str, str]], text: str, html: str, files: Iterable[Upload] = ()
) -> bytes:
    """An email as MIME again, for a provider that was not told to pass it on whole."""
    texts = MIMEMultipart("alternative")
    for subtype, content in ("plain", text), ("html", html):
        if content:
            texts.attach(MIMEText(content, subtype, "utf-8"))
    body = MIMEMultipart("mixed", _subparts=[texts] if text or html else [])
    for file in files:
        media_type = _MEDIA_TYPE.match(file.content_type.lower())
        part = MIMEBase(*media_type.groups() if media_type else ("application", "octet-stream"))
        part.add_header("Content-Disposition", "attachment", filename=("utf-8", "", file.filename))
        part.set_payload(file.content)
        encode_base64(part)
        body.attach(part)
    head = "".join(
        f"{name}: {' '.join(value.split())}\n"
        for name, value in headers
        if value and re.fullmatch(r"[!-9;-~]+", name) and not _OF_THE_BODY.match(name)
    )
    return head.encode() + body.as_bytes()
