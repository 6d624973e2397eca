"""Runs maintenance jobs: work that an actor does on a timer, and when it is given a hint."""

import math
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from typing import ClassVar

import trio
from attrs import frozen

from actors.runtime.messages import Due
from storage.connection.database import Database, QueryTooSlow
from supervision.drain import Drain
from supervision.mailbox import Mailbox

# Does one batch of the size given, is safe to repeat, and returns whether there may be more.
Step = Callable[[int], Awaitable[object]]


def next_tick(interval: float) -> float:
    """The same moment for every actor, since waking up costs an idle daemon more than polling."""
    return (trio.current_time() // interval + 1) * interval


@frozen(eq=False)
class Job:
    """When a step runs out of time, its batches shrink and `status` lists the job by `name`."""

    name: str
    step: Step
    batch_size: int = 1000


class Maintenance:
    """An actor that runs each of its jobs until it has no more to do. Their steps take turns."""

    # Whether steps run side by side instead, so that a slow one holds up no other.
    is_concurrent: ClassVar[bool] = False

    def __init__(
        self, jobs: Sequence[Job], interval: float, database: Database, drain: Drain
    ) -> None:
        self.jobs = jobs
        self.database = database
        self.hints = Mailbox[Due](1)
        self.turns = trio.CapacityLimiter(math.inf if self.is_concurrent else 1)
        self._interval = interval
        self._drain = drain

    async def wanted(self) -> Iterable[Job]:
        """The jobs that may have work. A subclass asks in one query, to spare an idle daemon."""
        return self.jobs

    async def run(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        wakers = {job: Mailbox[Due](1) for job in self.jobs}
        async with trio.open_nursery() as nursery:
            for job, waker in wakers.items():
                nursery.start_soon(self._attend, job, waker)
            task_status.started()
            with self.hints.receiver() as hints:
                while True:
                    for job in await self._jobs_to_wake():
                        wakers[job].offer(Due())
                    with trio.move_on_at(next_tick(self._interval)):
                        await hints.receive()

    async def _jobs_to_wake(self) -> Iterable[Job]:
        try:
            return () if self._drain.is_requested else await self.database.retrying(self.wanted)
        except QueryTooSlow:
            return self.jobs  # Each finds out for itself, and only the slow one fails.

    async def _attend(self, job: Job, waker: Mailbox[Due]) -> None:
        batch_size = self.database.batch_size(job.name, job.batch_size)

        async def step() -> object:
            async with self.turns:
                return not self._drain.is_requested and await batch_size.run(job.step)

        async for _ in waker.receiver():
            with suppress(QueryTooSlow):  # Even one item was too slow, so it waits to be woken.
                while await self.database.retrying(step):
                    pass
