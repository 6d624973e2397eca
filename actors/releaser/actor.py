"""The releaser's pass: its chores, and then a step of the batches that are due at each priority."""

from collections.abc import Awaitable, Callable, Mapping
from functools import partial

from attrs import define, field

from actors.batches.checking import check
from actors.batches.joining import join
from actors.batches.rows import leave_rows
from actors.media.configured import Media
from actors.releaser.decisions import Decisions
from actors.runtime.faults import INTERNAL_ERROR, log_fault
from actors.runtime.messages import Due
from actors.runtime.peers import Peers
from storage.api import inbox
from storage.batches import joining, releasing, rows
from storage.batches.releasing import DueBatch
from storage.batches.rows import Place
from storage.connection.database import (
    Connection,
    Database,
    DatabaseBusy,
    DatabaseFailure,
    QueryTooSlow,
)
from storage.records import DeliveryQueue, Priority
from supervision.mailbox import Mailbox

# An event for one of these batches waits for the step, so it is kept to tens of milliseconds.
BATCHES_PER_STEP = 200
ROWS_PER_STEP = 500
# Seconds that a batch steps aside for, if even by itself it is too slow or meets a fault.
STEP_ASIDE_FOR = 60

# Does up to so much work, and says whether there may be more.
Step = Callable[[int], Awaitable[int]]


@define
class Releaser:
    """Long runs go on from a cursor: beside an old snapshot, an index keeps its dead entries."""

    database: Database
    peers: Peers
    media: Media
    claimers: Mapping[str, Mailbox[Due]]  # By platform.
    _leaving: Place | None = field(default=None, init=False)
    _releasing: dict[int, DueBatch] = field(factory=dict, init=False)  # By priority.

    async def release_due(self) -> bool:
        """Does one step of each chore, and of each priority. True if there may be more."""
        database, is_busy = self.database, False
        idle = [priority for priority in Priority if priority not in self._releasing]
        chores = await releasing.chores(database, self._leaving is None, idle)
        rewrite = partial(_past_faults, self.rewrite, self._rewrite_plainly)
        steps: list[tuple[object, str, Step]] = [
            (chores.has_reviews, "reviewing batches", partial(releasing.review, database)),
            (chores.has_leavers or self._leaving, "rewriting batches", rewrite),
            (chores.has_leftovers, "tidying batches", partial(rows.tidy, database)),
            (chores.has_ended_snoozes, "ending snoozes", partial(inbox.end_snoozes, database)),
        ]
        for is_wanted, name, step in steps:
            # One that meets a lock or a fault, or is slow, is tried again at the next poll.
            try:
                if is_wanted and await database.stride(name, ROWS_PER_STEP).take(step):
                    is_busy = True
            except (DatabaseBusy, QueryTooSlow):
                continue
            except DatabaseFailure:
                raise
            except Exception as error:
                log_fault(error, step=name)
        for priority in sorted({*chores.due, *self._releasing}):
            stride = database.stride("releasing batches", BATCHES_PER_STEP)
            release, put_off = partial(self._release, priority), partial(self._put_off, priority)
            try:
                is_busy |= await stride.take(partial(_past_faults, release, put_off))
            except QueryTooSlow:
                await releasing.put_off_first(database, priority, STEP_ASIDE_FOR)
        return is_busy

    async def rewrite(self, limit: int, *, is_plain: bool = False) -> bool:
        """Takes some events that are gone out of their batches."""
        after = self._leaving or Place()
        catalog = self.peers.catalog.value
        self._leaving = await self.database.transact(leave_rows, catalog, limit, after, is_plain)
        return self._leaving is not None

    async def _rewrite_plainly(self, _fault: str) -> None:
        """A row must not quote what has been withdrawn until Tocsin is mended."""
        await self.rewrite(1, is_plain=True)

    async def _put_off(self, priority: int, fault: str) -> None:
        held_by = f"{INTERNAL_ERROR}: {fault}"
        await releasing.put_off_first(self.database, priority, STEP_ASIDE_FOR, held_by)

    async def _release(self, priority: int, limit: int) -> bool:
        after = self._releasing.pop(priority, DueBatch())
        with joining.racing():
            due, queues = await self.database.transact(self._release_locked, priority, limit, after)
        if len(due) == limit:
            self._releasing[priority] = due[-1]
        for queue in queues:
            self.claimers[queue.platform].offer(Due(queue))
        return bool(due) or after.at is not None

    async def _release_locked(
        self, connection: Connection, priority: int, limit: int, after: DueBatch
    ) -> tuple[list[DueBatch], list[DeliveryQueue]]:
        """The batches stay locked, so an event either joins in time or opens the next."""
        peers = self.peers
        due = await releasing.lock_due(connection, priority, limit, after, peers.envelopes_left)
        if not due:
            return [], []
        decisions, ids = Decisions(self.media), [each.id for each in due]
        checked, _ = await check(
            connection, ids, peers.catalog.value, peers, self.media.address_hash
        )
        for each in checked:
            decisions.decide(each)
        queues = await releasing.write(connection, decisions.release, self.media.device_platforms)
        await joining.write(connection, decisions.reopened, [])
        await join(connection, decisions.moving.items())
        return due, queues


async def _past_faults(step: Step, on_fault: Callable[[str], Awaitable[None]], limit: int) -> bool:
    """After an exception it takes the step's work one by one, to find the one at fault."""
    try:
        return bool(await step(limit))
    except DatabaseFailure:
        raise
    except Exception as error:
        if limit == 1:
            await on_fault(log_fault(error))
            return True
    for _ in range(limit):
        if not await _past_faults(step, on_fault, 1):
            return False
    return True
