"""Turns PostgreSQL's notifications into hints. Everything works without them, only later."""

from datetime import datetime
from functools import partial

import trio
from attrs import frozen

from actors.intake.backoff import NotifyBackoff
from actors.runtime.messages import Due
from storage.connection.database import Database
from storage.connection.wakeups import TOPICS, listen
from storage.records import PARTITIONS, EventQueue
from supervision.mailbox import Mailbox


@frozen(kw_only=True)
class Listener:
    database: Database
    poll_interval: float
    first_size_class: str
    intake: Mailbox[Due]
    labeller: Mailbox[Due]
    purger: Mailbox[Due]
    streams: Mailbox[Due]

    async def run(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        backoffs = {
            topic: NotifyBackoff(
                topic, partial(self._pass_on, topic), self.database, self.poll_interval
            )
            for topic in TOPICS
        }

        def on_wake(topic: str, since: datetime | None) -> None:
            self._pass_on(topic, since)
            if of_topic := backoffs.get(topic.partition(":")[0]):
                of_topic.note_wakeup()

        def on_backoff(topic: str, seconds_left: float) -> None:
            if of_topic := backoffs.get(topic):
                of_topic.note_backoff(seconds_left)

        async with trio.open_nursery() as nursery:
            for each in backoffs.values():
                nursery.start_soon(each.back_off_from_bursts)
                nursery.start_soon(each.poll)
            task_status.started()
            await self.database.retrying(listen, self.database, on_wake, on_backoff)

    def _pass_on(self, topic: str, since: datetime | None = None) -> None:
        topic, _, partition = topic.partition(":")
        if topic == "events" and partition.isdecimal() and int(partition) < PARTITIONS:
            self.intake.offer(Due(EventQueue(self.first_size_class, int(partition)), since))
        elif topic == "events":
            self.intake.offer(Due(is_anywhere=True))
        elif topic == "labels":
            self.labeller.offer(Due())
        elif topic == "tombstones":
            self.purger.offer(Due())
        elif topic == "inbox":
            self.streams.offer(Due())
