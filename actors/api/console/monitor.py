"""The actor that remembers the recent past, for the console's charts and counts."""

import math
from collections import Counter, deque
from collections.abc import Awaitable, Callable
from typing import NamedTuple

import trio
from prometheus_client import REGISTRY

from actors.api.console.census import Census
from actors.delivery.metrics import OUTCOMES
from actors.rules.policy.fence import Fence
from storage.connection.database import Database
from storage.records import Json, Verdict

SAMPLES_KEPT = 240
SETBACKS = (Verdict.RETRY, Verdict.DROP, Verdict.GONE, Verdict.PAUSED)


class Sample(NamedTuple):
    """Totals since the start, and the work due, which is None if the database did not answer."""

    at: float
    inbox_rows: float
    sent: float
    setbacks: float
    events_due: int | None
    deliveries_due: int | None


class Monitor:
    def __init__(
        self,
        status: Callable[[], Awaitable[Json]],
        database: Database,
        interval: float,
        fence: Fence,
    ) -> None:
        self.database = database
        self.fence = fence
        self.samples = deque[Sample](maxlen=SAMPLES_KEPT)
        self.census = Census(database)
        self._status = status
        self._interval = interval
        self._asking = trio.Lock()
        self._answer: tuple[float, Json] = -math.inf, {}

    async def run(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self.census.run)
            task_status.started()
            while True:
                self.samples.append(_sample((await self.status())["backlog"]))
                await trio.sleep(self._interval)

    async def status(self) -> Json:
        """Those who ask at once share an answer, and so one of delivery's connections."""
        asked_at = trio.current_time()
        async with self._asking:
            if self._answer[0] <= asked_at:
                self._answer = trio.current_time(), await self._status()
            return self._answer[1]


def _sample(backlog: Json | None) -> Sample:
    outcomes = Counter[str]()
    for family in OUTCOMES.collect():
        for each in family.samples:
            if each.name.endswith("_total"):
                outcomes[each.labels["outcome"]] += int(each.value)
    due = {name: queue["due"] for name, queue in (backlog or {}).items()}
    events_due = due.pop("events", None)
    return Sample(
        at=trio.current_time(),
        inbox_rows=REGISTRY.get_sample_value("tocsin_notifications_total") or 0,
        sent=outcomes[Verdict.SENT],
        setbacks=sum(outcomes[verdict] for verdict in SETBACKS),
        events_due=events_due,
        deliveries_due=sum(due.values()) if backlog else None,
    )
