"""Keeps one user's requests from crowding out everybody else's."""

import math
from collections import OrderedDict
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

import trio

from actors.api.problems import RETRY_SOON, Problem

BURST_SECONDS = 5
LONGEST_WAIT_FOR_TURN = 30.0


class RateLimit:
    """Allows each user `rate` requests a second, and `BURST_SECONDS` worth of them at once."""

    def __init__(self, rate: float) -> None:
        self._rate = rate
        self._burst = max(1.0, rate * BURST_SECONDS)
        # The requests that each user had left, and when. The longest idle user comes first.
        self._left: OrderedDict[str, tuple[float, float]] = OrderedDict()

    def spend(self, user: str, now: float) -> None:
        """Raises a 429, which costs the user nothing."""
        while self._left and self._allowance(next(iter(self._left)), now) == self._burst:
            self._left.popitem(last=False)
        if (left := self._allowance(user, now)) < 1:
            wait = math.ceil((1 - left) / self._rate)
            detail = f"a user can make at most {self._rate:g} requests a second"
            raise Problem(429, detail, {"Retry-After": str(wait)})
        self._left[user] = left - 1, now
        self._left.move_to_end(user)

    def _allowance(self, user: str, now: float) -> float:
        left, then = self._left.get(user, (self._burst, now))
        return min(self._burst, left + (now - then) * self._rate)


class Turns:
    """Lets the requests for one user at the database one at a time, so they take one connection."""

    def __init__(self) -> None:
        self._locks: WeakValueDictionary[Hashable, trio.Lock] = WeakValueDictionary()

    @asynccontextmanager
    async def of(self, user: Hashable) -> AsyncIterator[None]:
        lock = self._locks.setdefault(user, trio.Lock())
        if lock.locked():
            with trio.move_on_after(LONGEST_WAIT_FOR_TURN) as waiting:
                await lock.acquire()
            if waiting.cancelled_caught:
                raise Problem(503, "this user's earlier requests are still running", RETRY_SOON)
        else:
            lock.acquire_nowait()
        try:
            yield
        finally:
            lock.release()
