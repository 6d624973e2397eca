"""Sends letters over a few SMTP connections, which it keeps open."""

import asyncio
import contextlib
import math
import ssl
from collections.abc import AsyncIterator
from functools import cached_property, partial

import trio
from aiosmtplib import SMTP, SMTPAuthenticationError, SMTPException
from attrs import evolve

from actors.delivery.attempts import Attempts
from actors.delivery.breaker import Breaker
from actors.delivery.copies import CopyLimit
from actors.delivery.findings import Finding
from actors.delivery.limiter import LONGEST_HOLD, ConcurrencyLimiter, RateLimiter
from actors.media.email import smtp_replies
from actors.media.email.content import mime
from actors.media.email.content.attachments import NotSpooled, spooled
from actors.media.email.content.letters import Letter
from actors.media.email.settings import SmtpSettings
from actors.media.email.smtp_messages import Message
from actors.media.email.smtp_oauth import OAuthClient
from actors.media.email.smtp_replies import CROWDED, THROTTLED, TLS_FAILED, Stage
from actors.media.email.smtp_server import Server, tls_context
from actors.rules.parsing.addresses import address_hash
from actors.rules.parsing.named_addresses import NamedAddress
from actors.runtime.offload import compute
from actors.transport.client import Transport
from actors.transport.oauth import AccessTokens
from actors.transport.settings import OutboundSettings
from storage.connection.database import Database, DatabaseFailure
from storage.delivery.deliveries import SENDER_REFUSED
from storage.directory import opt_outs
from storage.fanout import pages
from storage.records import Address, Delivery, Outcome, Verdict
from supervision.bridge import in_asyncio

GOODBYE_TIMEOUT = 1.0
# A server that stores each message and never says so would otherwise get one for every attempt.
MOST_COPIES = 3
# Attempts that are put off for a copy refused for now: enough to outlast greylisting.
WAITS_FOR_COPIES = 3
CA_FILE_ADVICE = "For a private certificate authority, set outbound.ca_file"


class Smtp:
    def __init__(
        self,
        settings: SmtpSettings,
        outbound: OutboundSettings,
        sender: NamedAddress,
        database: Database,
        health: Breaker,
        max_attempts: int,
    ) -> None:
        self._server = Server.parse(settings.url or "", oauth=settings.oauth is not None)
        self._transport = Transport(outbound, guarded=False)  # Only tokens come by HTTP.
        self._tokens: AccessTokens | None = None
        if settings.oauth:
            self._tokens = AccessTokens(OAuthClient.parse(settings.oauth), self._transport)
        self._outbound = outbound
        self._sender = sender
        self._slots = ConcurrencyLimiter(settings.connections)
        # Files take long to send, so they leave connections to other mail.
        self._slots_for_files = trio.Semaphore(max(1, settings.connections // 2))
        self._waits_for_copies = min(WAITS_FOR_COPIES, max_attempts - 1)
        self._database = database
        self._probing = False
        self._pacer = RateLimiter(settings.rate or math.inf)
        self._idle: list[SMTP] = []
        self.copies = CopyLimit(database, MOST_COPIES)
        self.health = health

    @contextlib.asynccontextmanager
    async def connect(self) -> AsyncIterator[None]:
        try:
            async with self._transport.connect():
                yield
        finally:
            idle, self._idle = self._idle, []
            with trio.CancelScope(shield=True):
                await in_asyncio(_quit, *idle)

    async def send(
        self, delivery: Delivery[Address], letter: Letter, attempts: Attempts
    ) -> Outcome:
        waits, size = delivery.attempts <= self._waits_for_copies, len(letter.text + letter.html)
        if not letter.attachments:
            encoded = await compute(mime.encode, letter, size=size)
            return await self._in_turn(delivery, Message(letter, encoded, waits), attempts)
        pieces = await compute(mime.encode_with_files, letter, size=size)
        try:
            async with self._slots_for_files, spooled(self._database, pieces) as file:
                return await self._in_turn(delivery, Message(letter, file, waits), attempts)
        except NotSpooled as error:
            return error.outcome

    async def _in_turn(
        self, delivery: Delivery[Address], message: Message, attempts: Attempts
    ) -> Outcome:
        with trio.move_on_after(LONGEST_HOLD) as waiting:
            async with self._slots.take(delivery.priority):
                await self._pacer.acquire(delivery.priority)
                waiting.deadline = math.inf
                if obstacle := await attempts.last_check(delivery):
                    return obstacle
                attempt = partial(self._attempt, delivery, message, attempts)
                if (allowance := self.health.allowance()) is None:
                    return await self.copies.attempt(delivery, attempt)
                if not allowance or self._probing:  # Repeating a refused login locks an account.
                    return Outcome(Verdict.DEFERRED, "provider_paused", None, self.health.probe_in)
                self._probing = True
                try:
                    return await self.copies.attempt(delivery, attempt)
                finally:
                    self._probing = False
        return Outcome(Verdict.DEFERRED)

    async def check(self) -> Finding:
        """Logs in and names the sender, then leaves before naming any recipient."""
        async with self._transport.connect():
            if failure := await self._renew_token():
                detail = ": ".join(filter(None, (failure.reason, failure.reply)))
                fix = "check [email.smtp.oauth], and that this host can reach its token_url"
                return Finding("smtp", False, detail, fix)
        where = f"{self._server.host}:{self._server.port}"
        failure = await in_asyncio(self._dry_run)
        if failure is None:
            return Finding("smtp", True, f"{where} accepts mail from {self._sender.address}")
        detail = f"{where}: {failure.reason}: {failure.reply}"
        return Finding("smtp", False, detail, self._fix_for(failure))

    def _fix_for(self, failure: Outcome) -> str:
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

    async def _attempt(
        self, delivery: Delivery[Address], message: Message, attempts: Attempts
    ) -> Outcome:
        try:
            outcome = await self._renew_token() or await in_asyncio(self._send, message)
        finally:
            if message.stage is Stage.DATA:
                attempts.leaving(delivery)
        if outcome.reason != SENDER_REFUSED:
            self.health.observe(outcome)
        if advice := smtp_replies.advice_on(outcome):
            self.health.advise(advice)
        if outcome.verdict is Verdict.SENT and message.refused_copies:
            await self._note_refused_copies(delivery, message)
        if outcome.reason in (THROTTLED, CROWDED):
            self._pacer.slow_down()
        if outcome.reason == CROWDED:
            self._slots.shrink()
        return outcome

    async def _note_refused_copies(self, delivery: Delivery[Address], message: Message) -> None:
        refused = message.refused_copies
        gone = [address_hash(each) for each, why in refused.items() if why.verdict is Verdict.GONE]
        skip = pages.Skip(None, delivery.platform, "copy_refused")
        with contextlib.suppress(DatabaseFailure):  # The email has gone, and that must be told.
            await opt_outs.suppress(self._database, gone, "no_such_mailbox")
            skips = [(delivery.event_id, skip)] * len(refused)
            await self._database.transact(pages.add_skips, skips)

    async def _renew_token(self) -> Outcome | None:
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
        """Connects and logs in. An outcome means that the login by access token failed."""
        await client.connect()
        if not (self._tokens and (token := self._tokens.current)):
            return None
        if client.is_ehlo_or_helo_needed:
            await client.ehlo()
        if "xoauth2" not in client.server_auth_methods:
            raise SMTPException("the server does not offer XOAUTH2")
        try:
            await client.auth_xoauth2(self._server.username or b"", token.value)
        except SMTPAuthenticationError as error:
            outcome = smtp_replies.read(Stage.CONNECT, error, self._sender.address, None)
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
            await client.mail(self._sender.address)
        except (SMTPException, OSError) as error:
            return smtp_replies.read(stage, error, self._sender.address, None)
        finally:
            await _quit(*clients)
        return None

    def _new_client(self) -> SMTP:
        return self._server.client(self._tls, self._sender.domain, self._outbound.timeout)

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
