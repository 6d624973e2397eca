"""Asks PostgreSQL about itself and about Tocsin's place in it. Nothing here writes."""

import time
from collections.abc import Sequence

from attrs import frozen

from storage.connection.database import Database, Row
from storage.records import Priority
from storage.sql import load_queries

SQL = load_queries("reports/diagnostics")


@frozen
class Server:
    version: str
    encoding: str
    role: str
    is_read_only: bool
    has_autovacuum: bool
    most_connections: int
    wakes_in_prepared_transactions: bool


@frozen
class Access:
    """`may_create` is of tables if the schema exists, and otherwise of the schema."""

    has_schema: bool
    may_create: bool
    owner: str | None
    denied: Sequence[str]
    open_to_public: Sequence[str]
    producers: Sequence[str]


async def server(database: Database) -> Server:
    [row] = await database.fetch(SQL["server"])
    return Server(*row)


async def access(database: Database) -> Access:
    [row] = await database.fetch(SQL["access"])
    return Access(*row)


async def clock_skew(database: Database) -> float:
    """Seconds that the database's clock is certainly ahead of ours, or behind it if negative."""
    before = time.time()
    theirs: float = await database.fetch_value(SQL["clock"])
    return theirs - min(max(theirs, before), time.time())


async def recent_failures(database: Database) -> dict[str, int]:
    """The events and the deliveries that failed in the last hour, and have not been retried."""
    [(events, deliveries)] = await database.fetch(SQL["recent_failures"])
    return {"events": events, "deliveries": deliveries}


async def can_retry(database: Database) -> dict[str, bool]:
    """Whether `retry` would queue any of each sort of `recent_failures`."""
    [(events, deliveries)] = await database.fetch(SQL["failures_to_retry"])
    return {"events": events, "deliveries": deliveries}


async def ambiguous_erasures(database: Database) -> list[dict[str, object]]:
    """The last day's calls that erased nothing, each with two events that it might have meant."""
    rows = await database.fetch(SQL["ambiguous_erasures"])
    return [{"events": events, "workspaces": workspaces} for events, workspaces in rows]


async def overdue_batches(database: Database) -> float | None:
    """The seconds for which the oldest due batch has waited to be released."""
    age: float | None = await database.fetch_value(SQL["overdue_batches"], list(Priority))
    return age


async def survey(database: Database, query: str, *args: object) -> list[Row]:
    """Runs one of `doctor`'s queries, each of which says what its rows are."""
    return await database.fetch(SQL[query], *args)
