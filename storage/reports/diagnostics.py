"""Asks PostgreSQL about itself and about Tocsin's place in it. Nothing here writes."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from attrs import frozen

from storage.connection.database import Database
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


class OldTransaction(NamedTuple):
    pid: int
    role: str
    age: float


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


async def old_transactions(database: Database, older_than: float) -> list[OldTransaction]:
    rows = await database.fetch(SQL["old_transactions"], older_than)
    return [OldTransaction(*row) for row in rows]


async def recent_failures(database: Database) -> dict[str, int]:
    """The events and the deliveries that failed in the last hour, and have not been retried."""
    [(events, deliveries)] = await database.fetch(SQL["recent_failures"])
    return {"events": events, "deliveries": deliveries}


async def has_sends_to_retry(database: Database) -> bool:
    """Whether `retry` would queue any of the sends that failed in the last hour."""
    return bool(await database.fetch_value(SQL["failures_to_retry"]))


async def ambiguous_erasures(database: Database) -> list[dict[str, object]]:
    """The last day's calls that erased nothing, each with two events that it might have meant."""
    rows = await database.fetch(SQL["ambiguous_erasures"])
    return [{"events": events, "workspaces": workspaces} for events, workspaces in rows]


async def overdue_batches(database: Database) -> float | None:
    """The seconds for which the oldest due batch has waited to be released."""
    age: float | None = await database.fetch_value(SQL["overdue_batches"], list(Priority))
    return age


async def zones(database: Database) -> dict[str, int]:
    """How many users have each `timezone`, commonest first."""
    return {row[0]: row[1] for row in await database.fetch(SQL["zones"])}


async def inactive_webhooks(database: Database) -> dict[str, str]:
    """Why each was switched off, by id."""
    return {row[0]: row[1] for row in await database.fetch(SQL["inactive_webhooks"])}


async def customers_webhooks(database: Database) -> list[str]:
    """Those of workspaces that name neither kinds nor a channel."""
    return [row[0] for row in await database.fetch(SQL["customers_webhooks"])]


async def deletions_and_unsubscribes(database: Database) -> tuple[int, int]:
    """The ids that have been deleted and, if workspaces are in use, the unsubscribes from all."""
    [(deleted, unsubscribes)] = await database.fetch(SQL["deletions_and_unsubscribes"])
    return deleted, unsubscribes


class QuietUsers(NamedTuple):
    """Counts of users who have quiet hours."""

    suppressing: int
    without_zone: int


async def quiet_users(database: Database) -> QuietUsers:
    return QuietUsers(*(await database.fetch(SQL["quiet_hours"]))[0])


async def overdue_events(database: Database, seconds: float) -> dict[str, int]:
    """How many events of each kind have been due for longer than that, commonest first."""
    return {row[0]: row[1] for row in await database.fetch(SQL["overdue_events"], seconds)}


async def digested_kinds(database: Database) -> set[str]:
    """Those whose email has gone into someone's digest."""
    return {row[0] for row in await database.fetch(SQL["digested_kinds"])}


async def workspaces_with_app_path(database: Database) -> list[str]:
    return [row[0] for row in await database.fetch(SQL["workspaces_with_app_path"])]
