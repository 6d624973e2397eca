"""A mail submission server: what it accepts. The conversation is in smtp_session."""

import functools
import re
import secrets
from collections.abc import Mapping
from typing import ClassVar
from urllib.parse import quote

import httpx
import trio

from commands.sandbox.email.mime import MalformedError, MimeEmail, read_mime
from commands.sandbox.email.oauth import ClientCredentials
from commands.sandbox.email.smtp_session import Session, Step
from commands.sandbox.faults import Answer, Chooser, Error, Fault, Rule
from commands.sandbox.records import Request
from commands.sandbox.serving import network
from commands.sandbox.serving.standin import StandIn

_MAILBOX = re.compile(r'(?:[^\s<>@",;:\\]{1,64}|"[^\r\n]{1,62}")@[\w-]+(?:\.[\w-]+)+')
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


class SmtpServer(StandIn[MimeEmail]):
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
        self.open_connections = 0
        self.max_message = 35 * 2**20
        self.quota: int | None = None  # Messages left for today, as at Gmail's relay.
        self.domains: set[str] | None = None  # That senders may have. None is any.
        self.accepts_with = "2.0.0 OK: queued as {id}"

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
        try:
            _check_eight_bits(step)
            message = read_mime(step.body)
            if [each.addr_spec for each in message["From"].addresses] != [step.sender]:
                raise MalformedError("From is not the one address that MAIL FROM named")
        except MalformedError as error:
            raise self.error("malformed", str(error)) from None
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
            MimeEmail(
                address=step.addresses[0],
                request=step,
                sender=step.sender,
                recipients=step.addresses,
                message=message,
            )
        )
        return Answer(250, self.accepts_with.format(id=secrets.token_hex(6).upper()))

    async def _serve(self, scheme: str, socket: trio.SocketStream) -> None:
        self.connections += 1
        self.open_connections += 1
        try:
            await Session(self, socket, scheme).serve()
        finally:
            self.open_connections -= 1


def _check_eight_bits(step: Step) -> None:
    if not step.body.partition(b"\r\n\r\n")[0].isascii() and "SMTPUTF8" not in step.options:
        raise MalformedError("8-bit headers without SMTPUTF8")
    if not step.body.isascii() and not {"BODY=8BITMIME", "SMTPUTF8"} & set(step.options):
        raise MalformedError("8-bit text without BODY=8BITMIME")
