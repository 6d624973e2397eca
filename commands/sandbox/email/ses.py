"""Amazon SES's API, version 2. Its address also stands for SNS and S3, which tell of its mail."""

import base64
import hashlib
import hmac
import json
import re
import secrets
import time
import uuid
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, ClassVar

from commands.sandbox.email.mime import MalformedError, MimeEmail, read_mime
from commands.sandbox.email.service import (
    Hook,
    MailService,
    Report,
    ServiceEmail,
    Shape,
    decoded,
    json_body,
    with_facts,
)
from commands.sandbox.email.sns import Topic
from commands.sandbox.faults import Answer
from commands.sandbox.records import Request
from commands.sandbox.serving.encoding import parse_json

_READERS = ("ToAddresses", "CcAddresses", "BccAddresses")
_TRACKERS = ("OpenTrackingEnabled", "ClickTrackingEnabled")
_EMAIL: Mapping[str, Shape] = {
    "Content": {"Raw": {"Data": str}},
    "Destination": {name: [str] for name in _READERS},
    "ConfigurationSetName": str,
    "EmailTags": [{"Name": str, "Value": str}],
    "ConfigurationOverrides": {"Tracking": dict.fromkeys(_TRACKERS, str)},
}
_TAG = re.compile(r"[A-Za-z0-9_-]{1,256}")
_AUTHORIZATION = re.compile(
    r"AWS4-HMAC-SHA256 Credential=(\w+)/([^,]+), ?SignedHeaders=([^,]+), ?Signature=(\w{64})"
)
_LONGEST_SKEW = 300
BUCKET = "inbound-mail"


def _error(status: int, name: str, message: str) -> Answer:
    return Answer(status, {"message": message}, {"x-amzn-ErrorType": f"{name}:http://internal/"})


class SesService(MailService):
    name = "ses"
    largest_request = 40 * 2**20 * 4 // 3
    most_recipients = 50
    errors: ClassVar[Mapping[str, Answer]] = {
        "bad_credentials": _error(403, "InvalidSignatureException", "The signature is wrong."),
        "throttled": _error(429, "TooManyRequestsException", "Maximum sending rate exceeded."),
        "quota": _error(429, "TooManyRequestsException", "Daily message quota exceeded."),
        "sender_refused": _error(
            400, "MailFromDomainNotVerifiedException", "The sending domain is not verified."
        ),
        "bad_recipient": _error(400, "BadRequestException", "Illegal address"),
        "malformed": _error(400, "BadRequestException", "The input is invalid."),
        "too_large": _error(400, "BadRequestException", "Message length is more than allowed."),
        "not_found": _error(404, "NotFoundException", "The resource does not exist."),
        "unavailable": _error(503, "ServiceUnavailable", "The service is unavailable."),
        "expired_token": _error(403, "ExpiredTokenException", "The security token is expired"),
        "access_denied": _error(403, "AccessDeniedException", "User is not authorized"),
        "sending_paused": _error(400, "SendingPausedException", "Sending is paused."),
    }

    def __init__(self) -> None:
        super().__init__()
        self.region = "eu-west-1"
        self.access_key_id = f"AKIA{secrets.token_hex(8).upper()}"
        self.secret_access_key = secrets.token_urlsafe(30)
        self.role_keys: dict[str, tuple[str, str]] = {}  # Each id's secret and session token.
        self.configuration_set = "tocsin"
        self.is_in_production = True
        self.topic = Topic(f"arn:aws:sns:{self.region}:123456789012:mail", lambda: self.url)
        self._objects: dict[str, bytes] = {}

    @property
    def settings(self) -> dict[str, Any]:
        return {
            "region": self.region,
            "access_key_id": self.access_key_id,
            "secret_access_key": self.secret_access_key,
            "configuration_set": self.configuration_set,
            "topic_arns": [self.topic.arn],
            "base_url": self.url,
            "rate": self.rate,
        }

    def addresses(self, request: Request) -> tuple[str, ...]:
        match parse_json(request.body):
            case {"Destination": {"ToAddresses": [str(to), *_]}}:
                return (to,)
        return ()

    def route(self, request: Request) -> Answer:
        if answer := self.topic.answer(request):
            return answer
        self._authenticate(request, "s3" if request.path.startswith(f"/{BUCKET}/") else "ses")
        match request.method, request.path:
            case "GET", "/v2/email/account":
                quota = {"Max24HourSend": 50_000, "MaxSendRate": self.rate, "SentLast24Hours": 0}
                state = {"ProductionAccessEnabled": self.is_in_production, "SendingEnabled": True}
                return Answer(200, {**state, "SendQuota": quota})
            case "POST", "/v2/email/outbound-emails":
                return self._send(request, json_body(request, _EMAIL))
            case "GET", path if path in self._objects:
                return Answer(200, self._objects[path])
        raise self.error("not_found")

    def _authenticate(self, request: Request, service: str) -> None:
        given = _AUTHORIZATION.fullmatch(request.headers.get("authorization", ""))
        moment = request.headers.get("x-amz-date", "")
        if not given or not re.fullmatch(r"\d{8}T\d{6}Z", moment):
            raise self.error("bad_credentials", "no SigV4 Authorization or X-Amz-Date")
        key_id, scope, names, signature = given.groups()
        keys = {self.access_key_id: (self.secret_access_key, None), **self.role_keys}
        secret, token = keys.get(key_id, ("", None))
        required = {"host", "x-amz-date", *(["x-amz-security-token"] if token else [])}
        for is_wrong, why in [
            (not secret or request.headers.get("x-amz-security-token") != token, "unknown key"),
            (scope != f"{moment[:8]}/{self.region}/{service}/aws4_request", "wrong scope"),
            (abs(datetime.fromisoformat(moment).timestamp() - time.time()) > _LONGEST_SKEW, "old"),
            (not required <= set(names.split(";")), "a header that must be signed is not"),
            (signature != sign(request, secret, scope, names), "the signature does not match"),
        ]:
            if is_wrong:
                raise self.error("bad_credentials", why)

    def _send(self, request: Request, body: dict[str, Any]) -> Answer:
        raw = decoded(body.get("Content", {}).get("Raw", {}).get("Data"))
        tags = {each.get("Name", ""): each.get("Value", "") for each in body.get("EmailTags", [])}
        if not raw.isascii() or not all(map(_TAG.fullmatch, (*tags, *tags.values()))):
            raise MalformedError("the message must be 7-bit, and tags have only A-Za-z0-9_-")
        if body.get("ConfigurationSetName") not in (None, self.configuration_set):
            raise self.error("not_found", "no such configuration set")
        message, own_id = read_mime(raw), _new_id()
        message.replace_header("Message-ID", f"<{own_id}@{self.region}.amazonses.example>")
        readers = [each for name in _READERS for each in body.get("Destination", {}).get(name, [])]
        # Only a configuration set's events have tags.
        metadata = tags if "ConfigurationSetName" in body else {}
        tracking = body.get("ConfigurationOverrides", {}).get("Tracking", {})
        is_tracked = any(tracking.get(each) != "DISABLED" for each in _TRACKERS)
        self.take(request, message, readers, id=own_id, metadata=metadata, is_tracked=is_tracked)
        return Answer(200, {"MessageId": own_id})

    def relayed(self, email: MimeEmail) -> ServiceEmail:
        pairs = re.findall(r"([\w-]+)=([\w-]+)", str(email.message.get("X-SES-MESSAGE-TAGS", "")))
        has_set = email.message["X-SES-CONFIGURATION-SET"] == self.configuration_set
        tags = dict(pairs) if has_set else {}
        return with_facts(email, id=_new_id(), metadata=tags, is_tracked=False)

    def report(self, kind: Report, email: ServiceEmail, recipient: str | None = None) -> Hook:
        reader, now = recipient or email.address, datetime.now(UTC).isoformat()
        readers = [{"emailAddress": reader, "action": "failed"}]
        bounce = {"bouncedRecipients": readers, "bounceSubType": "General"}
        details: Mapping[Report, tuple[str, str, Mapping[str, object]]] = {
            "delivered": ("Delivery", "delivery", {"recipients": [reader]}),
            "bounced": ("Bounce", "bounce", {**bounce, "bounceType": "Permanent"}),
            "complained": ("Complaint", "complaint", {"complainedRecipients": readers}),
            "deferred": ("DeliveryDelay", "deliveryDelay", {"delayedRecipients": readers}),
            "rejected": ("Bounce", "bounce", {**bounce, "bounceType": "Transient"}),
        }
        name, key, detail = details[kind]
        mail: dict[str, object] = {"messageId": email.id, "destination": email.recipients}
        if email.metadata:
            mail["tags"] = {tag: [value] for tag, value in email.metadata.items()}
        type_key = "eventType" if email.metadata else "notificationType"
        event = {type_key: name, "mail": mail, key: {**detail, "timestamp": now}}
        return self.topic.publish(json.dumps(event))

    def inbound(
        self, mime: bytes, recipient: str, *, raw: bool = True, dmarc: str = "PASS"
    ) -> Hook:
        """Without `raw`, the mail is in S3."""
        own_id = _new_id()
        receipt: dict[str, Any] = {"recipients": [recipient], "dmarcVerdict": {"status": dmarc}}
        event = {"notificationType": "Received", "mail": {"messageId": own_id}, "receipt": receipt}
        if raw:
            receipt["action"] = {"type": "SNS", "topicArn": self.topic.arn, "encoding": "BASE64"}
            event["content"] = base64.b64encode(mime).decode()
        else:
            receipt["action"] = {"type": "S3", "bucketName": BUCKET, "objectKey": f"in/{own_id}"}
            self._objects[f"/{BUCKET}/in/{own_id}"] = mime
        return self.topic.publish(json.dumps(event))


def sign(request: Request, secret: str, scope: str, signed_headers: str) -> str:
    """Signature Version 4, for a request with no query."""
    values = {name: request.headers.get(name, "") for name in signed_headers.split(";")}
    lines = [f"{name}:{' '.join(value.split())}" for name, value in values.items()]
    canonical = [request.method, request.path, "", *lines, "", signed_headers, _hex(request.body)]
    digest = _hex("\n".join(canonical).encode())
    key = f"AWS4{secret}".encode()
    for part in scope.split("/"):
        key = hmac.digest(key, part.encode(), "sha256")
    text = "\n".join(["AWS4-HMAC-SHA256", request.headers["x-amz-date"], scope, digest])
    return hmac.digest(key, text.encode(), "sha256").hex()


def _hex(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _new_id() -> str:
    return f"0102{secrets.token_hex(6)}-{uuid.uuid4()}-000000"
