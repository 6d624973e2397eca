"""Queues failed work again, and reactivates addresses. Each batch is a transaction of its own."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import NamedTuple
from uuid import UUID

from attrs import frozen

from storage.connection.database import Database, Row, outlasting_locks
from storage.sql import load_queries

SQL = load_queries("operations/recovery")

BATCH_SIZE = 500


@frozen(kw_only=True)
class Filter:
    """None lets everything through. `reason` matches any part, in any letter case."""

    since: timedelta | None = None
    kind: str | None = None
    platforms: Sequence[str] | None = None
    reason: str | None = None
    event: int | None = None
    workspace: str | None = None


class Group(NamedTuple):
    """Rows of one kind or medium that failed alike. `obstacle` is why they were left alone."""

    what: str
    reason: str | None
    obstacle: str | None


async def retry_events(database: Database, only: Filter, *, dry_run: bool) -> Counter[Group]:
    return await _in_batches(database, "retry_events", only, dry_run, only.event, only.workspace)


async def retry_deliveries(database: Database, only: Filter, *, dry_run: bool) -> Counter[Group]:
    terms = only.since, only.platforms, only.event, only.workspace
    ids = [row[0] for row in await database.fetch(SQL["failed_deliveries"], *terms)]
    counts = Counter[Group]()
    for start in range(0, len(ids), BATCH_SIZE):
        batch = ids[start : start + BATCH_SIZE]
        rows = await outlasting_locks(
            database.fetch, SQL["retry_deliveries"], batch, only.kind, only.reason, not dry_run
        )
        counts.update(_groups(rows))
    return counts


async def revive_devices(database: Database, only: Filter, *, dry_run: bool) -> Counter[Group]:
    return await _in_batches(database, "revive_devices", only, dry_run, only.platforms)


async def revive_webhooks(database: Database, only: Filter, *, dry_run: bool) -> Counter[Group]:
    return await _in_batches(database, "revive_webhooks", only, dry_run)


async def revive_addresses(
    medium: str, reasons: Sequence[str], database: Database, only: Filter, *, dry_run: bool
) -> Counter[Group]:
    return await _in_batches(
        database, "revive_addresses", only, dry_run, reasons, medium, after=UUID(int=0)
    )


async def _in_batches(
    database: Database, query: str, only: Filter, dry_run: bool, *more: object, after: object = 0
) -> Counter[Group]:
    counts = Counter[Group]()
    terms = only.since, only.kind, only.reason, not dry_run, *more
    while rows := await outlasting_locks(database.fetch, SQL[query], BATCH_SIZE, after, *terms):
        counts.update(_groups(rows))
        after = rows[-1][0]
    return counts


def _groups(rows: Iterable[Row]) -> Iterable[Group]:
    return (Group(row[1], row[2], row[3]) for row in rows)
