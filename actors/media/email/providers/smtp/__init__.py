"""Sends letters over a few SMTP connections, which it keeps open."""

import asyncio
import contextlib
import math
import ssl
from collections.abc import AsyncIterator, Callable
from functools import cached_property
from typing import ClassVar

import trio
from aiosmtplib import SMTP, SMTPAuthenticationError, SMTPException
from attrs import evolve, frozen

from actors.delivery.findings import Finding
from actors.delivery.provider import CROWDED, THROTTLED, Context, Limits
from actors.media.email.content import mime
from actors.media.email.content.attachments import spooled
from actors.media.email.content.letters import Letter
from actors.media.email.providers.base import EmailProvider
from actors.media.email.providers.smtp import replies
from actors.media.email.providers.smtp.messages import Message
from actors.media.email.providers.smtp.oauth import OAuthClient, OAuthSettings
from actors.media.email.providers.smtp.replies import TLS_FAILED, Stage
from actors.media.email.providers.smtp.server import Server, tls_context
from actors.rules.parsing.addresses import address_hash
from actors.runtime.offload import compute
from actors.transport.network import HOST_REFUSED
from actors.transport.oauth import AccessTokens
from actors.transport.sockets import GuardedHost, HostRefused
from storage.connection.database import DatabaseFailure
from storage.delivery import feedback, receipts
from storage.records import Outcome, Verdict
from supervision.bridge import in_asyncio
from supervision.settings import positive, secret

GOODBYE_TIMEOUT = 1.0
CA_FILE_ADVICE = "For a private certificate authority, set outbound.ca_file"


@frozen(kw_only=True)
class SmtpSettings:
    url: str | None = secret()
    connections: int = positive(4, at_most=50)
    rate: float | None = positive(None, at_most=10_000)
    oauth: OAuthSettings | None = None


class Smtp(EmailProvider):
    name = "smtp"
    Settings = SmtpSettings
    sends_with = "url"
    settings_to_check: ClassVar = {
        "sender|verified|send ?as|MAIL FROM": "email.from",
        "quota|limit": "the quota of your account",
        "oauth|token": "[email.smtp.oauth]",
        "": "email.smtp.url",
    }

    def __init__(self, settings: SmtpSettings, context: Context) -> None:
        super().__init__(settings, context)
        self.limits = Limits(rate=settings.rate or math.inf, concurrency=settings.connections)
        self._server = Server.parse(settings.url or "", oauth=settings.oauth is not None)
        self._tokens: AccessTokens | None = None
        if settings.oauth:
            self._tokens = AccessTokens(OAuthClient.parse(settings.oauth), context.network.posts)
        self._outbound = context.network.outbound
        self._sender = context.sender or ""
        # Files take long to send, so they leave connections to other mail.
        self._slots_for_files = trio.Semaphore(max(1, settings.connections // 2))
        self._idle: list[SMTP] = []
        self._under_way = 0
        self._guarded: GuardedHost | None = None
        if context.network.is_guarded:
            self._guarded = GuardedHost(self._server.host, self._server.port, self._outbound)

    @property
    def hosts(self) -> list[str]:
        oauth = self.settings.oauth
        return [self._server.host, *([oauth.token_url] if oauth else [])]

    @property
    def secrets(self) -> list[str]:
        return [*super().secrets, *self._server.secrets]

    @contextlib.asynccontextmanager
    async def connect(self) -> AsyncIterator[None]:
        try:
            yield
        finally:
            idle, self._idle = self._idle, []
            with trio.CancelScope(shield=True):
                await in_asyncio(_quit, *idle)

    def takes(self, message: Letter) -> bool:
        return True

    @contextlib.asynccontextmanager
    async def prepare(self, message: Letter) -> AsyncIterator[Message]:
        self._under_way += 1
        try:
            async with self._encoded(message) as encoded:
                yield encoded
        finally:
            self._under_way -= 1
            # There may be a thousand workspaces, so each keeps no more than it can use now.
            if self.context.workspace and len(self._idle) > self._under_way:
                with trio.CancelScope(shield=True):
                    await in_asyncio(_quit, self._idle.pop())

    @contextlib.asynccontextmanager
    async def _encoded(self, message: Letter) -> AsyncIterator[Message]:
        size = len(message.text + message.html)
        if not message.attachments:
            yield Message(message, await compute(mime.encode, message, size=size))
            return
        pieces = await compute(mime.encode_with_files, message, size=size)
        async with self._slots_for_files, spooled(self.context.database, pieces) as file:
            yield Message(message, file)

    async def send(self, message: Message, leaving: Callable[[], None]) -> Outcome:
        try:
            outcome = await self._get_ready() or await in_asyncio(self._send, message)
        finally:
            if message.stage is Stage.DATA:
                leaving()
        if outcome.verdict is Verdict.SENT and message.refused_copies:
            await self._heed_refused_copies(message)
        return outcome

    def advice_on(self, outcome: Outcome) -> str | None:
        return replies.advice_on(outcome)

    async def check(self) -> Finding:
        """Logs in and names the sender, then leaves before naming any recipient."""
        if failure := await self._get_ready():
            detail = failure.error or ""
            fix = "check [email.smtp.oauth], and that this host can reach its token_url"
            return Finding("smtp", False, detail, fix)
        where = f"{self._server.host}:{self._server.port}"
        failure = await in_asyncio(self._dry_run)
        if failure is None:
            return Finding("smtp", True, f"{where} accepts mail from {self._sender}")
        detail = f"{where}: {failure.reason}: {failure.reply}"
        return Finding("smtp", False, detail, self._fix_for(failure))

    def _fix_for(self, failure: Outcome) -> str:
        if failure.reason == HOST_REFUSED:
            return "use a public host, or add its network to outbound.allow_networks"
        if failure.reason in (THROTTLED, CROWDED):
            return "try again; if it lasts, lower email.smtp.rate or email.smtp.connections"
        if failure.verdict is Verdict.RETRY:
            return "check the host, port and scheme in email.smtp.url, and any firewall between"
        if (failure.reason or "").endswith(Stage.MAIL):
            return "set email.from to an address this account may use, and log in if it must"
        schemes = "scheme in email.smtp.url (smtps:// on port 465, smtp:// on 587)"
        if failure.reason == TLS_FAILED:
            return f"check the host and {schemes}. {CA_FILE_ADVICE}"
        if self._tokens:
            return f"check email.smtp.oauth.scope, the client's rights, and the user and {schemes}"
        return f"check the user, password and {schemes}"

    async def _heed_refused_copies(self, message: Message) -> None:
        database, refused = self.context.database, message.refused_copies
        delivery_id = int(message.letter.reference.partition("-")[0])
        with contextlib.suppress(DatabaseFailure):  # The email has gone, and that must be told.
            for address, why in refused.items():
                if why.verdict is Verdict.GONE:
                    who, reason = address_hash(address), "no_such_mailbox"
                    await receipts.suppress(database, who, self.context.workspace, reason)
                    await feedback.add_suppression(database, reason, delivery_id, who, address)
        await self.note_refused_copies(message.letter, len(refused))

    async def _get_ready(self) -> Outcome | None:
        """An outcome means that no access token could be had."""
        if self._guarded:
            await self._guarded.look_up()
        return await self._tokens.renew_if_due() if self._tokens else None

    # The rest runs in asyncio.

    async def _send(self, message: Message) -> Outcome:
        client = self._idle.pop() if self._idle else self._new_client()
        try:
            outcome = await self._converse(client, message)
        except BaseException:
            _hang_up(client)
            raise
        if outcome.verdict in (Verdict.SENT, Verdict.DROP, Verdict.GONE):
            self._idle.append(client)
        else:
            _hang_up(client)
        return outcome

    async def _converse(self, client: SMTP, message: Message) -> Outcome:
        sender = message.letter.sender.address
        options = [] if message.letter.to.isascii() else ["SMTPUTF8"]
        try:
            if not await self._resume(client, sender, options):
                if refusal := await self._open(client):
                    return refusal
                if options and not await _takes_utf8(client):
                    return Outcome(Verdict.DROP, "the address needs SMTPUTF8, which is not offered")
                message.stage = Stage.MAIL
                await client.mail(sender, options=options)
            outcome = await message.send(client, self._outbound.timeout)
        except (SMTPException, OSError) as error:
            outcome = message.read(error)
        if outcome.verdict in (Verdict.DROP, Verdict.GONE):
            await _reset(client)
        return outcome

    async def _open(self, client: SMTP) -> Outcome | None:
        """Connects and logs in. An outcome means that the host or the access token was refused."""
        if self._guarded is None:
            await client.connect()
        else:
            try:
                await client.connect(sock=await self._guarded.dial(), port=None)
            except HostRefused as refusal:
                return Outcome(Verdict.PAUSED, HOST_REFUSED, str(refusal))
        if not (self._tokens and (token := self._tokens.current)):
            return None
        if client.is_ehlo_or_helo_needed:
            await client.ehlo()
        if "xoauth2" not in client.server_auth_methods:
            raise SMTPException("the server does not offer XOAUTH2")
        try:
            await client.auth_xoauth2(self._server.username or b"", token.value)
        except SMTPAuthenticationError as error:
            outcome = replies.read(Stage.CONNECT, error, self._sender, None)
            if outcome.verdict is not Verdict.PAUSED:
                return outcome
            self._tokens.refused(token)
            # It may only have been revoked or have expired early, so a new one gets a try.
            return outcome if token.on_trial else evolve(outcome, verdict=Verdict.DEFERRED)
        self._tokens.accepted(token)
        return None

    async def _resume(self, client: SMTP, sender: str, options: list[str]) -> bool:
        """Begins a message on a kept connection. If that fails, no attempt has been made yet:
        servers drop idle connections, and limit how many messages each may carry."""
        if client.is_connected and (not options or client.supports_extension("smtputf8")):
            with contextlib.suppress(SMTPException, OSError):
                await client.mail(sender, options=options)
                return True
        _hang_up(client)
        return False

    async def _dry_run(self) -> Outcome | None:
        stage, clients = Stage.CONNECT, []
        try:
            clients.append(client := self._new_client())
            if refusal := await self._open(client):
                return refusal
            stage = Stage.MAIL
            await client.mail(self._sender)
        except (SMTPException, OSError) as error:
            return replies.read(stage, error, self._sender, None)
        finally:
            await _quit(*clients)
        return None

    def _new_client(self) -> SMTP:
        return self._server.client(
            self._tls, self._sender.rpartition("@")[2], self._outbound.timeout
        )

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return tls_context(self._outbound.ca_file)


async def _takes_utf8(client: SMTP) -> bool:
    if client.is_ehlo_or_helo_needed:
        await client.ehlo()
    return client.supports_extension("smtputf8")


async def _reset(client: SMTP) -> None:
    try:
        await client.rset()
    except (SMTPException, OSError):
        _hang_up(client)


async def _quit(*clients: SMTP) -> None:
    goodbyes = (client.execute_command(b"QUIT", timeout=GOODBYE_TIMEOUT) for client in clients)
    await asyncio.gather(*goodbyes, return_exceptions=True)
    for client in clients:
        _hang_up(client)


def _hang_up(client: SMTP) -> None:
    """Closes at once. An orderly close would wait on the peer, and first flush half a message."""
    if isinstance(client.transport, asyncio.WriteTransport):
        client.transport.abort()
    client.close()
