"""Runs computed groups, so that a slow one holds up only the slow ones of its own partition."""

from collections import defaultdict

import trio

from actors.fanout.sizes import DIRECT, Overflow
from actors.rules.catalog.envelopes import ComputedGroup
from actors.rules.catalog.kinds import GroupQuery
from actors.rules.errors import PlanError
from storage.connection.database import Database
from storage.directory import computed_groups
from storage.directory.computed_groups import GroupError, GroupTooSlow
from storage.records import EventQueue

# Seconds. A group that takes longer makes its event too large for the first size class.
QUICK = 0.1
# The connections for each sort of work. `open_pools` gives the pool their sum.
CONNECTIONS = {"critical": 1, "quick": 2, "slow": 2}


class Groups:
    def __init__(self, database: Database, time_limit: float) -> None:
        self._database = database
        self._time_limit = time_limit
        self._connections = {sort: trio.Semaphore(count) for sort, count in CONNECTIONS.items()}
        # Only so many from each queue wait for a connection, so the queues take turns.
        self._waiting: dict[EventQueue, trio.Semaphore] = defaultdict(lambda: trio.Semaphore(2))
        self._slow: set[tuple[str, int]] = set()

    async def members(
        self, group: ComputedGroup, workspace: str | None, queue: EventQueue
    ) -> list[str]:
        """Raises `PlanError`, or `Overflow` in the first size class."""
        must_be_quick = queue.size_class == DIRECT
        sort = "critical" if queue.is_critical else "quick" if must_be_quick else "slow"
        time_limit = min(QUICK, self._time_limit) if must_be_quick else self._time_limit
        database, key = self._database, (group.name, queue.partition)
        arguments = GroupQuery(group.query).arguments(group.argument, workspace)

        async with self._waiting[queue], self._connections[sort]:
            if must_be_quick and key in self._slow:
                raise Overflow
            started = trio.current_time()
            try:
                ids = await database.retrying(
                    computed_groups.members, database, group.query, arguments, time_limit
                )
            except GroupError as error:
                if must_be_quick and isinstance(error, GroupTooSlow):
                    self._slow.add(key)
                    raise Overflow from error
                raise PlanError(f"the group {group.name} failed: {error}") from error
            if trio.current_time() - started < QUICK:
                self._slow.discard(key)
            return ids
