"""Divides `database_connections` among the daemon's kinds of work."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from functools import partial

from attrs import astuple, frozen

from actors.api.calls import HttpPools
from actors.runtime.application_queries import CONNECTIONS
from commands.config.settings import Config
from storage.connection.database import FRESH_PLANS, INDEX_PLANS, Database, open_database
from storage.connection.pool import Pool, Share
from supervision.yielding import give_way, is_doing_bulk_work

# The listener and the heartbeat each keep one session, outside the shared pool.
DEDICATED = 2


class _MainDatabase(Database):
    """Bulk sends use it too. They have a share apart, and give way before each query."""

    def __init__(self, pool: Pool) -> None:
        super().__init__(pool, Share(6, is_quick=True, polls=True), 60, INDEX_PLANS)
        self._for_bulk_work = Share(4)

    async def choose_share(self) -> Share:
        if not is_doing_bulk_work():
            return await super().choose_share()
        await give_way()
        return self._for_bulk_work


@frozen(kw_only=True)
class Pools:
    """Each has a share of the connections, so that no kind of work can take them all."""

    main: Database
    bulk: Database
    quick_queries: Database
    slow_queries: Database
    streams: Database
    operator: Database
    http: HttpPools
    heartbeat: Database

    def __iter__(self) -> Iterator[Database]:
        for each in astuple(self, recurse=False):
            yield from astuple(each, recurse=False) if each is self.http else [each]


@asynccontextmanager
async def open_pools(config: Config, url: str) -> AsyncIterator[Pools]:
    pool = Pool(url, config.database_connections - DEDICATED)
    ours = partial(Database, pool, planning=INDEX_PLANS)
    applications = partial(Database, pool, time_limit=config.fanout.group_timeout + 30, planning={})
    critical = CONNECTIONS["critical"]
    async with open_database(url, size=1, time_limit=3) as heartbeat:
        try:
            yield Pools(
                main=_MainDatabase(pool),
                bulk=ours(Share(4, polls=True), time_limit=60),
                quick_queries=applications(Share(critical + CONNECTIONS["quick"], is_quick=True)),
                slow_queries=applications(Share(critical + CONNECTIONS["slow"])),
                # Every stream waits for the hub's query, so that one gives up soon.
                streams=ours(Share(2, polls=True), time_limit=5),
                operator=Database(pool, Share(2, polls=True), time_limit=30, planning=FRESH_PLANS),
                http=HttpPools(
                    quick=ours(Share(3, is_quick=True), time_limit=30),
                    server=ours(Share(3), time_limit=30),
                    users=ours(Share(3), time_limit=30),
                    readiness=ours(Share(1, is_quick=True, polls=True), time_limit=5),
                ),
                heartbeat=heartbeat,
            )
        finally:
            pool.close_idle()
