"""Chooses between Resend and SMTP for each email."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import trio
from attrs import evolve

from actors.delivery.attempts import CLAIM_LOST, NO_DATABASE, Attempts
from actors.delivery.breaker import Breaker
from actors.delivery.copies import SPENT
from actors.delivery.findings import Finding
from actors.media.email.batches import older_half
from actors.media.email.content import mime
from actors.media.email.content.attachments import TOO_LARGE, Fetcher
from actors.media.email.content.letters import (
    Composer,
    UnusableAddress,
    UnusableSender,
    configured_sender,
)
from actors.media.email.holds import FileSlots, SenderHolds
from actors.media.email.resend import Mail, Resend, Settle
from actors.media.email.resend_bodies import email_of
from actors.media.email.settings import EmailSettings
from actors.media.email.smtp import Smtp
from actors.rules.catalog.current import CurrentCatalog
from actors.rules.parsing.addresses import is_private
from actors.runtime.offload import compute
from actors.transport.settings import OutboundSettings
from storage.batches.splitting import split
from storage.connection import installation
from storage.connection.database import Database, DatabaseFailure
from storage.delivery import deliveries
from storage.delivery.deliveries import SENDER_REFUSED
from storage.records import Address, Delivery, Outcome, Verdict

UNCONFIGURED = Outcome(Verdict.CANCELLED, "provider_unconfigured")
STRANDED = Outcome(
    Verdict.DROP, "outcome_unknown", "it may have gone through Resend, which is no longer set up"
)
BAD_SENDER = Outcome(Verdict.PAUSED, SENDER_REFUSED, "the workspace's email_from is unusable")
# How long mail waits for the answer to a probe that is under way.
SHORTEST_DEFERRAL = 1.0

Report = Callable[[Delivery[Address], Outcome], None]


class EmailCourier:
    """Prefers Resend. SMTP takes what Resend certainly has not sent, while Resend is paused."""

    def __init__(
        self,
        settings: EmailSettings,
        outbound: OutboundSettings,
        database: Database,
        *,
        public_url: str | None,
        app_url: str | None,
        catalog: CurrentCatalog,
    ) -> None:
        self.configured = settings.configured
        self.health = resend, smtp = [
            _health("resend", "email.resend.api_key", settings.resend.api_key),
            _health("smtp", "email.smtp.url", settings.smtp.url),
        ]
        self._database = database
        self._public_url = public_url
        self._signing_key: bytes | None = None
        self._probing = False
        self._holds = SenderHolds()
        self._file_slots = FileSlots(settings.limits.concurrency)
        self._fetcher = Fetcher(outbound, database)
        self._composer: Composer | None = None
        self._resend: Resend | None = None
        self._smtp: Smtp | None = None
        if self.configured:
            sender = configured_sender(settings.sender)
            self._composer = Composer(
                sender, public_url=public_url, app_url=app_url, catalog=catalog
            )
            if settings.resend.api_key:
                self._resend = Resend(settings.resend, outbound, sender, database, resend)
            if settings.smtp.url:
                self._smtp = Smtp(
                    settings.smtp, outbound, sender, database, smtp, settings.max_attempts
                )
        self._providers = [each for each in (self._resend, self._smtp) if each is not None]

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            for client in self._fetcher, *self._providers:
                await stack.enter_async_context(client.connect())
            yield

    def allowance(self, platform: str, concurrency_key: str) -> int | None:
        allowances = [provider.health.allowance() for provider in self._providers]
        best = None if None in allowances else max((each or 0 for each in allowances), default=None)
        limits = (
            best,
            self._holds.allowance(concurrency_key),
            self._file_slots.allowance(concurrency_key),
        )
        return min((each for each in limits if each is not None), default=None)

    async def deliver(self, batch: Sequence[Delivery[Address]], attempts: Attempts) -> None:
        lifted = []

        def conclude(delivery: Delivery[Address], outcome: Outcome) -> None:
            if outcome.reason == SENDER_REFUSED:
                outcome = self._holds.hold(delivery, outcome)
            elif outcome.verdict is Verdict.SENT and self._holds.lift(
                delivery.concurrency_key, outcome
            ):
                lifted.append(delivery.concurrency_key)
            attempts.report(delivery, outcome)

        mails = await self._compose(batch, attempts, conclude)
        async with trio.open_nursery() as nursery:
            for mail in mails:
                if mail.letter.has_files:
                    nursery.start_soon(self._send_with_files, mail, conclude)
            await self._send([mail for mail in mails if not mail.letter.has_files], conclude)
        for concurrency_key in lifted:
            with suppress(DatabaseFailure):  # The mail then goes when it is next due.
                await deliveries.lift_hold(self._database, concurrency_key)

    async def _send_with_files(self, mail: Mail, report: Report) -> None:
        delivery = mail.delivery
        if self._file_slots.is_full:  # Several claims were made before any had begun.
            report(delivery, Outcome(Verdict.DEFERRED))
            return
        with self._file_slots.take(delivery.concurrency_key), mail.attempts.isolated(delivery):
            gathered = await self._fetcher.gather(mail.letter.attachments)
            if isinstance(gathered, Outcome) and mail.is_repeat:
                gathered = list(mail.letter.attachments)  # Its call names the files that it had.
            outcomes = []
            if isinstance(gathered, Outcome):
                outcomes.append(gathered)
            else:
                mail = evolve(mail, letter=evolve(mail.letter, attachments=gathered))
                await self._send([mail], lambda _, outcome: outcomes.append(outcome))
            for outcome in outcomes:
                report(delivery, await self._split_if_too_large(mail, outcome))

    async def _split_if_too_large(self, mail: Mail, outcome: Outcome) -> Outcome:
        """Only now is it known how large the files of a batch are, and what the server takes."""
        events = older_half(mail.letter.attachments)
        if outcome.reason != TOO_LARGE.reason or not events or mail.batch_key:
            return outcome
        try:
            return await self._database.transact(split, mail.delivery, [events])
        except DatabaseFailure:
            return NO_DATABASE

    async def _send(self, mails: Sequence[Mail], report: Report) -> None:
        claimed = {mail.delivery.id: mail.delivery for mail in mails}

        async def by_smtp(smtp: Smtp, mail: Mail) -> None:
            with mail.attempts.isolated(mail.delivery):
                outcome = await smtp.send(mail.delivery, mail.letter, mail.attempts)
                report(claimed[mail.delivery.id], outcome)

        async with trio.open_nursery() as nursery:

            def settle(mail: Mail, outcome: Outcome) -> None:
                if self._smtp and self._smtp_takes(mail, outcome):
                    nursery.start_soon(by_smtp, self._smtp, mail)
                else:
                    report(claimed[mail.delivery.id], self._with_wait(mail, outcome))

            if self._resend is not None:
                public = []
                for mail in mails:
                    if self._smtp and _needs_smtp(mail):
                        nursery.start_soon(by_smtp, self._smtp, mail)
                    else:
                        public.append(mail)
                await self._offer_to_resend(self._resend, public, settle)
            elif self._smtp is not None:
                for mail in mails:
                    if mail.batch_key:
                        report(mail.delivery, STRANDED)
                    else:
                        nursery.start_soon(by_smtp, self._smtp, mail)

    async def check_credentials(self) -> list[Finding]:
        """Asks each provider whether it knows us. Mails nobody, and needs no `connect`."""
        if not self.configured:
            fix = "set email.from, and email.resend.api_key or email.smtp.url"
            return [Finding("email", True, "no provider is set up, so no email is sent", fix)]
        findings = [await provider.check() for provider in self._providers]
        if not (self._public_url or "").lower().startswith("https://"):
            detail = "mail has no one-click unsubscribe, which Gmail and Yahoo ask of bulk senders"
            findings.append(
                Finding("email", True, detail, "set http.public_url to an https:// URL")
            )
        return findings

    def compose_sample(self, delivery: Delivery[Address]) -> None:
        assert self._composer is not None
        letter = self._composer.compose(delivery, signing_key=bytes(32))
        if self._resend:
            email_of(letter)
        if self._smtp:
            mime.encode(letter)

    async def _compose(
        self, batch: Sequence[Delivery[Address]], attempts: Attempts, report: Report
    ) -> list[Mail]:
        """Reports what cannot be written, and returns the rest."""
        if self._composer is None:
            for delivery in batch:
                report(delivery, UNCONFIGURED)
            return []
        if self._signing_key is None and any(map(self._composer.offers_unsubscribe, batch)):
            try:
                self._signing_key = await installation.signing_key(self._database)
            except DatabaseFailure:
                for delivery in batch:
                    report(delivery, NO_DATABASE)
                return []
        mails = []
        for delivery in batch:
            if (
                self._smtp
                and self._smtp.copies.is_spent(delivery)
                and not delivery.target.batch_key
            ):
                report(delivery, SPENT)  # Resend must not add to the copies either.
                continue
            try:
                compose, size = self._composer.compose, delivery.content.size
                letter = await compute(compose, delivery, self._signing_key, size=size)
                mails.append(Mail(delivery, letter, attempts))
            except UnusableAddress:
                report(delivery, Outcome(Verdict.DROP, "invalid_address"))
            except UnusableSender:
                report(delivery, BAD_SENDER)
            except Exception as error:
                report(delivery, attempts.fault(delivery, error))
        return mails

    async def _offer_to_resend(self, resend: Resend, mails: list[Mail], settle: Settle) -> None:
        allowance = resend.health.allowance()
        if allowance is None:
            await resend.send(mails, settle)
            return
        probe = _probe(mails) if allowance and not self._probing else []
        for mail in mails:
            if mail not in probe:
                settle(mail, Outcome(Verdict.DEFERRED, "provider_paused"))
        if probe:
            self._probing = True
            try:
                await resend.send(probe, settle)
            finally:
                self._probing = False

    def _smtp_takes(self, mail: Mail, outcome: Outcome) -> bool:
        resend, smtp = self.health
        return (
            resend.state == "paused"
            and smtp.allowance() != 0
            and mail.batch_key is None
            and outcome.verdict in (Verdict.PAUSED, Verdict.DEFERRED, Verdict.RETRY)
            and outcome.reason not in (CLAIM_LOST.reason, NO_DATABASE.reason, SENDER_REFUSED)
        )

    def _with_wait(self, mail: Mail, outcome: Outcome) -> Outcome:
        """Mail that a pause turned away comes back when a provider that may take it is probed."""
        resend, smtp = self.health
        if resend.state != "paused" or outcome.verdict not in (Verdict.PAUSED, Verdict.DEFERRED):
            return outcome
        wait = resend.probe_in
        if self._smtp and mail.batch_key is None:
            wait = min(wait, smtp.probe_in)
        return evolve(outcome, retry_after=max(wait, SHORTEST_DEFERRAL))


def _health(name: str, key: str, credentials: str | None) -> Breaker:
    return Breaker(name, missing=None if credentials else f"{key} is not set")


def _needs_smtp(mail: Mail) -> bool:
    """Resend cannot reach a private address, nor repeat the `Message-ID` of a copy by SMTP."""
    readers = mail.letter.to, *mail.letter.copies
    return not mail.batch_key and (mail.delivery.copies > 0 or any(map(is_private, readers)))


def _probe(mails: list[Mail]) -> list[Mail]:
    """One call's worth: a frozen batch, which nothing else can send, or else a single email."""
    key = next((mail.batch_key for mail in mails if mail.batch_key), None)
    return [mail for mail in mails if mail.batch_key == key] if key else mails[:1]
