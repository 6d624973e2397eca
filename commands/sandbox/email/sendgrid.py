"""SendGrid's Mail Send API, and its signed Event Webhook and Inbound Parse."""

import base64
import json
import secrets
import time
from collections.abc import Mapping
from email.headerregistry import Address
from typing import Any, ClassVar

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from commands.sandbox.email.mime import MalformedError, MimeEmail, write_mime
from commands.sandbox.email.service import (
    Hook,
    MailService,
    Report,
    ServiceEmail,
    Shape,
    decoded,
    form,
    json_body,
    opened,
    with_facts,
)
from commands.sandbox.faults import Answer, html_page
from commands.sandbox.records import File, Request
from commands.sandbox.serving.encoding import parse_json

_PERSON: Shape = {"email": str, "name": str}
_TRACKERS = ("click_tracking", "open_tracking", "subscription_tracking", "ganalytics")
_EMAIL: Mapping[str, Shape] = {
    "personalizations": [{"to": [_PERSON], "cc": [_PERSON], "bcc": [_PERSON]}],
    "from": _PERSON,
    "reply_to": _PERSON,
    "reply_to_list": [_PERSON],
    "subject": str,
    "content": [{"type": str, "value": str}],
    "attachments": [
        dict.fromkeys(["content", "type", "filename", "disposition", "content_id"], str)
    ],
    "headers": {"*": str},
    "custom_args": {"*": str},
    "tracking_settings": {each: {"enable": bool, "enable_text": bool} for each in _TRACKERS},
}
_RESERVED_HEADERS = {
    *("x-sg-id", "x-sg-eid", "received", "dkim-signature", "content-type"),
    *("content-transfer-encoding", "to", "from", "subject", "reply-to", "cc", "bcc"),
}
_TEXT_TYPES = ["text/plain", "text/html"]
_TEXT_TYPES += [f"text/calendar; method={each}" for each in ("REQUEST", "CANCEL")]
_EVENTS: Mapping[Report, Mapping[str, str]] = {
    "delivered": {"event": "delivered", "response": "250 OK"},
    "bounced": {"event": "bounce", "type": "bounce", "reason": "550 5.1.1 No such user"},
    "complained": {"event": "spamreport"},
    "deferred": {"event": "deferred", "response": "452 4.2.2 Mailbox full"},
    "rejected": {"event": "bounce", "type": "blocked", "reason": "554 5.7.1 Refused"},
}


def _error(status: int, message: str, field: str | None = None) -> Answer:
    return Answer(status, {"errors": [{"message": message, "field": field, "help": None}]})


class SendGridService(MailService):
    name = "sendgrid"
    largest_request = 30 * 10**6
    most_recipients = 1000
    errors: ClassVar[Mapping[str, Answer]] = {
        "bad_credentials": _error(401, "The provided authorization grant is invalid."),
        "throttled": _error(429, "too many requests"),
        "quota": _error(401, "Maximum credits exceeded"),
        "sender_refused": _error(
            403, "The from address does not match a verified Sender Identity.", "from"
        ),
        "bad_recipient": _error(
            400, "Does not contain a valid address.", "personalizations.0.to.0.email"
        ),
        "malformed": _error(400, "Bad Request"),
        "too_large": html_page(413),
        "not_found": _error(404, "not found"),
        "unavailable": _error(503, "service unavailable"),
        "forbidden": _error(403, "access forbidden"),
    }

    def __init__(self) -> None:
        super().__init__()
        self.api_key = f"SG.{secrets.token_urlsafe(16)}.{secrets.token_urlsafe(32)}"
        self.scopes = ["mail.send"]
        # Inbound Parse is signed by the key of its security policy, which is another.
        self._event_key = ec.generate_private_key(ec.SECP256R1())
        self._inbound_key = ec.generate_private_key(ec.SECP256R1())

    @property
    def settings(self) -> dict[str, Any]:
        return {
            "api_key": self.api_key,
            "webhook_public_key": _public(self._event_key),
            "inbound_public_key": _public(self._inbound_key),
            "base_url": self.url,
            "rate": self.rate,
        }

    def addresses(self, request: Request) -> tuple[str, ...]:
        match parse_json(request.body):
            case {"personalizations": [{"to": [{"email": str(to)}, *_]}, *_]}:
                return (to,)
        return ()

    def route(self, request: Request) -> Answer:
        if request.headers.get("authorization") != f"Bearer {self.api_key}":
            raise self.error("bad_credentials")
        match request.method, request.path:
            case "GET", "/v3/scopes":
                return Answer(200, {"scopes": self.scopes})
            case "POST", "/v3/mail/send":
                if "mail.send" not in self.scopes:
                    raise self.error("forbidden")
                return self._send(request, json_body(request, _EMAIL))
        raise self.error("not_found")

    def _send(self, request: Request, body: dict[str, Any]) -> Answer:
        _check(body)
        [readers] = body["personalizations"]
        people = [each for name in ("to", "cc", "bcc") for each in readers.get(name, [])]
        recipients = [each.get("email", "") for each in people]
        if len({each.lower() for each in recipients}) < len(recipients):
            raise MalformedError("an address is in a personalization twice")
        reply_to = body.get("reply_to_list") or ([body["reply_to"]] if "reply_to" in body else [])
        message = write_mime(
            [
                ("From", _listed([body["from"]])),
                ("To", _listed(readers["to"])),
                ("Cc", _listed(readers.get("cc", []))),
                ("Reply-To", _listed(reply_to)),
                ("Subject", body["subject"]),
                *body.get("headers", {}).items(),
            ],
            [(each["type"], each["value"]) for each in body["content"]],
            [_file(each) for each in body.get("attachments", [])],
        )
        tracking = body.get("tracking_settings", {})
        switches = [tracking.get(each, {}).get("enable", True) for each in _TRACKERS]
        switches.append(tracking.get("click_tracking", {}).get("enable_text", True))
        facts = {"metadata": body.get("custom_args", {}), "is_tracked": any(switches)}
        email = self.take(request, message, recipients, id=secrets.token_urlsafe(16), **facts)
        return Answer(202, headers={"x-message-id": email.id})

    def relayed(self, email: MimeEmail) -> ServiceEmail:
        options = json.loads(str(email.message.get("X-SMTPAPI", "{}")))
        off = {"settings": {"enable": 0}}
        filters = options.get("filters", {})
        return with_facts(
            email,
            id=secrets.token_urlsafe(16),
            metadata=options.get("unique_args", {}),
            is_tracked=any(filters.get(each) != off for each in ("clicktrack", "opentrack")),
        )

    def report(self, kind: Report, email: ServiceEmail, recipient: str | None = None) -> Hook:
        return self.hook([self.event(kind, email, recipient)])

    def event(
        self, kind: Report, email: ServiceEmail, recipient: str | None = None
    ) -> dict[str, Any]:
        return {
            **email.metadata,
            **_EVENTS[kind],
            "email": recipient or email.address,
            "timestamp": int(time.time()),
            "sg_event_id": secrets.token_urlsafe(16),
            "sg_message_id": f"{email.id}.recvd-{secrets.token_hex(5)}-1.0",
        }

    def hook(self, events: object, *, age: float = 0) -> Hook:
        unsigned = Hook(f"{json.dumps(events)}\r\n".encode(), {"content-type": "application/json"})
        return _signed(unsigned, self._event_key, age)

    def inbound(self, mime: bytes, recipient: str, *, raw: bool = True) -> Hook:
        mail = opened(mime, recipient)
        envelope = json.dumps({"to": [recipient], "from": mail.sender})
        fields = {"envelope": envelope, "from": mail.sender, "subject": mail.subject}
        if raw:
            return _signed(form({**fields, "email": mime}), self._inbound_key)
        # Its texts come in the charset that they were written in.
        parts = {
            "text": mail.message.get_body(("plain",)),
            "html": mail.message.get_body(("html",)),
        }
        charsets = {name: p.get_content_charset("us-ascii") for name, p in parts.items() if p}
        texts: dict[str, Any] = {n: p.get_payload(decode=True) for n, p in parts.items() if p}
        head = mime.replace(b"\r\n", b"\n").partition(b"\n\n")[0] + b"\n"
        files = [
            (f"attachment{number}", (each.filename, each.content, each.content_type))
            for number, each in enumerate(mail.attachments, 1)
        ]
        fields |= {"charsets": json.dumps(charsets), "attachments": str(len(files))}
        return _signed(form({**fields, **texts, "headers": head}, files), self._inbound_key)


def _check(body: dict[str, Any]) -> None:
    if len(body.get("personalizations", [])) != 1 or not body["personalizations"][0].get("to"):
        raise MalformedError("the sandbox takes one personalization, which needs a `to`")
    if not all(body.get(name) for name in ("from", "subject", "content")):
        raise MalformedError("from, subject and content are required")
    if not all((*body.values(), *body["personalizations"][0].values())):
        raise MalformedError("a field that is given cannot be empty")
    if "reply_to" in body and "reply_to_list" in body:
        raise MalformedError("reply_to and reply_to_list exclude each other")
    types = [each.get("type") for each in body["content"]]
    if types != [each for each in _TEXT_TYPES if each in types]:
        raise MalformedError("content is text/plain, text/html and a calendar, in that order")
    if not all(each.get("value") for each in body["content"]):
        raise MalformedError("a content's value cannot be empty")
    if reserved := _RESERVED_HEADERS & {name.lower() for name in body.get("headers", {})}:
        raise MalformedError(f"the header {reserved.pop()} is reserved")


def _listed(people: list[dict[str, str]]) -> str:
    mailboxes = ((each.get("name", ""), *each.get("email", "").split("@", 1)) for each in people)
    return ", ".join(str(Address(*each)) for each in mailboxes)


def _file(given: Mapping[str, str]) -> tuple[File, str | None]:
    if not given.get("filename") or set(given.get("type", "")) & set(";\r\n"):
        raise MalformedError("an attachment needs a filename, and its type cannot contain ';'")
    if (given.get("disposition") == "inline") != ("content_id" in given):
        raise MalformedError("an inline attachment, and no other, has a content_id")
    file = File(given["filename"], given.get("type"), decoded(given.get("content")))
    return file, given.get("content_id")


def _public(key: ec.EllipticCurvePrivateKey) -> str:
    der = key.public_key().public_bytes(
        serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    return base64.b64encode(der).decode()


def _signed(hook: Hook, key: ec.EllipticCurvePrivateKey, age: float = 0) -> Hook:
    timestamp = str(int(time.time() - age))
    signature = key.sign(timestamp.encode() + hook.body, ec.ECDSA(hashes.SHA256()))
    headers = {
        "x-twilio-email-event-webhook-timestamp": timestamp,
        "x-twilio-email-event-webhook-signature": base64.b64encode(signature).decode(),
    }
    return Hook(hook.body, hook.headers | headers)
