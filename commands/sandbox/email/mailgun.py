"""Mailgun's API for MIME messages, and its webhooks and routes, which sign only a token."""

import base64
import hmac
import json
import re
import secrets
import time
from collections.abc import Mapping
from typing import Any, ClassVar
from urllib.parse import urlencode

from commands.sandbox.email.mime import MalformedError, MimeEmail, read_mime
from commands.sandbox.email.service import (
    Hook,
    MailService,
    Report,
    ServiceEmail,
    form,
    mailboxes,
    opened,
    with_facts,
)
from commands.sandbox.faults import Answer
from commands.sandbox.records import Request

_OPTIONS = {"o:tracking", "o:tracking-clicks", "o:tracking-opens", "o:suppress-headers", "o:tag"}
_PART = re.compile(
    rb'\r\nContent-Disposition: form-data; name="([^"]+)"(; filename="[^"]+")?'
    rb"(?:\r\nContent-Type: [^\r\n]+)?\r\n\r\n",
    re.IGNORECASE,
)
_EVENTS: Mapping[Report, Mapping[str, str]] = {
    "delivered": {"event": "delivered"},
    "bounced": {"event": "failed", "severity": "permanent", "reason": "bounce"},
    "complained": {"event": "complained"},
    "deferred": {"event": "failed", "severity": "temporary", "reason": "generic"},
    "rejected": {"event": "failed", "severity": "permanent", "reason": "espblock"},
}


def _error(status: int, message: str) -> Answer:
    return Answer(status, {"message": message})


class MailgunService(MailService):
    name = "mailgun"
    largest_request = 25 * 10**6
    most_recipients = 1000
    errors: ClassVar[Mapping[str, Answer]] = {
        "bad_credentials": Answer(401, "Forbidden"),
        "throttled": _error(429, "Too many requests, try again after 1 seconds"),
        "quota": _error(403, "Domain is not allowed to send: the daily limit is reached"),
        "sender_refused": _error(400, "from parameter is not a valid address"),
        "bad_recipient": _error(400, "to parameter is not a valid address"),
        "malformed": _error(400, "Invalid request content"),
        "too_large": _error(413, "Request Entity Too Large"),
        "not_found": _error(404, "Domain not found"),
        "unavailable": _error(503, "Service Unavailable"),
    }

    def __init__(self) -> None:
        super().__init__()
        self.api_key = f"{secrets.token_hex(16)}-{secrets.token_hex(4)}-{secrets.token_hex(4)}"
        self.domain = "example.org"
        self.webhook_signing_key = secrets.token_hex(16)

    @property
    def settings(self) -> dict[str, Any]:
        return {
            "api_key": self.api_key,
            "domain": self.domain,
            "webhook_signing_key": self.webhook_signing_key,
            "base_url": self.url,
            "rate": self.rate,
        }

    def addresses(self, request: Request) -> tuple[str, ...]:
        try:
            return tuple(mailboxes(*_read_form(request)[0].get("to", [])))
        except MalformedError:
            return ()

    def route(self, request: Request) -> Answer:
        login = base64.b64encode(f"api:{self.api_key}".encode()).decode()
        if request.headers.get("authorization") != f"Basic {login}":
            raise self.error("bad_credentials")
        if (request.method, request.path) != ("POST", f"/v3/{self.domain}/messages.mime"):
            raise self.error("not_found")
        fields, files = _read_form(request)
        variables = {name[2:]: value for name, [value, *_] in fields.items() if name[:2] == "v:"}
        if unknown := {name for name in fields if name[:2] != "v:"} - _OPTIONS - {"to"}:
            raise MalformedError(f"{unknown.pop()} is no parameter")
        if files.keys() != {"message"}:
            raise MalformedError("`message` must be the one file")
        message = read_mime(files["message"])
        email = self.take(
            request,
            message,
            mailboxes(*fields.get("to", [])),
            id=str(message["Message-ID"]).strip("<>"),
            metadata=variables,
            is_tracked=fields.get("o:tracking") != ["no"],
        )
        return Answer(200, {"id": f"<{email.id}>", "message": "Queued. Thank you."})

    def relayed(self, email: MimeEmail) -> ServiceEmail:
        return with_facts(
            email,
            id=str(email.message["Message-ID"]).strip("<>"),
            metadata=json.loads(str(email.message.get("X-Mailgun-Variables", "{}"))),
            is_tracked=email.message["X-Mailgun-Track"] != "no",
        )

    def report(self, kind: Report, email: ServiceEmail, recipient: str | None = None) -> Hook:
        event = {
            **_EVENTS[kind],
            "id": secrets.token_urlsafe(16),
            "timestamp": time.time(),
            "recipient": recipient or email.address,
            "message": {"headers": {"message-id": email.id, "to": email.address}},
            "user-variables": email.metadata,
        }
        return self.hook(event)

    def hook(self, event: object, *, age: float = 0) -> Hook:
        body = {"signature": self._signature(age), "event-data": event}
        return Hook(json.dumps(body).encode(), {"content-type": "application/json"})

    def inbound(self, mime: bytes, recipient: str, *, raw: bool = True) -> Hook:
        mail = opened(mime, recipient)
        fields = {**self._signature(), "recipient": recipient, "sender": mail.sender}
        if raw:
            return form({**fields, "body-mime": mime})
        headers = [[name, str(value)] for name, value in mail.message.items()]
        fields |= {"message-headers": json.dumps(headers), "body-plain": mail.text or ""}
        fields |= {"body-html": mail.html} if mail.html else {}
        files = [
            (f"attachment-{number}", (each.filename, each.content, each.content_type))
            for number, each in enumerate(mail.attachments, 1)
        ]
        if files:
            return form(fields, files)
        as_form = {"content-type": "application/x-www-form-urlencoded"}
        return Hook(urlencode(fields).encode(), as_form)

    def _signature(self, age: float = 0) -> dict[str, str]:
        timestamp, token = str(int(time.time() - age)), secrets.token_hex(25)
        mac = hmac.digest(self.webhook_signing_key.encode(), (timestamp + token).encode(), "sha256")
        return {"timestamp": timestamp, "token": token, "signature": mac.hex()}


def _read_form(request: Request) -> tuple[dict[str, list[str]], dict[str, bytes]]:
    """The fields and the files."""
    boundary = request.headers.get("content-type", "").partition("boundary=")[2].strip('"')
    if request.media_type != "multipart/form-data" or not boundary:
        raise MalformedError("the body must be multipart/form-data")
    pieces = (b"\r\n" + request.body).split(f"\r\n--{boundary}".encode())
    if pieces[0] or pieces[-1].rstrip() != b"--":
        raise MalformedError("the form does not begin and end with its boundary")
    fields: dict[str, list[str]] = {}
    files = {}
    for piece in pieces[1:-1]:
        if (head := _PART.match(piece)) is None:
            raise MalformedError("a part of the form has no name")
        name, content = head[1].decode(errors="replace"), piece[head.end() :]
        if head[2]:
            files[name] = content
        else:
            fields.setdefault(name, []).append(content.decode(errors="replace"))
    return fields, files
