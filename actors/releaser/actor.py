"""The releaser: queues the batches that are due, and keeps the others up to date."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from functools import partial
from itertools import compress

from actors.batches.checking import check
from actors.batches.joining import join
from actors.batches.rows import leave_rows
from actors.media.configured import Media
from actors.releaser.decisions import Decisions
from actors.runtime.faults import INTERNAL_ERROR, log_fault
from actors.runtime.maintenance import Job, Maintenance, Step
from actors.runtime.messages import Due
from actors.runtime.peers import Peers
from storage.api import inbox
from storage.batches import joining, releasing, rows
from storage.batches.releasing import DueBatch
from storage.batches.rows import Place
from storage.connection.database import (
    Connection,
    Database,
    DatabaseFailure,
    QueryTooSlow,
)
from storage.records import DeliveryQueue, Priority
from supervision.drain import Drain
from supervision.mailbox import Mailbox
from supervision.yielding import LongWork, Yielding, doing, give_way

# An event for one of these batches waits for the step, so it is kept to tens of milliseconds
# of work.
BATCHES_PER_STEP = 200
ROWS_PER_STEP = 500
# Seconds that a batch steps aside for, if even by itself it is too slow or meets a fault.
STEP_ASIDE_FOR = 60


class Releaser(Maintenance):
    """Long runs go on from a cursor: beside an old snapshot, an index keeps its dead entries."""

    def __init__(
        self,
        database: Database,
        interval: float,
        drain: Drain,
        peers: Peers,
        media: Media,
        claimers: Mapping[str, Mailbox[Due]],  # By platform.
        yielding: Yielding,
    ) -> None:
        self.peers = peers
        self.media = media
        self.claimers = claimers
        self._yielding = yielding
        self._leaving: Place | None = None
        self._releasing: dict[int, DueBatch] = {}  # By priority.
        rewrite = partial(_past_faults, self.rewrite, self._rewrite_plainly)
        # In the order of the answers in `wanted`.
        jobs = [
            self._job("rewriting batches", rewrite),
            self._job("reviewing batches", partial(releasing.review, database)),
            self._job("tidying batches", partial(rows.tidy, database)),
            self._job("ending snoozes", partial(inbox.end_snoozes, database)),
            *(
                self._job("releasing batches", partial(self._release_some, each), BATCHES_PER_STEP)
                for each in Priority
            ),
        ]
        super().__init__(jobs, interval, database, drain)

    async def wanted(self) -> Iterable[Job]:
        async with self.turns:  # Between steps, when the cursors say which runs are under way.
            idle = [priority for priority in Priority if priority not in self._releasing]
            leavers, *others, due = await releasing.work(self.database, not self._leaving, idle)
        releases = [priority in due or priority not in idle for priority in Priority]
        return compress(self.jobs, [leavers or self._leaving, *others, *releases])

    def _job(self, name: str, step: Step, batch_size: int = ROWS_PER_STEP) -> Job:
        """One job can make work for another, so `wanted` is asked again after each step."""

        async def step_once(size: int) -> None:
            try:
                if await step(size):
                    self.hints.offer(Due())
            except DatabaseFailure:
                raise
            except Exception as error:  # It is tried again at the next poll.
                log_fault(error, step=name)

        return Job(name, step_once, batch_size)

    async def rewrite(self, limit: int, *, is_plain: bool = False) -> bool:
        """Takes some events that are gone out of their batches."""
        after = self._leaving or Place()
        catalog = self.peers.catalog.value
        self._leaving = await self.database.transact(leave_rows, catalog, limit, after, is_plain)
        return self._leaving is not None

    async def _rewrite_plainly(self, _fault: str) -> None:
        """A row must not quote what has been withdrawn until Tocsin is mended."""
        await self.rewrite(1, is_plain=True)

    async def _release_some(self, priority: int, limit: int) -> bool:
        put_off = partial(releasing.put_off_first, self.database, priority, STEP_ASIDE_FOR)
        try:
            release = partial(self._release, priority)
            return await _past_faults(
                release, lambda why: put_off(f"{INTERNAL_ERROR}: {why}"), limit
            )
        except QueryTooSlow:
            if limit == 1:
                await put_off()
            raise

    async def _release(self, priority: int, limit: int) -> bool:
        after = self._releasing.pop(priority, DueBatch())
        with joining.racing(), doing(LongWork(self._yielding, priority == Priority.BULK)):
            await give_way()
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
            await give_way()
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
