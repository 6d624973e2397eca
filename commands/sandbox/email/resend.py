"""Resend's API, and the signed hooks that it sends back."""

import base64
import hashlib
import json
import secrets
import time
import uuid
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, ClassVar

import attrs
import trio
from standardwebhooks.webhooks import Webhook

from commands.sandbox.email.mime import MimeEmail, write_mime
from commands.sandbox.email.resend_schema import InvalidEmailError, bare, check, listed
from commands.sandbox.email.service import Hook, Report, opened
from commands.sandbox.faults import Answer
from commands.sandbox.messaging.webhooks import new_secret
from commands.sandbox.records import Arrival, File, Request
from commands.sandbox.serving.encoding import parse_json
from commands.sandbox.serving.https import HttpsStandIn
from commands.sandbox.serving.standin import RefusedError

MAX_BATCH = 100
KEY_LIFETIME = 24 * 3600
_REPORTS = {"deferred": "delivery_delayed", "rejected": "failed"}


def _error(status: int, name: str, message: str) -> Answer:
    return Answer(status, {"statusCode": status, "name": name, "message": message})


@attrs.frozen(kw_only=True)
class ResendEmail(Arrival):
    id: str
    subject: str
    text: str | None
    html: str | None
    json: dict[str, Any] = attrs.field(repr=False)  # The whole email, with its own `headers`.

    @property
    def attachments(self) -> list[File]:
        return [
            File(each["filename"], each.get("content_type"), base64.b64decode(each["content"]))
            for each in self.json.get("attachments") or []
        ]

    @property
    def recipients(self) -> list[str]:
        """The main one first, and then the copies."""
        fields = (listed(self.json.get(name)) for name in ("to", "cc", "bcc"))
        return [str(bare(each)) for mailboxes in fields for each in mailboxes]

    @property
    def summary(self) -> str:
        return self.subject

    def as_received(self) -> MimeEmail:
        """The message that Resend would make of it."""
        names = {"From": "from", "To": "to", "Cc": "cc", "Reply-To": "reply_to"}
        fields = [(name, ", ".join(listed(self.json.get(key)))) for name, key in names.items()]
        content_ids = [each.get("content_id") for each in self.json.get("attachments") or []]
        message = write_mime(
            [*fields, ("Subject", self.subject), *(self.json.get("headers") or {}).items()],
            [("text/plain", self.text), ("text/html", self.html)],
            list(zip(self.attachments, content_ids, strict=True)),
        )
        return MimeEmail(
            address=self.address,
            request=self.request,
            sender=str(bare(self.json["from"])),
            recipients=tuple(self.recipients),
            message=message,
        )


@attrs.frozen
class _Remembered:
    digest: bytes
    answer: Answer
    until: float


class ResendService(HttpsStandIn[ResendEmail]):
    name = "resend"
    errors: ClassVar[Mapping[str, Answer]] = {
        name: _error(status, name, message)
        for status, name, message in [
            (400, "invalid_idempotency_key", "The key must be between 1-256 chars."),
            (401, "missing_api_key", "Missing API key in the authorization header."),
            (401, "restricted_api_key", "This API key is restricted to only send emails."),
            (403, "invalid_api_key", "API key is invalid"),
            (403, "suspended_api_key", "This API key is suspended."),
            (404, "not_found", "The requested endpoint does not exist."),
            (405, "method_not_allowed", "Method is not allowed for the requested path."),
            (409, "concurrent_idempotent_requests", "The original request is still in progress."),
            (409, "invalid_idempotent_request", "Same idempotency key, different payload."),
            (422, "validation_error", "The request is invalid."),
            (422, "missing_required_field", "The request body is missing a required field."),
            (429, "rate_limit_exceeded", "Too many requests."),
            (429, "daily_quota_exceeded", "You have reached your daily email sending quota."),
            (429, "monthly_quota_exceeded", "You have reached your monthly email sending quota."),
            (451, "security_error", "We may have found a security issue with the request."),
            (500, "application_error", "An unexpected error occurred."),
            (500, "internal_server_error", "An unexpected error occurred."),
            (503, "service_unavailable", "The API is temporarily unavailable."),
        ]
    }

    def __init__(self) -> None:
        super().__init__()
        self.api_key = f"re_{secrets.token_hex(16)}"
        self.sending_only = False  # Such a key can read neither domains nor received mail.
        self.webhook_secret = new_secret()
        self.domains = {"example.org"}
        self.invalid_recipients: set[str] = set()
        self.rate = 10  # Requests in each one-second window.
        self.quota: int | None = None  # Emails left for today. Each copy is one.
        self.replays = 0
        self._second = self._used = 0
        self._remembered: dict[str, _Remembered] = {}
        self._received: dict[str, bytes] = {}

    @property
    def settings(self) -> dict[str, Any]:
        return {
            "api_key": self.api_key,
            "base_url": self.url,
            "rate": self.rate,
            "webhook_secret": self.webhook_secret,
        }

    def report(self, kind: Report, email: ResendEmail, recipient: str | None = None) -> Hook:
        return self.hook(f"email.{_REPORTS.get(kind, kind)}", email, recipient=recipient)

    def relayed(self, email: MimeEmail) -> ResendEmail:
        """What Resend would know of an email that had come to its own SMTP server."""
        headers = {name: str(value) for name, value in email.message.items() if name[:2] == "X-"}
        return ResendEmail(
            address=email.address,
            request=email.request,
            id=str(uuid.uuid4()),
            subject=email.subject,
            text=email.text,
            html=email.html,
            json={"from": email.sender, "to": list(email.recipients), "headers": headers},
        )

    def inbound(self, mime: bytes, recipient: str) -> Hook:
        """The event only names the mail, which must then be fetched."""
        self._received[email_id := str(uuid.uuid4())] = mime
        mail = opened(mime, recipient)
        about: dict[str, Any] = {"email_id": email_id, "from": mail.sender, "subject": mail.subject}
        return self.hook("email.received", recipient, **about)

    def hook(
        self,
        kind: str,
        email: ResendEmail | str,
        *,
        recipient: str | None = None,
        at: datetime | None = None,
        **data: Any,
    ) -> Hook:
        """A signed event, such as "email.bounced", about an accepted email or any address.

        As at Resend, it is about one `recipient` of the email, by default the main one.
        """
        at = at or datetime.now(UTC)
        about: dict[str, Any] = {"email_id": str(uuid.uuid4()), "to": [email]}
        if isinstance(email, ResendEmail):
            if recipient not in (None, *email.recipients):
                raise ValueError(f"{recipient} is not a recipient of this email")
            about = {
                "email_id": email.id,
                "from": email.json["from"],
                "to": [recipient or email.address],
                "subject": email.subject,
                "headers": [
                    {"name": name, "value": value}
                    for name, value in (email.json.get("headers") or {}).items()
                ],
                "tags": {tag["name"]: tag["value"] for tag in email.json.get("tags") or []},
            }
        if kind == "email.bounced":
            about["bounce"] = {"type": "Permanent", "subType": "General", "message": "No such user"}
        body = json.dumps({"type": kind, "created_at": at.isoformat(), "data": about | data})
        hook_id = f"msg_{secrets.token_hex(12)}"
        headers = {
            "content-type": "application/json",
            "svix-id": hook_id,
            "svix-timestamp": str(int(at.timestamp())),
            "svix-signature": Webhook(self.webhook_secret).sign(hook_id, at, body),
        }
        return Hook(body.encode(), headers)

    def addresses(self, request: Request) -> tuple[str, ...]:
        emails = [email for email in listed(parse_json(request.body)) if isinstance(email, dict)]
        return tuple(bare(to) or str(to) for email in emails for to in listed(email.get("to")))

    def handle(self, request: Request) -> Answer:
        if not request.headers.get("user-agent"):
            raise RefusedError(Answer(403, "error code: 1010"), "no User-Agent")
        if mime := self._received.get(request.path.removeprefix("/raw/")):
            if "authorization" in request.headers:
                raise self.error("validation_error", "a signed URL takes no key")
            return Answer(200, mime)
        if "authorization" not in request.headers:
            raise self.error("missing_api_key")
        if request.headers["authorization"] != f"Bearer {self.api_key}":
            answer = _error(401, "validation_error", "API key is invalid")
            raise RefusedError(answer, "validation_error: API key is invalid")
        limits = self._count_request()
        try:
            if self._used > self.rate:
                limits["retry-after"] = "1"
                raise self.error("rate_limit_exceeded")
            return attrs.evolve(self._route(request), headers=limits)
        except RefusedError as refused:
            refused.answer = attrs.evolve(refused.answer, headers=limits)
            raise

    def _count_request(self) -> dict[str, str]:
        second = int(trio.current_time())
        self._used = self._used + 1 if second == self._second else 1
        self._second = second
        return {
            "ratelimit-limit": str(self.rate),
            "ratelimit-remaining": str(max(0, self.rate - self._used)),
            "ratelimit-reset": "1",
            "ratelimit-policy": f"{self.rate};w=1",
        }

    def _route(self, request: Request) -> Answer:
        match request.method, request.path:
            case "POST", "/emails" | "/emails/batch":
                return self._send_once(request)
            case "GET", "/domains":
                if self.sending_only:
                    raise self.error("restricted_api_key")
                data = [{"name": name, "status": "verified"} for name in sorted(self.domains)]
                return Answer(200, {"object": "list", "has_more": False, "data": data})
            case "GET", path if path.startswith("/emails/receiving/"):
                if self.sending_only:
                    raise self.error("restricted_api_key")
                if (email_id := path.rpartition("/")[2]) in self._received:
                    raw = {"download_url": f"{self.url}/raw/{email_id}?Signature=sandbox"}
                    return Answer(200, {"object": "email", "id": email_id, "raw": raw})
            case _, "/emails" | "/emails/batch" | "/domains":
                raise self.error("method_not_allowed")
        raise self.error("not_found")

    def _send_once(self, request: Request) -> Answer:
        key = request.headers.get("idempotency-key")
        if key is None:
            return self._send(request)
        if not 1 <= len(key) <= 256:
            raise self.error("invalid_idempotency_key")
        earlier = self.in_flight[: self.in_flight.index(request)]
        if any(other.headers.get("idempotency-key") == key for other in earlier):
            raise self.error("concurrent_idempotent_requests")
        digest, now = hashlib.sha256(request.path.encode() + request.body).digest(), time.time()
        while self._remembered and self._remembered[next(iter(self._remembered))].until < now:
            del self._remembered[next(iter(self._remembered))]
        if key not in self._remembered:
            self._remembered[key] = _Remembered(digest, self._send(request), now + KEY_LIFETIME)
        elif self._remembered[key].digest == digest:
            self.replays += 1
        else:
            raise self.error("invalid_idempotent_request")
        return self._remembered[key].answer

    def _send(self, request: Request) -> Answer:
        body = parse_json(request.body) if request.media_type == "application/json" else None
        is_batch = request.path == "/emails/batch"
        emails = body if is_batch else [body]
        if not isinstance(emails, list) or not 1 <= len(emails) <= MAX_BATCH:
            raise self.error("validation_error", f"a batch is an array of 1 to {MAX_BATCH}")
        mode = request.headers.get("x-batch-validation", "strict") if is_batch else "strict"
        if mode not in ("strict", "permissive"):
            raise self.error("validation_error", "unknown x-batch-validation")
        valid, errors = [], []
        for index, email in enumerate(emails):
            try:
                check(email, domains=self.domains, invalid=self.invalid_recipients)
                if is_batch and email.get("attachments"):
                    raise InvalidEmailError("A batch cannot have attachments.")
                valid.append(email)
            except InvalidEmailError as error:
                if mode == "strict" or error.status == 403:
                    answer = _error(error.status, error.name, str(error))
                    raise RefusedError(answer, f"{error.name}: {error}") from None
                errors.append({"index": index, "message": str(error)})
                to = tuple(map(str, listed(email.get("to")))) if isinstance(email, dict) else ()
                self.refuse(attrs.evolve(request, addresses=to), 200, f"{error.name}: {error}")
        if self.quota is not None:
            readers = sum(
                len(listed(each.get(key))) for each in valid for key in ("to", "cc", "bcc")
            )
            if readers > self.quota:
                raise self.error("daily_quota_exceeded")
            self.quota -= readers
        data = [{"id": self._deliver(request, email)} for email in valid]
        if mode == "permissive":
            return Answer(200, {"data": data, "errors": errors})
        return Answer(200, {"data": data} if is_batch else data[0])

    def _deliver(self, request: Request, email: dict[str, Any]) -> str:
        arrival = ResendEmail(
            address=str(bare(listed(email["to"])[0])),
            request=request,
            id=str(uuid.uuid4()),
            subject=email["subject"],
            text=email.get("text"),
            html=email.get("html"),
            json=email,
        )
        self.accept(arrival)
        return arrival.id
