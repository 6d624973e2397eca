"""Rescues stale claims and prunes old rows. Each call is small, and safe to run twice."""

from collections.abc import Collection, Iterable
from functools import partial
from uuid import UUID

from attrs import frozen

from storage.connection import daemons
from storage.connection.database import Database
from storage.delivery import deliveries
from storage.sql import columns, load_queries

SQL = load_queries("erasure/sweeps")
PRUNING = load_queries("erasure/pruning")

# Pruning takes one event for each this many rows of a batch.
ROWS_PER_EVENT = 5
MOST_COUNTED = 4**12
# The column that dates a table's rows, and the seconds for which they stay after that.
# None stands for `sweeper.retention_days`.
LIFETIMES = {
    "presence": ("until", 0),
    "invitations": ("expires_at", 0),
    "hourly_sends": ("at", 3600),
    "contact_links": ("created_at", 3600),
    "webhook_nonces": ("at", 86_400),  # By then the signature is too old to be taken.
    "heard_replies": ("at", None),
    "feedback_records": ("at", None),
}


@frozen
class Backlog:
    """`retrying` is of both the due and the later. `scheduled` is the rest of the later."""

    due: int = 0
    later: int = 0
    oldest_age: float | None = None
    retrying: int = 0
    scheduled: int = 0
    oldest_retry_age: float | None = None
    retry_error: str | None = None  # Of any one that is retried, after its webhook's id.


async def rescue(
    database: Database,
    work: str,
    max_attempts: int,
    size: int = 1000,
    *,
    stuck_after: float | None = None,
    dead: Collection[UUID] = (),
) -> list[bool]:
    """`work` is `events` or `deliveries`. Says of each that it took back whether it has failed."""
    terms = stuck_after, max_attempts, size, list(dead), daemons.GAP, daemons.LEASE
    return [has_failed for (has_failed,) in await database.fetch(SQL[f"rescue_{work}"], *terms)]


async def prune(database: Database, name: str, retention: float, size: int) -> bool:
    """`name` is in `PRUNING` or `LIFETIMES`. True if there may be more, as for those below."""
    if name in PRUNING:
        return len(await database.fetch(PRUNING[name], size)) == size
    time, seconds = LIFETIMES[name]
    query = SQL["old_rows"].format(table=name, time=time)
    return len(await database.fetch(query, size, retention if seconds is None else seconds)) == size


async def expire_stale(database: Database, platforms: Collection[str], size: int) -> bool:
    due = await deliveries.scan(database, platforms)
    queues = columns([(each.platform, each.concurrency_key, each.priority) for each, _ in due], 3)
    return bool(due) and len(await database.fetch(SQL["expire_stale"], size, *queues)) == size


async def prune_events(database: Database, older_than: float, size: int) -> bool:
    """Deletes a batch of the oldest finished events' rows, and the events once they have none."""
    most_events = max(1, size // ROWS_PER_EVENT)
    ids = [row[0] for row in await database.fetch(SQL["prunable"], older_than, most_events)]
    if not ids:
        return False
    if await database.fetch_value(SQL["prune_rows"], ids, size, older_than):
        return True
    pruned: int = await database.fetch_value(SQL["prune_events"], ids)
    return pruned == most_events


async def backlog(database: Database, platforms: Iterable[str]) -> dict[str, Backlog]:
    """By queue: `events`, and each platform. It counts only as many rows as there is time for."""
    count = partial(database.fetch, SQL["backlog"])
    rows = await database.batch_size("backlog", MOST_COUNTED).run(count)
    found = {queue: Backlog(*figures) for queue, *figures in rows}
    return {queue: found.get(queue, Backlog()) for queue in ("events", *platforms)}
