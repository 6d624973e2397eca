"""Writes down how attempts ended, many to a statement. Retries live in the database."""

import random
from collections.abc import Sequence
from functools import partial
from typing import Any

import trio

from actors.delivery import metrics
from actors.delivery.attempts import INTERRUPTED, NO_ROOM
from actors.delivery.limits import PipelineLimits
from actors.delivery.provider import RATE_LIMITED
from actors.rules.policy.gate import Reason
from actors.runtime.claims import Ledger
from actors.runtime.faults import INTERNAL_ERROR
from storage.connection.database import Database
from storage.delivery import deliveries, feedback
from storage.delivery.deliveries import Ending
from storage.delivery.hourly_limits import HOURLY_LIMIT
from storage.records import Address, Delivery, Device, Outcome, Verdict, Webhook
from storage.sql import storable
from supervision.mailbox import Mailbox

Attempt = tuple[Delivery[Any], Outcome]

# Keeps work that costs no attempt from being claimed again in a tight loop.
SHORTEST_DEFERRAL = 0.25
LONGEST_GATHERING = 0.05
# The column `wait_reason`, by the outcome's reason. Any other reason makes the send a `retry`.
WAIT_REASONS: dict[str | None, str] = {
    **dict.fromkeys((Reason.QUIET_HOURS, Reason.PAUSED), "user_hold"),
    **dict.fromkeys(("paced", "being_rewritten"), "deferred"),
    **{reason: reason for reason in ("being_checked", RATE_LIMITED)},
    **{reason: reason for reason in (HOURLY_LIMIT, deliveries.SENDER_REFUSED, INTERNAL_ERROR)},
}
# A send that is put off for one of these is due, and begins to go stale, at the end of the wait.
LONG_WAITS = ("user_hold", HOURLY_LIMIT)
JITTER = 0.25


class Recorder:
    def __init__(
        self, database: Database, ledger: Ledger, ended: Mailbox[Attempt], limits: PipelineLimits
    ) -> None:
        self._database = database
        self._ledger = ledger
        self._ended = ended
        self._limits = limits
        self._unrecorded: list[Attempt] = []  # Outlives a crash of `run`.

    async def run(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        task_status.started()
        batch_size = self._database.batch_size(
            trio.lowlevel.current_task().name, self._limits.concurrency
        )
        with self._ended.receiver() as ended:
            while True:
                if not self._unrecorded:
                    self._unrecorded.append(await ended.receive())
                await self._gather(ended)
                too_slow = await batch_size.work_through(list(self._unrecorded), self._record)
                if too_slow:  # They stay, since a send whose outcome is dropped is made again.
                    await trio.sleep(SHORTEST_DEFERRAL)

    async def _record(self, attempts: Sequence[Attempt]) -> None:
        endings = [ending(*attempt, self._limits) for attempt in attempts]
        for (delivery, _), each in zip(attempts, endings, strict=True):
            if each.dead_because and isinstance(delivery.target, Address):
                add = partial(feedback.add_suppression, self._database)
                await self._database.retrying(add, each.dead_because, delivery.id)
        await self._database.retrying(deliveries.record, self._database, endings)
        tokens = {delivery.claim for delivery, _ in attempts}
        self._unrecorded = [each for each in self._unrecorded if each[0].claim not in tokens]
        self._ledger.settle(tokens)
        metrics.count_attempts(attempts)

    async def _gather(self, ended: trio.MemoryReceiveChannel[Attempt]) -> None:
        """Waits a moment for more, if many are in flight. Slots that are freed a few at a time
        are claimed a few at a time, and a query costs as much as several sends.
        """
        enough = min(self._limits.batch_size, len(self._ledger.claims) / 2)
        with trio.move_on_after(LONGEST_GATHERING):
            while len(self._unrecorded) < enough:
                self._unrecorded.append(await ended.receive())
                self._unrecorded += self._ended.take_waiting()
        self._unrecorded += self._ended.take_waiting()


def ending(delivery: Delivery[Any], outcome: Outcome, limits: PipelineLimits) -> Ending:
    verdict, wait = outcome.verdict, 0.0
    match verdict:
        case Verdict.SENT | Verdict.CANCELLED:
            status = verdict.value
        case Verdict.DEFERRED if outcome is NO_ROOM:
            status = "pending"
        case Verdict.PAUSED | Verdict.DEFERRED:
            status, wait = "pending", max(outcome.retry_after, SHORTEST_DEFERRAL)
        case Verdict.RETRY if delivery.attempts < limits.max_attempts:
            status = "pending"
            wait = retry_delay(
                delivery.attempts,
                base=limits.retry_base,
                cap=limits.retry_cap,
                at_least=outcome.retry_after,
                seed=outcome.retry_group,
            )
        case _:
            status = "failed"

    was_tried = verdict not in (Verdict.DEFERRED, Verdict.CANCELLED)
    # A row for every accepted send to a device would double a broadcast's cost, and add nothing.
    is_logged = verdict is not Verdict.SENT or not isinstance(delivery.target, Device)
    is_gone = verdict is Verdict.GONE
    error = None if verdict is Verdict.SENT else outcome.error or ""
    is_put_off = status == "pending" and error
    wait_reason = WAIT_REASONS.get(outcome.reason, "retry") if is_put_off else None
    unconfirmed = delivery.unconfirmed_attempts + outcome.may_have_arrived
    if unconfirmed and status == "failed":
        error = f"{error} (it may have arrived)"
    return Ending(
        id=delivery.id,
        claim=delivery.claim,
        status=status,
        spends_attempt=was_tried and verdict is not Verdict.PAUSED,
        wait=wait,
        error=storable(error or None),
        provider_id=storable(outcome.provider_id),
        logged_as=verdict.value if was_tried and is_logged else None,
        dead_because=storable(outcome.reason or "gone") if is_gone else None,
        revision=_revision(delivery.target) if is_gone or outcome.receipt_in else None,
        unconfirmed_attempts=None if outcome is INTERRUPTED else unconfirmed,
        receipt_in=outcome.receipt_in,
        stale_after=limits.stale_after if wait_reason in LONG_WAITS else None,
        wait_reason=wait_reason,
    )


def _revision(target: object) -> int | None:
    if isinstance(target, Device):
        return target.registration
    return target.revision if isinstance(target, Webhook) else None


def retry_delay(
    attempts: int, *, base: float, cap: float, at_least: float = 0, seed: str | None = None
) -> float:
    """Doubles from `base` up to `cap`. Jitter only lengthens it, except at the cap."""
    doubled = base * 2.0 ** min(attempts - 1, 100)
    chance = random.Random(f"{seed} {attempts}").random() if seed else random.random()
    spread = 1 + JITTER * chance
    delay = doubled * spread if doubled * spread <= cap else max(min(base, cap), cap / spread)
    return max(delay, at_least)
