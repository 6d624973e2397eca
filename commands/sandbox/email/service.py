"""What the stand-ins for SES, Postmark, SendGrid and Mailgun have in common."""

import base64
import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from email import message_from_bytes, policy
from email.message import EmailMessage
from email.utils import getaddresses
from typing import Any, Literal

import attrs
import httpx
import trio

from commands.sandbox.email.mime import MalformedError, MimeEmail
from commands.sandbox.faults import Answer
from commands.sandbox.records import Request
from commands.sandbox.serving import network
from commands.sandbox.serving.encoding import parse_json
from commands.sandbox.serving.https import HttpsStandIn

# `deferred` is a bounce that may pass, and `rejected` is a final failure that is not the address's.
Report = Literal["delivered", "bounced", "complained", "deferred", "rejected"]
# Each JSON field's type. A list holds the shape of its items, and a dict is an object's fields.
Shape = type | list["Shape"] | Mapping[str, "Shape"]

_MAILBOX = re.compile(r"[A-Za-z0-9.!#$%&'*+/=?^_`{|}~-]{1,64}@(?:[A-Za-z0-9-]+\.)+[A-Za-z0-9-]{2,}")


@attrs.frozen
class Hook:
    """A provider's call to the daemon's hook route."""

    body: bytes
    headers: dict[str, str]

    async def post(self, url: str) -> int:
        return await network.Callback(url, self.body, self.headers).post()


@attrs.frozen(kw_only=True)
class ServiceEmail(MimeEmail):
    id: str
    metadata: Mapping[str, str]  # What the service repeats in each report.
    is_tracked: bool  # Its links would be rewritten, or its opening reported.


class MailService(HttpsStandIn[ServiceEmail]):
    """Each has these `errors`, in its own words: `bad_credentials`, `throttled`, `quota`,
    `sender_refused`, `bad_recipient`, `malformed`, `too_large`, `not_found` and `unavailable`."""

    largest_request: int
    most_recipients: int

    def __init__(self) -> None:
        super().__init__()
        self.domains = {"example.org"}
        self.invalid_recipients: set[str] = set()
        self.rate = 100  # Requests in each one-second window.
        self.quota: int | None = None  # Emails left for today.
        self._second = self._used = 0

    @property
    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """Its section of the configuration."""

    @abstractmethod
    def report(self, kind: Report, email: ServiceEmail, recipient: str | None = None) -> Hook:
        """A report about one reader of an email, by default the main one."""

    @abstractmethod
    def inbound(self, mime: bytes, recipient: str, *, raw: bool = True) -> Hook:
        """Mail that came for `recipient`. Without `raw`, in the service's other form."""

    @abstractmethod
    def relayed(self, email: MimeEmail) -> ServiceEmail:
        """What the service would know of an email that had come to its own SMTP server."""

    @abstractmethod
    def route(self, request: Request) -> Answer:
        """Answers a request that is within the limits."""

    def handle(self, request: Request) -> Answer:
        if len(request.body) > self.largest_request:
            raise self.error("too_large")
        second = int(trio.current_time())
        self._used = self._used + 1 if second == self._second else 1
        self._second = second
        if self._used > self.rate:
            raise self.error("throttled")
        try:
            return self.route(request)
        except MalformedError as error:
            raise self.error("malformed", str(error)) from None

    def take(
        self, request: Request, message: EmailMessage, recipients: Sequence[str], **facts: Any
    ) -> ServiceEmail:
        """Accepts an email, unless its sender, a recipient or the quota forbids it."""
        senders = mailboxes(message["From"])
        if len(senders) != 1 or senders[0].rpartition("@")[2].lower() not in self.domains:
            raise self.error("sender_refused")
        if not 1 <= len(recipients) <= self.most_recipients:
            raise MalformedError(f"an email has 1 to {self.most_recipients} recipients")
        for each in recipients:
            if not _MAILBOX.fullmatch(each) or each in self.invalid_recipients:
                raise self.error("bad_recipient")
        if self.quota is not None:
            if self.quota < 1:
                raise self.error("quota")
            self.quota -= 1
        email = ServiceEmail(
            address=recipients[0],
            request=request,
            sender=senders[0],
            recipients=tuple(recipients),
            message=message,
            **facts,
        )
        self.accept(email)
        return email


def with_facts(email: MimeEmail, **facts: Any) -> ServiceEmail:
    fields = {each.name: getattr(email, each.name) for each in attrs.fields(MimeEmail)}
    return ServiceEmail(**fields, **facts)


def json_body(request: Request, shape: Mapping[str, Shape]) -> dict[str, Any]:
    """Raises `MalformedError` for an unknown field or a wrong type."""
    if request.media_type != "application/json":
        raise MalformedError("the body must be application/json")
    body: dict[str, Any] = parse_json(request.body)
    _check(body, shape, "the body")
    return body


def _check(value: object, shape: Shape, where: str) -> None:
    if isinstance(shape, type):
        if not isinstance(value, shape):
            raise MalformedError(f"{where} must be a {shape.__name__}")
    elif isinstance(shape, list):
        if not isinstance(value, list):
            raise MalformedError(f"{where} must be an array")
        for each in value:
            _check(each, shape[0], where)
    elif not isinstance(value, dict):
        raise MalformedError(f"{where} must be an object")
    else:
        for name, each in value.items():
            if (inner := shape.get(name) or shape.get("*")) is None:
                raise MalformedError(f"{where} has no field {name}")
            _check(each, inner, name)


def decoded(text: str | None) -> bytes:
    try:
        if content := base64.b64decode(text or "", validate=True):
            return content
    except ValueError:
        pass
    raise MalformedError("content must be base64, and not empty")


def mailboxes(*lists: str | None) -> list[str]:
    """The bare addresses in comma-separated lists."""
    return [address for _, address in getaddresses([each for each in lists if each])]


def form(fields: Mapping[str, str | bytes], files: Sequence[tuple[str, Any]] = ()) -> Hook:
    """As `multipart/form-data`, in which a field that is no file has no file name."""
    parts = [(name, (None, value)) for name, value in fields.items()]
    request = httpx.Request("POST", "/", files=[*parts, *files])
    return Hook(request.read(), {"content-type": request.headers["content-type"]})


def opened(mime: bytes, recipient: str) -> MimeEmail:
    """Inbound mail, for the services that take it apart. They accept whatever they can read."""
    message = message_from_bytes(mime, policy=policy.default)
    [sender, *_] = [*mailboxes(str(message.get("From", ""))), ""]
    return MimeEmail(
        address=recipient,
        request=Request(),
        sender=sender,
        recipients=(recipient,),
        message=message,
    )
