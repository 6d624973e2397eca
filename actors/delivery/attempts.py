"""The attempts at one claimed batch, from their first check to their outcomes."""

import random
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any, Protocol

import trio

from actors.runtime.faults import INTERNAL_ERROR, log_fault
from storage.records import Delivery, Outcome, Verdict
from supervision.yielding import LongWork, doing

Batch = Sequence[Delivery[Any]]
# A delivery that has been looked at again, and what stops it, if anything does.
Checked = tuple[Delivery[Any], Outcome | None]

# Seconds for which a check holds. A send that has waited no longer costs no second one.
CHECK_HOLDS_FOR = 0.25
# The seconds that a send waits after a fault of ours, which grow with its age.
SHORTEST_FAULT_WAIT, LONGEST_FAULT_WAIT = 1.0, 60.0

INTERRUPTED = Outcome(Verdict.RETRY, "interrupted", "the outcome is unknown")
# It returns to its queue, and is made afresh at its next claim.
NOT_SENT = Outcome(Verdict.DEFERRED)
# Likewise, but it is due at once, since its dispatcher allows no claim until there is room.
NO_ROOM = Outcome(Verdict.DEFERRED)
NO_DATABASE = Outcome(Verdict.DEFERRED, "database_unavailable", retry_after=1)
CLAIM_LOST = Outcome(Verdict.DEFERRED, "claim_lost")


class Check(Protocol):
    async def __call__(self, batch: Batch, *, has_waited: bool) -> Sequence[Checked]: ...


class Attempts:
    """What a dispatcher is given with a batch. For each delivery, it must:

    1. build and send it inside `isolated`, so that an exception stops no other;
    2. ask `last_check` after its last wait;
    3. call `leaving` as the request starts;
    4. `report` the outcome, as soon as there is one.
    """

    def __init__(
        self,
        batch: Batch,
        check: Check,
        on_end: Callable[[Delivery[Any], Outcome], None],
        work: LongWork | None = None,
    ) -> None:
        self._work = work
        self._check = check
        self._on_end = on_end
        self._unreported = {delivery.id: delivery for delivery in batch}  # As they were claimed.
        self._passed: dict[int, Delivery[Any]] = {}  # As the dispatcher was given them.
        self._obstacles: dict[int, Outcome] = {}
        self._cleared: set[int] = set()  # Past their last wait.
        self._left: set[int] = set()
        self._at_end: dict[int, list[Callable[[], None]]] = {}
        self._checking = trio.Lock()
        self._began_at = trio.current_time()
        self._checked_at: dict[int, float] = {}  # Of those that were checked again.

    async def make(self, deliver: Callable[[Batch, "Attempts"], Awaitable[None]]) -> None:
        """However this ends, each delivery has been reported exactly once."""
        try:
            with doing(self._work):
                await self._isolating(list(self._unreported.values()), self._check_first)
                self._began_at = trio.current_time()
                if passed := list(self._passed.values()):
                    await self._isolating(passed, lambda some: deliver(some, self))
        finally:
            for delivery in list(self._unreported.values()):
                self.interrupt(delivery)

    def interrupt(self, delivery: Delivery[Any]) -> None:
        """Ends it without waiting for its outcome."""
        self.report(delivery, INTERRUPTED if delivery.id in self._left else NOT_SENT)

    def report(self, delivery: Delivery[Any], outcome: Outcome) -> None:
        if self._unreported.pop(delivery.id, None):
            for callback in self._at_end.pop(delivery.id, ()):
                callback()
            self._on_end(delivery, outcome)

    def at_end(self, delivery: Delivery[Any], callback: Callable[[], None]) -> None:
        """For one that has not ended yet."""
        self._at_end.setdefault(delivery.id, []).append(callback)

    def has_ended(self, delivery: Delivery[Any]) -> bool:
        return delivery.id not in self._unreported

    async def last_check(self, *deliveries: Delivery[Any], ahead: float = 0) -> Outcome | None:
        """What has come to stop them while they waited, if anything has.

        A check that would be too old in `ahead` seconds is made again now.
        """
        ids = {delivery.id for delivery in deliveries}
        self._left -= ids  # An earlier request may have been refused.
        self._cleared -= ids
        if self._is_check_old(ids, ahead):
            async with self._checking:
                if self._is_check_old(ids, ahead):  # One check serves all that still wait.
                    waiting = [d for d in self._unreported.values() if d.id not in self._cleared]
                    with doing(self._work):  # Another batch's task may be the one that asks.
                        await self._isolating(waiting, self._check_again)
        if not ids <= self._unreported.keys():
            return NOT_SENT
        self._cleared |= ids
        return next((self._obstacles[each] for each in ids if each in self._obstacles), None)

    async def passing(self, batch: Batch, ahead: float = 0) -> Batch:
        """The last check for sends that go separately. It reports those that it stops."""
        if await self.last_check(*batch, ahead=ahead) is None:
            return batch
        for delivery in batch:
            if obstacle := self._obstacles.get(delivery.id):
                self.report(delivery, obstacle)
        return [delivery for delivery in batch if delivery.id in self._unreported]

    def leaving(self, *deliveries: Delivery[Any]) -> None:
        """From here on, only the provider can say that they have not arrived."""
        for delivery in deliveries:
            self._left.add(delivery.id)

    @contextmanager
    def isolated(self, *deliveries: Delivery[Any]) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            for delivery in deliveries:
                self.report(delivery, self.fault(delivery, error))

    def fault(self, delivery: Delivery[Any], error: Exception) -> Outcome:
        """A send that has not left spends no attempt, and so lasts until a daemon can send it."""
        fault = log_fault(error, medium=delivery.platform, event_id=delivery.event_id)
        if delivery.id in self._left:
            return Outcome(Verdict.RETRY, INTERNAL_ERROR, fault, may_have_arrived=True)
        now = datetime.now(UTC)
        age = (now - (delivery.enqueued_at or now)).total_seconds()
        wait = min(max(age / 4, SHORTEST_FAULT_WAIT), LONGEST_FAULT_WAIT)
        return Outcome(Verdict.DEFERRED, INTERNAL_ERROR, fault, wait * random.uniform(0.75, 1))

    def _is_check_old(self, ids: set[int], ahead: float) -> bool:
        oldest = min(self._checked_at.get(each, self._began_at) for each in ids)
        return trio.current_time() + ahead - oldest > CHECK_HOLDS_FOR

    async def _check_first(self, batch: Batch) -> None:
        for delivery, obstacle in await self._check(batch, has_waited=False):
            if obstacle is None:
                self._passed[delivery.id] = delivery
            else:
                self.report(delivery, obstacle)

    async def _check_again(self, batch: Batch) -> None:
        for delivery, obstacle in await self._check(batch, has_waited=True):
            self._checked_at[delivery.id] = trio.current_time()
            if obstacle or _message(delivery) != _message(self._passed[delivery.id]):
                self._obstacles.setdefault(delivery.id, obstacle or NOT_SENT)

    async def _isolating(self, batch: Batch, step: Callable[[Batch], Awaitable[None]]) -> None:
        """If the step raises, each that has not left takes it alone, to find the one at fault."""
        try:
            await step(batch)
        except Exception as error:
            for delivery in [each for each in batch if each.id in self._unreported]:
                if len(batch) == 1 or delivery.id in self._left:
                    self.report(delivery, self.fault(delivery, error))
                else:
                    await self._isolating([delivery], step)


def _message(delivery: Delivery[Any]) -> object:
    """What it says, from whom and to whom."""
    return delivery.content, delivery.sections, delivery.email_from, delivery.target
