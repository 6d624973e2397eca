"""One pass of the sweeper: a small batch of each chore. It returns whether there may be more."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from actors.media import all_platforms
from actors.rules import caching
from actors.runtime.rescue import rescue
from actors.sweeper.settings import SweeperSettings
from storage.connection import daemons
from storage.connection.database import Database, QueryTooSlow
from storage.delivery import hourly_limits, receipts
from storage.directory import presence
from storage.erasure import sweeps
from storage.fanout import throttles

# Does a batch of the size given, and returns whether there may be more.
Chore = Callable[[int], Awaitable[bool]]


async def sweep(database: Database, settings: SweeperSettings) -> bool:
    """Takes back stale claims, cancels what has expired, and prunes what is old."""
    caching.forget_all()  # Text that has been erased must not live on in a cache.
    retention = settings.retention_days * 86_400
    chores: dict[str, Chore] = {
        "stale events": partial(_rescue, database, settings, "events"),
        "stale deliveries": partial(_rescue, database, settings, "deliveries"),
        "expiry": partial(sweeps.expire_deliveries, database),
        "stale sends": partial(sweeps.expire_stale, database, all_platforms()),
        "inbox changes": partial(sweeps.prune_inbox_changes, database),
        "departures": partial(sweeps.prune_departures, database),
        "presence": partial(presence.prune, database),
        "daemons": partial(daemons.prune, database),
        "throttles": partial(throttles.prune, database),
        "hourly limits": partial(hourly_limits.prune, database),
        "replies": partial(receipts.prune_replies, database, retention),
        "pruning": partial(sweeps.prune_events, database, retention),
    }
    may_be_more = False
    for name, chore in chores.items():
        with suppress(QueryTooSlow):  # `status` says so, and the other chores go on.
            may_be_more |= await database.stride(name, sweeps.BATCH_SIZE).take(chore)
    return may_be_more


async def _rescue(database: Database, settings: SweeperSettings, work: str, size: int) -> bool:
    stuck_after = settings.stuck_after
    return (
        await rescue(database, work, settings.max_attempts, size, stuck_after=stuck_after) == size
    )
