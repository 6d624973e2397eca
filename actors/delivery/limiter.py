"""Limits on the rate and the concurrency of calls. The most urgent caller goes first."""

import itertools
import math
from bisect import insort
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import trio
from attrs import define, field

from storage.records import Priority

# Calls spaced exactly would put one too many in a window whenever the network bunches two.
PACING_MARGIN = 1.05
# Resend's windows last a second. A longer wait is served in the database, not holding a claim.
LONGEST_HOLD = 10.0
# For a server that says to slow down, and not by how much: a rest, the pace to try first, and
# the seconds in which that pace doubles again.
REST = 1.0
FIRST_SLOW_GAP = 0.05
RECOVERY = 30.0
# How long a server's limit on connections is believed. Others may have been using them.
SHRUNK_FOR = 300.0


class RateLimiter:
    """Spaces calls evenly at `rate` a second, or at the provider's own limit if that is lower.

    With a `burst`, that many may go together, but no more in any `burst / rate` seconds.
    """

    def __init__(self, rate: float = math.inf, burst: int = 1) -> None:
        self._configured_rate = self._rate = rate
        self._calls = deque([-math.inf] * burst, maxlen=burst)
        self._held_until = self._slowed_at = -math.inf
        self._slow_gap = 0.0
        self._queue = _Queue()

    @property
    def delay(self) -> float:
        """Seconds until the next call may go."""
        return max(0.0, self._next_call() - trio.current_time())

    async def acquire(self, priority: Priority, cost: int = 1) -> None:
        await self._queue.wait(priority, self._next_call)
        self.count(cost)

    def count(self, cost: int = 1) -> None:
        """Counts a call now. One that costs as much as several puts the next off for longer."""
        self._calls.append(trio.current_time() + (cost - 1) / self._rate)

    def limit(self, rate: float) -> None:
        self._rate = min(self._configured_rate, max(rate, 1 / LONGEST_HOLD))

    def hold(self, seconds: float, at_most: float = LONGEST_HOLD) -> None:
        self._held_until = max(self._held_until, trio.current_time() + min(seconds, at_most))

    def slow_down(self) -> None:
        """Halves the pace, once for all the calls that were under way together."""
        now = trio.current_time()
        if now >= self._slowed_at + REST:
            self._slow_gap = min(max(2 * self._gap(), FIRST_SLOW_GAP), LONGEST_HOLD)
            self._slowed_at = now
            self.hold(REST)

    def _gap(self) -> float:
        since_slowed = self._calls[-1] - self._slowed_at if self._calls[-1] > self._slowed_at else 0
        return max(PACING_MARGIN / self._rate, self._slow_gap * math.exp2(-since_slowed / RECOVERY))

    def _next_call(self) -> float:
        return max(self._calls[0] + len(self._calls) * self._gap(), self._held_until)


class ConcurrencyLimiter:
    """Limits work in progress to `size`. Of two or more slots, one is kept for critical sends."""

    def __init__(self, size: int) -> None:
        self._full_size = size
        self._shrunk_size = size
        self._shrunk_until = -math.inf
        self._taken: list[Priority] = []
        self._queue = _Queue()

    @asynccontextmanager
    async def take(self, priority: Priority) -> AsyncIterator[None]:
        await self._queue.wait(priority, lambda: -math.inf if self._free(priority) else math.inf)
        self._taken.append(priority)
        try:
            yield
        finally:
            self._taken.remove(priority)
            self._queue.nudge()

    @property
    def size(self) -> int:
        is_shrunk = trio.current_time() < self._shrunk_until
        return self._shrunk_size if is_shrunk else self._full_size

    def shrink(self) -> None:
        """For a while, allows one fewer than are taken."""
        self._shrunk_size = max(1, min(self.size, len(self._taken) - 1))
        self._shrunk_until = trio.current_time() + SHRUNK_FOR

    def _free(self, priority: Priority) -> bool:
        keep_one = self.size > 1 and Priority.CRITICAL not in (priority, *self._taken)
        return len(self._taken) < self.size - keep_one


@define(order=True)
class _Place:
    priority: Priority
    arrival: int
    nap: trio.CancelScope = field(factory=trio.CancelScope, eq=False, order=False)


class _Queue:
    def __init__(self) -> None:
        self._places: list[_Place] = []
        self._arrivals = itertools.count()

    async def wait(self, priority: Priority, opens_at: Callable[[], float]) -> None:
        """Returns once the caller is first in the queue and the time from `opens_at` has come."""
        await trio.lowlevel.checkpoint_if_cancelled()
        place = _Place(priority, next(self._arrivals))
        insort(self._places, place)
        try:
            while True:
                deadline = opens_at() if self._places[0] is place else math.inf
                if deadline <= trio.current_time():
                    return
                with trio.CancelScope(deadline=deadline) as place.nap:
                    await trio.sleep_forever()
        finally:
            self._places.remove(place)
            self.nudge()

    def nudge(self) -> None:
        """Has the first in the queue look again."""
        if self._places:
            self._places[0].nap.cancel()
