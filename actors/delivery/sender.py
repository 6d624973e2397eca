"""Hands claimed batches to a dispatcher, each in a task of its own."""

from typing import Any

import trio
from attrs import frozen

from actors.delivery.attempts import Attempts, Batch, Check
from actors.delivery.dispatcher import Dispatcher
from actors.delivery.recorder import Attempt
from storage.records import Delivery, Outcome, Priority
from supervision.mailbox import Mailbox
from supervision.yielding import LongWork, Yielding

# So few urgent sends are made in one go.
SMALL_BATCH = 8


@frozen
class Sender:
    dispatcher: Dispatcher[Any]
    check: Check
    batches: Mailbox[Batch]
    ended: Mailbox[Attempt]
    yielding: Yielding

    async def run(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        async with self.dispatcher.connect(), trio.open_nursery() as nursery:
            task_status.started()
            with self.batches.receiver() as batches:
                async for batch in batches:
                    attempts = Attempts(batch, self.check, self._end, self._work(batch))
                    nursery.start_soon(attempts.make, self.dispatcher.deliver)

    def _work(self, batch: Batch) -> LongWork | None:
        priority = batch[0].priority
        is_small = priority <= Priority.DIRECT and len(batch) <= SMALL_BATCH
        return None if is_small else LongWork(self.yielding, priority is Priority.BULK)

    def _end(self, delivery: Delivery[Any], outcome: Outcome) -> None:
        self.ended.put((delivery, outcome))
