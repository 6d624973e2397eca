"""The loop of an actor that does one chore, on a timer and when it is given a hint."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

import trio
from attrs import field, frozen

from actors.runtime.messages import Due
from storage.connection.database import Database, QueryTooSlow
from supervision.drain import Drain
from supervision.mailbox import Mailbox


def next_tick(interval: float) -> float:
    """The same moment for every actor, since waking up costs an idle daemon more than polling."""
    return (trio.current_time() // interval + 1) * interval


@frozen
class Periodic:
    """`chore` does one small batch, is safe to repeat, and returns whether there may be more.

    It sizes the batch with a `Stride`. If it is too slow all the same, it waits for its next turn.
    """

    chore: Callable[[], Awaitable[bool]]
    interval: float
    database: Database
    drain: Drain
    hints: Mailbox[Due] = field(factory=lambda: Mailbox(1))

    async def run(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        task_status.started()
        with self.hints.receiver() as hints:
            while True:
                if self.drain.is_requested or not await self._do_chore():
                    with trio.move_on_at(next_tick(self.interval)):
                        await hints.receive()

    async def _do_chore(self) -> bool:
        actor = trio.lowlevel.current_task().name
        with suppress(QueryTooSlow), self.database.stride(actor):
            return await self.database.retrying(self.chore)
        return False
