"""The purger: finishes the erasures that the application began."""

from collections.abc import Callable
from functools import partial

from actors.runtime.maintenance import Job, Maintenance
from actors.runtime.messages import Due
from storage.connection.database import Database, QueryTooSlow
from storage.erasure.purging import Erasure
from supervision.drain import Drain

BATCH_SIZE = 200


class Purger(Maintenance):
    """Each job reads its list on from a cursor, since some things stay listed for a while."""

    is_concurrent = True

    def __init__(
        self,
        database: Database,
        interval: float,
        drain: Drain,
        sensitive_kinds: Callable[[], list[str]] = list,
    ) -> None:
        self._erasure = Erasure(database, sensitive_kinds)
        self._cursors: dict[str, object] = {}
        jobs = [
            Job(f"purger: {name}", partial(self._step, name), BATCH_SIZE)
            for name in self._erasure.lists
        ]
        super().__init__(jobs, interval, database, drain)

    async def wanted(self) -> list[Job]:
        has_work = await self._erasure.has_work()
        return [job for job, is_wanted in zip(self.jobs, has_work, strict=True) if is_wanted]

    async def _step(self, name: str, size: int) -> bool:
        ids = await self._erasure.next_ids(name, self._cursors.get(name), size)
        try:
            if ids and await self._erasure.lists[name](ids):
                self.hints.offer(Due())
        except QueryTooSlow:
            if size == 1:  # It is passed over until the job comes round to it again.
                self._cursors[name] = ids[-1]
            raise
        self._cursors[name] = ids[-1] if len(ids) == size else None
        return len(ids) == size
