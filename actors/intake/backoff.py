"""Polls in place of wake-ups while they come so fast that they would slow the application."""

import math
from collections import deque
from collections.abc import Callable
from contextlib import suppress

import trio

from storage.connection import wakeups
from storage.connection.database import Database, DatabaseFailure
from supervision.mailbox import Mailbox

# So many wake-ups in so many seconds are a burst. The rate is low, since commits that take turns
# at a distant standby cannot reach a high one.
BURST, BURST_WITHIN = 10, 0.2
QUICK_POLL = 0.01
# A transaction that sent no wake-up may commit long after the backoff. So polling slows by degrees,
# and finds it within this share of the time that it has stayed open since.
SLOWING = 0.1


class NotifyBackoff:
    """Of one topic. Any daemon may begin one, and each polls for itself, by calling `look`."""

    def __init__(
        self, topic: str, look: Callable[[], None], database: Database, poll_interval: float
    ) -> None:
        self._topic = topic
        self._look = look
        self._database = database
        self._poll_interval = poll_interval
        self._woken_at = deque[float](maxlen=BURST)
        self._ends_at = -math.inf
        self._bursts = Mailbox[None](1)
        self._begun = Mailbox[None](1)

    def note_wakeup(self) -> None:
        self._woken_at.append(now := trio.current_time())
        if len(self._woken_at) == BURST and now - self._woken_at[0] < BURST_WITHIN:
            self._woken_at.clear()
            self._bursts.offer(None)

    def note_backoff(self, seconds_left: float) -> None:
        self._ends_at = trio.current_time() + seconds_left
        self._begun.offer(None)

    async def back_off_from_bursts(self) -> None:
        with self._bursts.receiver() as bursts:
            async for _ in bursts:
                with suppress(DatabaseFailure):  # Then wake-ups go on.
                    await wakeups.back_off(self._database, self._topic)

    async def poll(self) -> None:
        with self._begun.receiver() as begun:
            while True:
                gap = max(QUICK_POLL, SLOWING * (trio.current_time() - self._ends_at))
                with trio.move_on_after(gap if gap < self._poll_interval else math.inf):
                    await begun.receive()
                self._look()
