"""Postmark's API, and its webhooks, which carry a password and no signature."""

import base64
import json
import secrets
import uuid
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, ClassVar

from commands.sandbox.email.mime import MalformedError, MimeEmail, write_mime
from commands.sandbox.email.service import (
    Hook,
    MailService,
    Report,
    ServiceEmail,
    Shape,
    decoded,
    json_body,
    mailboxes,
    opened,
    with_facts,
)
from commands.sandbox.faults import Answer
from commands.sandbox.records import File, Request
from commands.sandbox.serving.encoding import parse_json
from commands.sandbox.serving.standin import RefusedError

_EMAIL: Mapping[str, Shape] = {
    **dict.fromkeys(["From", "To", "Cc", "Bcc", "ReplyTo", "Subject", "TextBody", "HtmlBody"], str),
    **dict.fromkeys(["Tag", "MessageStream", "TrackLinks"], str),
    "TrackOpens": bool,
    "Headers": [{"Name": str, "Value": str}],
    "Attachments": [dict.fromkeys(["Name", "Content", "ContentType", "ContentID"], str)],
    "Metadata": {"*": str},
}
_METADATA_HEADER = "x-pm-metadata-"
_BOUNCES = {"bounced": "HardBounce", "deferred": "Transient", "rejected": "Blocked"}


def _error(status: int, code: int, message: str) -> Answer:
    return Answer(status, {"ErrorCode": code, "Message": message})


class PostmarkService(MailService):
    name = "postmark"
    largest_request = 10 * 2**20
    most_recipients = 50
    errors: ClassVar[Mapping[str, Answer]] = {
        "bad_credentials": _error(401, 10, "Request does not contain a valid Server token."),
        "throttled": _error(429, 429, "Rate limit exceeded."),
        "quota": _error(422, 405, "Not allowed to send: you have run out of credits."),
        "sender_refused": _error(422, 400, "The 'From' address is not a Sender Signature."),
        "bad_recipient": _error(422, 300, "Error parsing 'To': Illegal email address."),
        "malformed": _error(422, 403, "Invalid request field(s)."),
        "too_large": Answer(413),
        "not_found": Answer(404),
        "unavailable": Answer(503, "Service Unavailable"),
        "unknown_stream": _error(422, 1235, "The stream provided does not exist on this server."),
        "pending_approval": _error(422, 412, "Your account is pending approval."),
        "maintenance": _error(422, 100, "The API is offline for maintenance."),
    }

    def __init__(self) -> None:
        super().__init__()
        self.server_token = str(uuid.uuid4())
        self.webhook_password = secrets.token_urlsafe(18)
        self.streams = {"outbound", "broadcast"}
        self.inactive: set[str] = set()  # Addresses on Postmark's own suppression list.
        self.tracks_opens = False  # The server's setting, which no email can turn off.

    @property
    def settings(self) -> dict[str, Any]:
        return {
            "server_token": self.server_token,
            "webhook_password": self.webhook_password,
            "base_url": self.url,
            "rate": self.rate,
        }

    def addresses(self, request: Request) -> tuple[str, ...]:
        match parse_json(request.body):
            case {"To": str(to)}:
                return tuple(mailboxes(to))
        return ()

    def route(self, request: Request) -> Answer:
        if request.headers.get("x-postmark-server-token") != self.server_token:
            raise self.error("bad_credentials")
        if request.headers.get("accept") != "application/json":
            raise MalformedError("Accept must be application/json")
        match request.method, request.path:
            case "GET", "/server":
                return Answer(200, {"ID": 1, "Name": "Sandbox", "TrackOpens": self.tracks_opens})
            case "POST", "/email":
                return self._send(request, json_body(request, _EMAIL))
        raise self.error("not_found")

    def _send(self, request: Request, body: dict[str, Any]) -> Answer:
        metadata = body.get("Metadata", {})
        if body.get("MessageStream", "outbound") not in self.streams:
            raise self.error("unknown_stream")
        if not body.get("To") or not (body.get("TextBody") or body.get("HtmlBody")):
            raise MalformedError("To, and TextBody or HtmlBody, are required")
        if len(metadata) > 10 or any(len(k) > 20 or len(v) > 80 for k, v in metadata.items()):
            raise MalformedError("Metadata has 10 fields, with names of 20 and values of 80")
        recipients = mailboxes(body["To"], body.get("Cc"), body.get("Bcc"))
        inactive = ", ".join(each for each in recipients if each in self.inactive)
        if not (active := [each for each in recipients if each not in self.inactive]):
            words = f"Found inactive addresses: {inactive}. Inactive recipients have bounced."
            raise RefusedError(_error(422, 406, words), "inactive_recipient")

        own_id = str(uuid.uuid4())
        given = [(each.get("Name", ""), each.get("Value")) for each in body.get("Headers", [])]
        fields = [(name, body.get(name)) for name in ("From", "To", "Cc", "Subject")]
        message = write_mime(
            [*fields, ("Reply-To", body.get("ReplyTo")), *given],
            [("text/plain", body.get("TextBody")), ("text/html", body.get("HtmlBody"))],
            [_file(each) for each in body.get("Attachments", [])],
        )
        if message["X-PM-KeepID"] != "true":
            del message["Message-ID"]
            message["Message-ID"] = f"<{own_id}@mtasv.example>"
        is_tracked = self.tracks_opens or body.get("TrackOpens") or body.get("TrackLinks") != "None"
        self.take(request, message, active, id=own_id, metadata=metadata, is_tracked=is_tracked)
        words = f"Message OK, but will not deliver to these inactive addresses: {inactive}. "
        answer = {"To": body["To"], "SubmittedAt": _now(), "MessageID": own_id, "ErrorCode": 0}
        return Answer(200, answer | {"Message": words if inactive else "OK"})

    def relayed(self, email: MimeEmail) -> ServiceEmail:
        metadata = {
            name[len(_METADATA_HEADER) :]: str(value)
            for name, value in email.message.items()
            if name.lower().startswith(_METADATA_HEADER)
        }
        is_tracked = self.tracks_opens or email.message["X-PM-TrackLinks"] != "None"
        return with_facts(email, id=str(uuid.uuid4()), metadata=metadata, is_tracked=is_tracked)

    def report(self, kind: Report, email: ServiceEmail, recipient: str | None = None) -> Hook:
        about = {"MessageID": email.id, "Metadata": email.metadata, "MessageStream": "outbound"}
        reader = recipient or email.address
        if kind == "delivered":
            facts = {"RecordType": "Delivery", "Recipient": reader, "DeliveredAt": _now()}
            return self.hook(about | facts)
        record = "SpamComplaint" if kind == "complained" else "Bounce"
        about |= {"RecordType": record, "Type": _BOUNCES.get(kind, record), "Email": reader}
        is_inactive = kind in ("bounced", "complained")
        return self.hook({**about, "Inactive": is_inactive, "BouncedAt": _now()})

    def inbound(self, mime: bytes, recipient: str, *, raw: bool = True) -> Hook:
        mail = opened(mime, recipient)
        own_fields = ("from", "to", "cc", "subject", "date")
        body = {
            "MessageID": str(uuid.uuid4()),
            "MessageStream": "inbound",
            "From": mail.sender,
            "FromFull": {"Email": mail.sender, "Name": ""},
            "To": str(mail.message.get("To", "")),
            "OriginalRecipient": recipient,
            "MailboxHash": recipient.partition("@")[0].partition("+")[2],
            "Subject": mail.subject,
            "Date": str(mail.message.get("Date", "")),
            "TextBody": mail.text or "",
            "HtmlBody": mail.html or "",
            "StrippedTextReply": "",
            "Headers": [
                {"Name": name, "Value": str(value)}
                for name, value in mail.message.items()
                if name.lower() not in own_fields
            ],
            "Attachments": [
                {
                    "Name": each.filename,
                    "ContentType": each.content_type,
                    "Content": base64.b64encode(each.content).decode(),
                }
                for each in mail.attachments
            ],
        }
        return self.hook(body | ({"RawEmail": mime.decode(errors="replace")} if raw else {}))

    def hook(self, body: Mapping[str, object]) -> Hook:
        login = base64.b64encode(f"tocsin:{self.webhook_password}".encode()).decode()
        headers = {"content-type": "application/json", "authorization": f"Basic {login}"}
        return Hook(json.dumps(body).encode(), headers)


def _file(given: Mapping[str, str]) -> tuple[File, str | None]:
    content_id = given.get("ContentID")
    if not (given.get("Name") and given.get("ContentType")):
        raise MalformedError("an attachment needs a Name and a ContentType")
    if content_id and not content_id.startswith("cid:"):
        raise MalformedError("a ContentID starts with cid:")
    file = File(given["Name"], given["ContentType"], decoded(given.get("Content")))
    return file, content_id and content_id.removeprefix("cid:")


def _now() -> str:
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%f}0Z"  # Seven decimals, as .NET writes them.
