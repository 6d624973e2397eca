"""The last day's counts for each kind, made in the background and only when someone asks."""

from collections import Counter, defaultdict
from contextlib import aclosing
from datetime import UTC, datetime, timedelta

import trio
from attrs import define, field

from storage.connection.database import Database, DatabaseFailure
from storage.reports import census

PERIOD = timedelta(days=1)
# A page waits this long for a count, and then shows what there is.
PATIENCE = 1.5
# Counting takes at most half of one connection's time, and a count serves for ten times its cost.
FRESH_FOR = 10
# An application can make up kinds without end, and each fails.
MOST_KINDS = 1000


@define
class KindCounts:
    measures: Counter[str] = field(factory=Counter)
    skips: Counter[str] = field(factory=Counter)


@define
class Count:
    began: datetime = field(factory=lambda: datetime.now(UTC))
    kinds: defaultdict[str, KindCounts] = field(factory=lambda: defaultdict(KindCounts))
    share_done: float = 0
    fresh_until: float = 0
    failure: DatabaseFailure | None = None
    ended: trio.Event = field(factory=trio.Event)

    def add(self, kind: str, measure: str, reason: str | None, count: int) -> None:
        if kind in self.kinds or len(self.kinds) < MOST_KINDS:
            self.kinds[kind].measures[measure] += count
            if reason:
                self.kinds[kind].skips[reason] += count


class Census:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._wanted = trio.lowlevel.ParkingLot()
        self._whole: Count | None = None
        self._under_way: Count | None = None

    @property
    def is_counting(self) -> bool:
        return self._under_way is not None

    async def latest(self) -> Count:
        """The newest whole count, or else a part of the first. Raises `DatabaseFailure`."""
        if self._whole and trio.current_time() < self._whole.fresh_until:
            return self._whole
        count = self._under_way = self._under_way or Count()
        self._wanted.unpark()
        with trio.move_on_after(PATIENCE):
            await count.ended.wait()
        if count.failure:
            raise count.failure
        return self._whole or count

    async def run(self) -> None:
        while True:
            if self._under_way is None:
                await self._wanted.park()
            count = self._under_way or Count()
            try:
                await self._take(count)
                self._whole = count
            except DatabaseFailure as failure:
                count.failure = failure
            finally:
                self._under_way = None
                count.ended.set()

    async def _take(self, count: Count) -> None:
        began = rested_at = trio.current_time()
        async with aclosing(census.slices(self._database, count.began - PERIOD)) as slices:
            async for count.share_done, rows in slices:
                for row in rows:
                    count.add(*row)
                if count.share_done < 1:
                    await trio.sleep(trio.current_time() - rested_at)
                rested_at = trio.current_time()
        count.share_done = 1
        cost = trio.current_time() - began
        count.fresh_until = began + FRESH_FOR * cost if cost > PATIENCE else 0
