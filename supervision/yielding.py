"""Lets bulk work give way to small work, at little cost while there is none."""

import asyncio
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from math import inf
from typing import NamedTuple

import trio

# Seconds for which bulk work may stand still at a stretch. It then runs for at least as long.
LONGEST_PAUSE = 0.05
# Seconds for which small work counts as under way after its last step, until the next begins.
HANDOVER = 0.002
# A query needs a few turns of the event loop to start, and a few to end.
TURNS = 4
# Seconds for which long work may keep the event loop: bulk work beside small work, and any other.
URGENT_SLICE = 0.0003
SLICE = 0.002


class Yielding:
    """Bulk work pauses while small work is under way, but never for more than half of the time."""

    def __init__(self) -> None:
        self._busy: set[Hashable] = set()
        self._idle_at = self._gave_way_at = -inf
        self._pause_ends_at = 0.0

    def note(self, who: Hashable, has_small_work: bool) -> None:
        """Each stage of the work says when it has some, and when it no longer has."""
        now = trio.current_time()
        if has_small_work:
            # All the time that bulk work runs earns a pause, even beside small work. Otherwise
            # small work that had begun to overlap would get no pause, and so go on overlapping.
            if now >= (resumed_at := min(self._idle_at, self._pause_ends_at)):
                unused, earned = self._pause_ends_at - resumed_at, now - resumed_at
                self._pause_ends_at = now + min(unused + earned, LONGEST_PAUSE)
            self._busy.add(who)
            self._idle_at = inf
        elif who in self._busy:
            self._busy.remove(who)
            if not self._busy:
                self._idle_at = now + HANDOVER

    @property
    def is_pausing(self) -> bool:
        return trio.current_time() < min(self._idle_at, self._pause_ends_at)

    def is_due(self, *, is_bulk: bool) -> bool:
        """Whether it is time to give way."""
        now = trio.current_time()
        return now - self._gave_way_at > (
            URGENT_SLICE if is_bulk and now < self._idle_at else SLICE
        )

    async def give_way(self, *, is_bulk: bool) -> None:
        """The body of a transaction may call this too, although it runs in asyncio."""
        sleep = trio.sleep if trio.lowlevel.in_trio_task() else asyncio.sleep
        for _ in range(TURNS):
            await sleep(0)
        while is_bulk and self.is_pausing:
            await sleep(HANDOVER)
        self._gave_way_at = trio.current_time()


class LongWork(NamedTuple):
    """Work that shares the event loop with other work, and pauses for small work if `is_bulk`."""

    yielding: Yielding
    is_bulk: bool


_work: ContextVar[LongWork | None] = ContextVar("work", default=None)


@contextmanager
def doing(work: LongWork | None) -> Iterator[None]:
    """Says what this task does, with the tasks and transactions that it starts. None is small."""
    token = _work.set(work)
    try:
        yield
    finally:
        _work.reset(token)


def is_doing_bulk_work() -> bool:
    work = _work.get()
    return work is not None and work.is_bulk


async def give_way() -> None:
    """A loop that may be long calls this as it goes. It does nothing in small work."""
    if (work := _work.get()) and work.yielding.is_due(is_bulk=work.is_bulk):
        await work.yielding.give_way(is_bulk=work.is_bulk)
