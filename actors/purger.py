"""The purger: finishes the erasures that the application began."""

from collections.abc import Callable
from functools import partial

import trio

from actors.runtime.messages import Due
from actors.runtime.periodic import Periodic
from storage.connection.database import Database, QueryTooSlow
from storage.erasure.purging import Chore, Erasure
from supervision.drain import Drain
from supervision.mailbox import Mailbox

BATCH_SIZE = 200


class Purger:
    """Gives each chore a task while it has work, so that a slow one holds up no other."""

    def __init__(
        self,
        database: Database,
        interval: float,
        drain: Drain,
        sensitive_kinds: Callable[[], list[str]] = list,
    ) -> None:
        self.hints = Mailbox[Due](1)
        self._database = database
        self._interval = interval
        self._drain = drain
        self._erasure = Erasure(database, sensitive_kinds)
        self.chores = self._erasure.chores

    async def run(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        async with trio.open_nursery() as nursery:
            wakers = {chore: trio.Semaphore(0, max_value=1) for chore in self.chores}
            for chore, waker in wakers.items():
                nursery.start_soon(self._attend, chore, waker)
            wake = partial(self._wake_wanted, wakers)
            await Periodic(wake, self._interval, self._database, self._drain, self.hints).run(
                task_status
            )

    async def _wake_wanted(self, wakers: dict[Chore, trio.Semaphore]) -> bool:
        try:
            wanted = await self._erasure.wanted(self.chores)
        except QueryTooSlow:
            wanted = self.chores  # Each finds out for itself, and only the slow one fails.
        for chore in wanted:
            if not wakers[chore].value:
                wakers[chore].release()
        return False

    async def _attend(self, chore: Chore, waker: trio.Semaphore) -> None:
        while True:
            await waker.acquire()
            if await self.go_round(chore):
                self.hints.offer(Due())

    async def go_round(self, chore: Chore) -> bool:
        """Does all that waits, once, and returns whether that may have made more work.

        What is too slow even alone is left for the next round.
        """
        stride = self._database.stride(f"purger: {chore.name}", BATCH_SIZE)
        after, made_more = None, False
        while not self._drain.is_requested:
            size, ids = stride.size, []
            try:
                with stride:
                    ids = await self._erasure.next_ids(chore, after, size)
                    made_more |= bool(ids) and await chore.finish(ids)
            except QueryTooSlow:
                if size > 1:
                    continue
            if len(ids) < size:
                break
            after = ids[-1]
        return made_more
