"""A mail submission server: what it accepts. The conversation is in smtp_session."""

import email.policy
import functools
import re
import secrets
from collections.abc import Mapping
from email.message import EmailMessage
from typing import ClassVar
from urllib.parse import quote

import attrs
import httpx
import trio

from commands.sandbox.email.oauth import ClientCredentials
from commands.sandbox.email.smtp_session import Session, Step
from commands.sandbox.faults import Answer, Chooser, Error, Fault, Rule
from commands.sandbox.records import Arrival, File, Request
from commands.sandbox.serving import network
from commands.sandbox.serving.standin import StandIn

_MAILBOX = re.compile(r'(?:[^\s<>@",;:\\]{1,64}|"[^\r\n]{1,62}")@[\w-]+(?:\.[\w-]+)+')
_AT_MOST_ONCE = ("To", "Cc", "Reply-To", "Subject", "In-Reply-To", "References")
_STAGES = ("GREETING", "AUTH", "MAIL", "RCPT", "DATA")
_ERRORS = [
    ("GREETING", "no_service", 554, "5.3.2 No service here"),
    ("AUTH", "bad_credentials", 535, "5.7.8 Authentication credentials invalid"),
    ("AUTH", "auth_unavailable", 454, "4.7.0 Temporary authentication failure"),
    ("MAIL", "closing", 421, "4.3.2 Service shutting down"),
    ("MAIL", "sender_refused", 550, "5.7.1 Sender address rejected"),
    ("RCPT", "greylisted", 450, "4.2.0 Greylisted, try again later"),
    ("RCPT", "no_such_user", 550, "5.1.1 No such user"),
    ("RCPT", "relay_denied", 554, "5.7.1 Relay access denied"),
    ("RCPT", "mailbox_full", 552, "5.2.2 Mailbox full"),
    ("RCPT", "bad_address", 553, "5.1.3 Bad address syntax"),
    ("DATA", "try_later", 451, "4.3.0 Try again later"),
    ("DATA", "too_large", 552, "5.3.4 Message too large"),
    ("DATA", "malformed", 550, "5.6.0 Malformed message"),
    ("DATA", "daily_limit", 550, "5.7.1 Daily SMTP relay sending limit exceeded for this customer"),
    ("DATA", "spam", 554, "5.7.1 Message refused as spam"),
]


@attrs.frozen(kw_only=True)
class SmtpEmail(Arrival):
    sender: str
    recipients: tuple[str, ...]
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
            File(str(part.get_filename()), part.get_content_type(), content)
            for part in self.message.iter_attachments()
            if isinstance(content := part.get_payload(decode=True), bytes)
        ]

    @property
    def summary(self) -> str:
        return self.subject

    def _content(self, subtype: str) -> str | None:
        part = self.message.get_body((subtype,))
        return None if part is None else str(part.get_content()).replace("\r\n", "\n")


class SmtpServer(StandIn[SmtpEmail]):
    name = "smtp"
    errors: ClassVar[Mapping[str, Answer]] = {
        name: Answer(code, text) for _, name, code, text in _ERRORS
    }

    def __init__(self) -> None:
        super().__init__()
        self.username = "tocsin@example.org"
        self.password = secrets.token_urlsafe(12)
        self.mechanisms = ["PLAIN", "LOGIN", "XOAUTH2"]
        self.oauth = ClientCredentials()
        self.extensions = ["8BITMIME", "SMTPUTF8", "STARTTLS"]
        self.ports: dict[str, int] = {}
        self.max_message = 35 * 2**20
        self.quota: int | None = None  # Messages left for today, as at Gmail's relay.
        self.domains: set[str] | None = None  # That senders may have. None is any.

    @property
    def url(self) -> str:
        return self.url_for("smtp")

    @property
    def oauth_settings(self) -> dict[str, object]:
        """The keys of `[email.smtp]` that log in by XOAUTH2."""
        url = f"smtp://{quote(self.username, safe='')}@{network.HOST}:{self.ports['smtp']}"
        return {"url": url, "oauth": self.oauth.settings}

    def url_for(self, scheme: str) -> str:
        """With `smtp` (STARTTLS) or `smtps`, to log in; `smtp+plain` is a relay open to all."""
        login = f"{quote(self.username, safe='')}:{quote(self.password, safe='')}@"
        login = "" if scheme == "smtp+plain" else login
        return f"{scheme}://{login}{network.HOST}:{self.ports[scheme]}"

    async def start(self, nursery: trio.Nursery, authority: network.Authority) -> None:
        self.tls = authority.server_context()
        self.oauth.keep = self.keep
        await self.oauth.start(nursery, authority)
        for scheme in ("smtp", "smtps", "smtp+plain"):
            serve = functools.partial(self._serve, scheme)
            self.ports[scheme] = await network.listen(nursery, serve)

    def inject(
        self,
        fault: Fault | Chooser,
        *,
        times: int | None = None,
        address: str | None = None,
        stage: str | None = None,
    ) -> Rule:
        """A fault strikes at `stage`: by default a named error's own, or else the end of DATA."""
        if stage not in (None, *_STAGES):
            raise ValueError(f"stage must be one of {', '.join(_STAGES)}")
        rule = super().inject(fault, times=times, address=address)
        named = fault.name if isinstance(fault, Error) else None
        rule.method = stage or next((at for at, name, *_ in _ERRORS if name == named), "DATA")
        return rule

    def addresses(self, request: Request) -> tuple[str, ...]:
        return request.addresses

    def handle(self, request: Request) -> Answer:
        assert isinstance(request, Step)
        match request.method:
            case "GREETING":
                return Answer(220, "localhost ESMTP Tocsin sandbox")
            case "AUTH":
                if not self._knows(request):
                    raise self.error("bad_credentials")
                return Answer(235, "2.7.0 Authenticated")
            case "MAIL" if not _MAILBOX.fullmatch(request.sender):
                raise self.error("sender_refused")
            case "MAIL" if self.domains and request.sender.rpartition("@")[2] not in self.domains:
                raise self.error("sender_refused")
            case "RCPT" if not _MAILBOX.fullmatch(to := request.addresses[0]) or len(to) > 254:
                raise self.error("bad_address")
            case "DATA":
                return self._take_message(request)
        return Answer(250, "2.1.0 OK")

    def _knows(self, step: Step) -> bool:
        match step.mechanism, step.login:
            case "XOAUTH2", (self.username, token):
                return self.oauth.is_valid(token)
            case "PLAIN" | "LOGIN", (self.username, self.password):
                return True
        return False

    def _take_message(self, step: Step) -> Answer:
        if len(step.body) > self.max_message:
            raise self.error("too_large")
        if problem := _wire_problem(step):
            raise self.error("malformed", problem)
        message = email.message_from_bytes(step.body, policy=email.policy.default)
        if any(part.defects for part in message.walk()):
            raise self.error("malformed", "broken headers or MIME structure")
        for name in ("From", "Date", "Message-ID"):
            if len(message.get_all(name, [])) != 1:
                raise self.error("malformed", f"there must be one {name} header")
        if problem := _content_problem(message, step):
            raise self.error("malformed", problem)
        if self.quota is not None:
            if self.quota < 1:
                raise self.error("daily_limit")
            self.quota -= 1
        # As they were on the wire, apart from folding; `message` has them decoded.
        step.headers = httpx.Headers(
            [
                (name.encode(), value.replace("\r\n", "").encode(errors="surrogateescape").strip())
                for name, value in message.raw_items()
            ]
        )
        self.accept(
            SmtpEmail(
                address=step.addresses[0],
                request=step,
                sender=step.sender,
                recipients=step.addresses,
                message=message,
            )
        )
        return Answer(250, f"2.0.0 OK: queued as {secrets.token_hex(6).upper()}")

    async def _serve(self, scheme: str, socket: trio.SocketStream) -> None:
        self.connections += 1
        await Session(self, socket, scheme).serve()


def _content_problem(message: EmailMessage, step: Step) -> str | None:
    if "Bcc" in message:
        return "a Bcc header shows the blind copies to everyone"
    for name in _AT_MOST_ONCE:
        if len(message.get_all(name, [])) > 1:
            return f"there is more than one {name} header"
    if [each.addr_spec for each in message["From"].addresses] != [step.sender]:
        return "From is not the one address that MAIL FROM named"
    for part in message.iter_attachments():
        part.get_payload(decode=True)  # Which finds any fault in its base64.
        if part.defects or not part.get_filename():
            return "an attachment has no name, or is not base64"
    return None


def _wire_problem(step: Step) -> str | None:
    if re.search(rb"\r(?!\n)|(?<!\r)\n|\0", step.body):
        return "a bare CR, a bare LF or a NUL"
    if any(len(line) > 998 for line in step.body.split(b"\r\n")):
        return "a line is over 1000 bytes"
    if not step.body.partition(b"\r\n\r\n")[0].isascii() and "SMTPUTF8" not in step.options:
        return "8-bit headers without SMTPUTF8"
    if not step.body.isascii() and not {"BODY=8BITMIME", "SMTPUTF8"} & set(step.options):
        return "8-bit text without BODY=8BITMIME"
    return None
