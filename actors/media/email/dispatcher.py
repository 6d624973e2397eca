"""What email adds to dispatching: letters, files, replies, and holds for a refused sender."""

from collections import Counter
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, nullcontext, suppress

import trio
from attrs import evolve

from actors.delivery.account import Account, Send
from actors.delivery.accounts import Accounts
from actors.delivery.attempts import NO_DATABASE, NOT_SENT, Attempts
from actors.delivery.breaker import LONGEST_PROBE_GAP, KeyBreakers
from actors.delivery.failover import ProviderDispatcher, SendBy
from actors.delivery.hooks import HookCall
from actors.delivery.tracking import TrackingEvent
from actors.media.email.batches import older_half
from actors.media.email.content.attachments import TOO_LARGE, Fetcher
from actors.media.email.content.letters import (
    Composer,
    Letter,
    UnusableAddress,
    UnusableSender,
    configured_sender,
)
from actors.media.email.envelope.extras import WITH_FILES
from actors.media.email.providers.base import EmailProvider
from actors.media.email.providers.smtp import Smtp
from actors.media.email.replies.inbound import InboundEmail
from actors.media.email.replies.receiving import Replies
from actors.media.email.settings import EmailSettings
from actors.media.medium import Shared
from actors.runtime.offload import compute
from storage.batches.splitting import split
from storage.connection import installation
from storage.connection.database import DatabaseFailure
from storage.delivery import deliveries
from storage.delivery.deliveries import SENDER_REFUSED
from storage.records import Address, Delivery, Outcome, Verdict

# Of one concurrency key's emails with files, whose host may hang.
MOST_OF_ONE_KEY = 4

BAD_SENDER = Outcome(Verdict.PAUSED, SENDER_REFUSED, "the workspace's email_from is unusable")
NO_SENDER = "nobody@example.org"
# Attempts that are put off for a cc or bcc that is refused for now: enough to outlast greylisting.
WAITS_FOR_COPIES = 3


class FileSlots:
    def __init__(self, concurrency: int) -> None:
        self._most = max(1, concurrency * 2 // 5)
        self._taken: Counter[str] = Counter()

    def allowance(self, key: str) -> int | None:
        if not key.endswith(WITH_FILES):
            return None
        return min(MOST_OF_ONE_KEY, self._taken[key] + self._most - self._taken.total())

    @property
    def is_full(self) -> bool:
        return self._taken.total() >= self._most

    @contextmanager
    def take(self, key: str) -> Iterator[None]:
        self._taken[key] += 1
        try:
            yield
        finally:
            self._taken -= Counter([key])


class EmailDispatcher(ProviderDispatcher[Letter]):
    def __init__(self, accounts: Accounts[Letter], settings: EmailSettings, shared: Shared) -> None:
        super().__init__(accounts)
        self.replies = Replies(settings.parsed_reply_address(), shared.current_catalog)
        self._database = shared.database
        self._waits_for_copies = min(WAITS_FOR_COPIES, settings.max_attempts - 1)
        self._signing_key: bytes | None = None
        self._refused_senders = KeyBreakers()
        self._accepted_again: set[str] = set()
        self._file_slots = FileSlots(settings.in_flight_one_by_one)
        self._fetcher = Fetcher(shared.outbound, shared.database)
        # With only workspaces' accounts, every email may have its workspace's sender.
        is_needed = accounts.route or settings.sender
        self.composer = Composer(
            configured_sender(settings.sender if is_needed else NO_SENDER),
            public_url=shared.public_url,
            app_url=shared.app_url,
            catalog=shared.current_catalog,
        )

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[None]:
        async with self._fetcher.connect(), self.accounts.connect(), self.replies.workers.open():
            yield

    def allowance(self, platform: str, concurrency_key: str) -> int | None:
        is_a_tenants = self.accounts.is_a_tenants(concurrency_key)
        limits = (
            super().allowance(platform, concurrency_key),
            self._refused_senders.allowance(concurrency_key),
            None if is_a_tenants else self._file_slots.allowance(concurrency_key),
        )
        return min((each for each in limits if each is not None), default=None)

    async def deliver(self, batch: Sequence[Delivery[Address]], attempts: Attempts) -> None:
        await super().deliver(batch, attempts)
        while self._accepted_again:
            with suppress(DatabaseFailure):  # The mail then goes when it is next due.
                await deliveries.lift_hold(self._database, self._accepted_again.pop())

    async def compose(
        self, delivery: Delivery[Address], account: Account[Letter]
    ) -> Letter | Outcome:
        try:
            if self._signing_key is None and self.composer.offers_unsubscribe(delivery):
                self._signing_key = await installation.signing_key(self._database)
            size = delivery.content.size
            letter = await compute(self.composer.compose, delivery, self._signing_key, size=size)
        except DatabaseFailure:
            return NO_DATABASE
        except UnusableAddress:
            return Outcome(Verdict.DROP, "invalid_address")
        except UnusableSender:
            return BAD_SENDER
        if isinstance(account.provider, Smtp):
            letter = self._marked_for_reports(letter, account.workspace)
        if account.workspace:  # Its usual sender is the workspace's.
            usual = (account.provider.context.sender or "").lower()
            letter = evolve(letter, has_own_sender=letter.sender.address.lower() != usual)
        waits = bool(letter.copies) and delivery.attempts <= self._waits_for_copies
        return evolve(letter, waits_for_copies=True) if waits else letter

    async def track(self, account: Account[Letter], event: TrackingEvent, call: HookCall) -> None:
        if isinstance(event, InboundEmail):
            await self.replies.receive(call.database, event, account.workspace)
        else:
            await super().track(account, event, call)

    def _marked_for_reports(self, letter: Letter, workspace: str | None) -> Letter:
        """An account that only takes reports is that of the service whose SMTP server this is."""
        marks: dict[str, str] = {}
        for account in self.accounts.only_for_reports(workspace):
            if isinstance(account.provider, EmailProvider):
                marks |= account.provider.smtp_headers(letter.reference)
        return evolve(letter, headers={**marks, **letter.headers}) if marks else letter

    def conclude(self, delivery: Delivery[Address], outcome: Outcome) -> Outcome:
        """Mail whose own sender is refused is paused and probed, as a whole account would be."""
        key, senders = delivery.concurrency_key, self._refused_senders
        name = f"email of {delivery.workspace or 'no workspace'}"
        if outcome.verdict is Verdict.SENT and key in senders.paused:
            senders.observe(key, outcome, name)
            self._accepted_again.add(key)
        if outcome.reason != SENDER_REFUSED:
            return outcome
        if key == delivery.platform:  # It was queued before it had a sender, among other mail.
            return evolve(outcome, retry_after=LONGEST_PROBE_GAP)
        senders.observe(key, evolve(outcome, reason=f"{outcome.reason}: {outcome.reply}"), name)
        return evolve(outcome, retry_after=senders.paused[key].probe_in)

    async def send(self, sends: Sequence[Send[Letter]], send_by: SendBy[Letter]) -> None:
        """An email with files goes by itself, once they have been fetched."""
        async with trio.open_nursery() as nursery:
            for send in sends:
                if send.message.has_files:
                    nursery.start_soon(self._send_with_files, send, send_by)
            await send_by([send for send in sends if not send.message.has_files])

    async def _send_with_files(self, send: Send[Letter], send_by: SendBy[Letter]) -> None:
        delivery, attempts, files = send.delivery, send.attempts, send.message.attachments
        # A workspace's own account has slots of its own, and must not hang in these.
        is_shared = not self.accounts.is_a_tenants(delivery.concurrency_key)
        if is_shared and self._file_slots.is_full:  # Several claims were made before any had begun.
            attempts.report(delivery, NOT_SENT)
            return
        slot = self._file_slots.take(delivery.concurrency_key) if is_shared else nullcontext()
        with slot, attempts.isolated(delivery):
            gathered = await self._fetcher.gather(files)
            if isinstance(gathered, Outcome):
                if not delivery.target.is_repeat(delivery.unconfirmed_attempts):
                    attempts.report(delivery, await self._split_if_too_large(send, gathered))
                    return
                gathered = list(files)  # Its frozen call names the files that it had.
            ends: list[tuple[Send[Letter], Outcome]] = []
            letter = evolve(send.message, attachments=gathered)
            await send_by([evolve(send, message=letter, on_end=lambda *end: ends.append(end))])
            for ended, outcome in ends:
                send.on_end(ended, await self._split_if_too_large(send, outcome))

    async def _split_if_too_large(self, send: Send[Letter], outcome: Outcome) -> Outcome:
        """Only now is it known how large the files of a batch are, and what the server takes."""
        events = older_half(send.message.attachments)
        if outcome.reason != TOO_LARGE.reason or not events or send.delivery.target.batch_key:
            return outcome
        try:
            return await self._database.transact(split, send.delivery, [events])
        except DatabaseFailure:
            return NO_DATABASE
