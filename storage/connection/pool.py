"""Shares a limited number of connections among kinds of work. It runs in asyncio."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Callable

from attrs import define, field

from storage.connection.connecting import APPLICATION_NAME, Connection, Hosts, Pooler, pooler_of

# So many stay open, with their prepared statements, and are enough for polling.
KEPT_OPEN = 2
# Seconds after which any other is closed, if only polls have used it.
LONGEST_IDLE = 10.0
# A poll waits for a connection that was lent within so many seconds, and does not open another.
SOON_BACK = 0.2
# Seconds between openings. One costs as much as many queries, so a brief crowd had better queue.
OPENING_GAP = 0.1


@define(eq=False)
class Share:
    """One kind of work, which may hold `most` connections at once.

    Work that `is_quick` may take the pool's last connection. A share that `polls` runs queries
    even when there is nothing to do.
    """

    most: int
    is_quick: bool = False
    polls: bool = False
    held: int = field(default=0, init=False)


@define(eq=False)
class Slot:
    """Room for one connection, which its borrower opens if need be."""

    connection: Connection | None = None
    settings: str | None = None  # The statement that last set up its session.
    planned: set[str] = field(factory=set)  # The work that its session has run.
    lent_at: float = 0
    needed_at: float = field(factory=time.monotonic)


@define
class _Request:
    settings: str
    work: str
    made_at: float
    answer: asyncio.Future[Slot]


class Pool:
    """Nothing that holds a slot asks for another, so waiting for one cannot deadlock."""

    def __init__(self, url: str, size: float = math.inf, name: str = APPLICATION_NAME) -> None:
        self.url = url
        self.hosts = Hosts(url, name)
        self.is_behind_pooler = pooler_of(url) is Pooler.TRANSACTION
        # While this is false, the queries of a share that polls are taken to be only polls.
        self.has_work: Callable[[], bool] = lambda: False
        self._size = size
        self._idle: list[Slot] = []
        self._lent: dict[Slot, Share] = {}
        self._waiting: dict[Share, deque[_Request]] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._opened_at = -math.inf

    async def take(self, share: Share, settings: str, work: str) -> Slot:
        """Prefers a connection that has run this work, and then one that has these settings.

        A session plans each statement when it first meets it, which costs as much as many runs.
        """
        if share not in self._waiting and (slot := self._lend(share, settings, work)):
            return slot
        request = _Request(settings, work, time.monotonic(), asyncio.Future())
        self._waiting.setdefault(share, deque()).append(request)
        try:
            return await request.answer
        except asyncio.CancelledError:
            if not request.answer.cancelled():
                self.give_back(request.answer.result())
            raise

    def give_back(self, slot: Slot) -> None:
        self._lent.pop(slot).held -= 1
        if slot.connection and not slot.connection.is_closed():
            self._idle.append(slot)
            self._idle.sort(key=lambda each: each.needed_at)
        self._serve_waiting()
        if len(self._idle) > KEPT_OPEN and self._idle[0].needed_at < slot.lent_at - LONGEST_IDLE:
            self.close_idle(keep=len(self._idle) - 1)

    def close_idle(self, keep: int = 0) -> None:
        while len(self._idle) > keep:
            if connection := self._idle.pop(0).connection:
                connection.terminate()

    def _serve_waiting(self) -> None:
        """The share that holds the fewest goes first, and then the one that has waited longest."""
        for share in sorted(self._waiting, key=lambda s: (s.held, self._waiting[s][0].made_at)):
            requests = self._waiting[share]
            while requests:
                if not (first := requests[0]).answer.cancelled():
                    if not (slot := self._lend(share, first.settings, first.work)):
                        break
                    first.answer.set_result(slot)
                requests.popleft()
            else:
                del self._waiting[share]

    def _lend(self, share: Share, settings: str, work: str) -> Slot | None:
        if not self._has_room_for(share):
            return None
        now = time.monotonic()
        is_poll = share.polls and not self.has_work()
        if self._idle:
            newest_first = reversed(self._idle)
            slot = max(newest_first, key=lambda s: (work in s.planned, s.settings == settings))
            self._idle.remove(slot)
        elif (wait := self._may_open_at(is_poll) - now) > 0:
            self._serve_after(wait)
            return None
        else:
            slot, self._opened_at = Slot(), now
        slot.planned.add(work)
        slot.lent_at = now
        if not is_poll:
            slot.needed_at = now
        self._lent[slot] = share
        share.held += 1
        return slot

    def _has_room_for(self, share: Share) -> bool:
        """A share takes at most half of what the others leave it, rounded up."""
        free = self._size - len(self._lent)
        if not share.is_quick:
            slow = sum(not each.is_quick for each in self._lent.values())
            free = min(free, self._size - 1 - slow)
        return share.held < min(share.most, free)

    def _may_open_at(self, is_poll: bool) -> float:
        if len(self._lent) < KEPT_OPEN:
            return -math.inf
        if is_poll:
            return max(slot.lent_at for slot in self._lent) + SOON_BACK
        return self._opened_at + OPENING_GAP

    def _serve_after(self, seconds: float) -> None:
        loop = asyncio.get_running_loop()
        if self._timer is None or self._timer.when() > loop.time() + seconds:
            if self._timer:
                self._timer.cancel()
            self._timer = loop.call_later(seconds, self._ring)

    def _ring(self) -> None:
        self._timer = None
        self._serve_waiting()
