"""A period's counts for each kind, made in the background and only when someone asks."""

from collections import Counter, defaultdict
from contextlib import aclosing
from datetime import UTC, datetime

import trio
from attrs import define, field

from actors.rules.parsing.ages import parse_age
from storage.connection.database import Database, DatabaseFailure
from storage.reports import census

# By the age that the lists take as `since`.
PERIODS = {"1h": "hour", "1d": "24 hours", "7d": "7 days", "30d": "30 days"}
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
    period: str
    began: datetime = field(factory=lambda: datetime.now(UTC))
    kinds: defaultdict[str, KindCounts] = field(factory=lambda: defaultdict(KindCounts))
    turned_off: Counter[str] = field(factory=Counter)  # By category.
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
        self._whole: dict[str, Count] = {}
        self._under_way: dict[str, Count] = {}

    def is_counting(self, period: str) -> bool:
        return period in self._under_way

    async def latest(self, period: str) -> Count:
        """The newest whole count, or else a part of the first. Raises `DatabaseFailure`."""
        if (whole := self._whole.get(period)) and trio.current_time() < whole.fresh_until:
            return whole
        count = self._under_way.setdefault(period, Count(period))
        self._wanted.unpark()
        with trio.move_on_after(PATIENCE):
            await count.ended.wait()
        if count.failure:
            raise count.failure
        return self._whole.get(period, count)

    async def run(self) -> None:
        while True:
            if not self._under_way:
                await self._wanted.park()
            count = next(iter(self._under_way.values()))
            try:
                await self._take(count)
                self._whole[count.period] = count
            except DatabaseFailure as failure:
                count.failure = failure
            finally:
                del self._under_way[count.period]
                count.ended.set()

    async def _take(self, count: Count) -> None:
        began = rested_at = trio.current_time()
        since = count.began - parse_age(count.period)
        async with aclosing(census.slices(self._database, since)) as slices:
            async for count.share_done, rows in slices:
                for row in rows:
                    count.add(*row)
                if count.share_done < 1:
                    await trio.sleep(trio.current_time() - rested_at)
                rested_at = trio.current_time()
        count.turned_off = await census.turned_off(self._database)
        count.share_done = 1
        cost = trio.current_time() - began
        count.fresh_until = began + FRESH_FOR * cost if cost > PATIENCE else 0
