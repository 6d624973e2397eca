"""Counts what came of each kind's events, a slice of them at a time."""

from collections import Counter
from collections.abc import AsyncGenerator
from datetime import datetime

from storage.connection.database import Connection, Database, Row
from storage.reports import lists
from storage.sql import load_queries

SQL = load_queries("reports/census")

ROWS_IN_A_SLICE = 20_000


async def slices(
    database: Database, since: datetime
) -> AsyncGenerator[tuple[float, list[Row]], None]:
    """Newest first: the share that is done, and rows of a kind, a measure, a reason and a count."""
    yield 0, await database.fetch(SQL["unsubscribes"], since)
    [(_, last)] = await database.fetch(lists.SQL["extent"])
    if last is None or (first := await lists.first_since(database, since)) is None:
        return
    high = last
    while high >= first:
        low = max(first, await database.fetch_value(SQL["slice"], high, ROWS_IN_A_SLICE) or first)
        rows = await database.transact(_count, low, high, since)
        yield (last - low + 1) / (last - first + 1), rows
        high = low - 1


async def turned_off(database: Database) -> Counter[str]:
    """How many users have each category, or one medium of it, turned off now."""
    counts, after = Counter[str](), ""
    while after is not None:
        [(after, found)] = await database.fetch(SQL["turned_off"], after, ROWS_IN_A_SLICE)
        counts.update(dict(found))
    return counts


async def _count(connection: Connection, low: int, high: int, since: datetime) -> list[Row]:
    await connection.execute(lists.READING)
    return await connection.fetch(SQL["count"], low, high, since)
