"""One account with a provider, and what is kept for it: its pace, its slots and its breaker."""

import math
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, Generic, TypeVar

import trio
from attrs import evolve, frozen

from actors.delivery.attempts import CLAIM_LOST, NO_DATABASE, NOT_SENT, Attempts, Batch
from actors.delivery.breaker import Breaker
from actors.delivery.findings import Finding
from actors.delivery.limiter import ConcurrencyLimiter, RateLimiter
from actors.delivery.provider import CROWDED, SLOWS_DOWN, M, NotReady, Provider
from storage.connection.database import Database, DatabaseFailure
from storage.delivery import unconfirmed
from storage.delivery.deliveries import SENDER_REFUSED
from storage.delivery.unconfirmed import Leaving
from storage.records import Address, Delivery, Outcome, Verdict
from supervision.batcher import Batcher
from supervision.yielding import doing

T = TypeVar("T")

# A shorter one could be a word that a reply has for its own reasons.
SHORTEST_SECRET = 6
COUNTED_AT_ONCE = 256

TURNED_AWAY = Outcome(Verdict.DEFERRED, "provider_paused")
SPENT = Outcome(Verdict.DROP, "outcome_unknown", "it is not sent again")


@frozen
class Send(Generic[M]):
    """A delivery and its message, on their way through one account."""

    delivery: Delivery[Address]
    message: M
    attempts: Attempts
    on_end: Callable[["Send[M]", Outcome], None]

    def end(self, outcome: Outcome) -> None:
        self.on_end(self, outcome)


async def check_each_batch(
    sends: Sequence[Send[M]], check: Callable[[Attempts, Batch], Awaitable[T]]
) -> list[T]:
    """One call may carry the sends of many claimed batches. Their checks are made together, or
    the slow ones would add up, and the first would be stale by the end.
    """
    batches, results = defaultdict(list), []
    for send in sends:
        batches[send.attempts].append(send.delivery)

    async def check_one(attempts: Attempts) -> None:
        results.append(await check(attempts, batches[attempts]))

    async with trio.open_nursery() as nursery:
        for attempts in batches:
            nursery.start_soon(check_one, attempts)
    return results


@contextmanager
def isolated(sends: Sequence[Send[M]]) -> Iterator[None]:
    """Like `Attempts.isolated`, for such a call."""
    try:
        yield
    except Exception as error:
        for send in sends:
            send.attempts.report(send.delivery, send.attempts.fault(send.delivery, error))


class BatchProvider(Provider[M]):
    """Sends many messages in a call, under a key that makes it safe to repeat the call."""

    async def send_batch(self, sends: Sequence[Send[M]], account: "Account[M]") -> None:
        """Ends each send. Before each call, it waits for the account's `rate` and asks for the
        last check. Afterwards, it has the account `observe` the answer.
        """
        raise NotImplementedError


# Counts an attempt as unconfirmed, or else gives the outcome that stops it.
AttemptCounter = Batcher[Leaving, Outcome | None]


def attempt_counter(database: Database) -> AttemptCounter:
    """Attempts that are ready together share one commit."""

    async def count(attempts: Sequence[Leaving]) -> Sequence[Outcome | None]:
        try:
            with doing(None):  # A bulk send may be making this call for an urgent one.
                held = await unconfirmed.count(database, attempts)
        except DatabaseFailure:
            return [NO_DATABASE] * len(attempts)
        return [None if each.claim in held else CLAIM_LOST for each in attempts]

    return Batcher(count, max_weight=COUNTED_AT_ONCE)


class Account(Generic[M]):
    def __init__(
        self, name: str, provider: Provider[M], breaker: Breaker, counter: AttemptCounter
    ) -> None:
        self.name = name
        self.provider = provider
        self.workspace = provider.context.workspace
        self.breaker = breaker
        self.rate = RateLimiter(provider.limits.rate)
        self._slots = ConcurrencyLimiter(provider.limits.concurrency)
        self._counter = counter
        self._is_probing = False
        secrets = (each for each in provider.secrets if len(each) >= SHORTEST_SECRET)
        self._secrets = sorted(secrets, key=len, reverse=True)

    @property
    def is_ready(self) -> bool:
        """Whether it is in good health, or else due for a probe."""
        return self.breaker.probe_in == 0

    async def send(self, sends: Sequence[Send[M]], *, can_fail_over: bool) -> None:
        """While it is paused, it turns away all but a probe. So it does while it is failing, if
        another account can have them, or if one more attempt with no answer would fail them.
        """
        if self.breaker.state == "paused" or (can_fail_over and self.breaker.setbacks):
            await self._send_only_a_probe(sends)
        elif self.breaker.setbacks and (last := list(filter(self._is_last_chance, sends))):
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._send_only_a_probe, last)
                await self._send([x for x in sends if not self._is_last_chance(x)], is_probe=False)
        else:
            await self._send(sends, is_probe=False)

    async def _send_only_a_probe(self, sends: Sequence[Send[M]]) -> None:
        probe = _probe(sends) if self.is_ready and not self._is_probing else []
        for send in sends:
            if not any(send is each for each in probe):
                send.end(TURNED_AWAY)
        if probe:
            self._is_probing = True
            try:
                await self._send(probe, is_probe=True)
            finally:
                self._is_probing = False

    def observe(self, outcome: Outcome) -> None:
        """Takes note of what an answer says of the account."""
        if outcome.reason != SENDER_REFUSED:
            self.breaker.observe(self.redacted(outcome))
        self.take_advice(outcome)
        if outcome.reason in SLOWS_DOWN:
            self.rate.slow_down()
            self.rate.hold(outcome.retry_after)
        if outcome.reason == CROWDED:
            self._slots.shrink()

    async def check(self) -> Finding:
        finding = await self.provider.check()
        return evolve(finding, message=self._redact(finding.message) or "")

    def redacted(self, outcome: Outcome) -> Outcome:
        """Without the account's secrets, which a server may quote."""
        words = outcome.reason, outcome.reply, outcome.provider_id
        if (kept := tuple(map(self._redact, words))) == words:
            return outcome
        return evolve(outcome, reason=kept[0], reply=kept[1], provider_id=kept[2])

    def _redact(self, text: str | None) -> str | None:
        for secret in self._secrets:
            text = text and text.replace(secret, "…")
        return text

    def take_advice(self, outcome: Outcome) -> None:
        if advice := self.provider.advice_on(outcome):
            self.breaker.advise(advice)

    async def _send(self, sends: Sequence[Send[M]], *, is_probe: bool) -> None:
        if isinstance(self.provider, BatchProvider):
            await self.provider.send_batch(sends, self)
            return

        async def send_one(send: Send[M]) -> None:
            with send.attempts.isolated(send.delivery):
                send.end(await self._attempt(send, is_probe))

        async with trio.open_nursery() as nursery:
            for send in sends:
                nursery.start_soon(send_one, send)

    async def _attempt(self, send: Send[M], is_probe: bool) -> Outcome:
        delivery, provider = send.delivery, self.provider
        if self._is_spent(delivery.unconfirmed_attempts):
            return SPENT
        try:
            async with provider.prepare(send.message) as prepared:
                with trio.move_on_after(provider.limits.longest_wait) as waiting:
                    async with self._slots.take(delivery.priority):
                        await self.rate.acquire(delivery.priority, provider.cost(send.message))
                        waiting.deadline = math.inf
                        if obstacle := await send.attempts.last_check(delivery):
                            return obstacle
                        # Repeating a refused login can lock an account.
                        if self.breaker.state == "paused" and not is_probe:
                            return TURNED_AWAY
                        return await self._call(send, prepared)
        except NotReady as error:
            return error.outcome
        return NOT_SENT

    async def _call(self, send: Send[M], prepared: Any) -> Outcome:
        """The attempt is counted as unconfirmed before it leaves, so that a crash cannot hide it.

        The recorder takes that back, unless the outcome says that it `may_have_arrived`.
        """
        delivery = send.delivery
        count = delivery.unconfirmed_attempts + 1
        leaving = Leaving(delivery.id, delivery.claim, count, self.name, self.workspace)
        if obstacle := await self._counter.ask_and_serve(leaving):
            return obstacle
        outcome = await self.provider.send(prepared, partial(send.attempts.leaving, delivery))
        self.observe(outcome)
        if outcome.may_have_arrived and self._is_last_chance(send):
            return evolve(SPENT, reply=outcome.reason, may_have_arrived=True)
        return outcome

    def _is_last_chance(self, send: Send[M]) -> bool:
        return self._is_spent(send.delivery.unconfirmed_attempts + 1)

    def _is_spent(self, unconfirmed_attempts: int) -> bool:
        most = self.provider.limits.unconfirmed_attempts
        return most is not None and unconfirmed_attempts >= most


# The accounts that may send a delivery, in order of preference.
Route = Sequence[Account[M]]


def _probe(sends: Sequence[Send[M]]) -> Sequence[Send[M]]:
    """One call's worth: a frozen batch, which nothing else can send, or else a single message."""
    key = next(filter(None, (each.delivery.target.batch_key for each in sends)), None)
    return [each for each in sends if each.delivery.target.batch_key == key] if key else sends[:1]
