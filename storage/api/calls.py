"""The public SQL functions, for callers that reach them over HTTP."""

from collections.abc import Sequence, Sized
from typing import Any, NamedTuple
from uuid import UUID

import asyncpg

from storage.connection.database import Connection, Database
from storage.sql import columns, load_queries

SQL = load_queries("api/calls")

# What PostgreSQL raises when the caller's input is at fault. The functions' own checks are 22023.
REFUSALS = (asyncpg.DataError, asyncpg.ProgramLimitExceededError)
UserWasDeleted = asyncpg.NoDataFoundError
# Of a user's inbox, for the categories that have reached them.
NEWEST_ROWS_READ = 2000


class NewEvent(NamedTuple):
    kind: str
    body: str  # The request's, which has the payload.
    dedup_key: str | None
    run_at: str | None
    replace: bool
    wait: float


class Enqueued(NamedTuple):
    id: int
    is_far_off: bool  # It is scheduled for more than `wait` seconds from now.


class StoredPreferences(NamedTuple):
    timezone: str | None
    locale: str | None
    email: str | None
    phone: str | None
    general: str | None
    in_workspace: str | None
    workspace_defaults: str | None
    workspace_timezone: str | None
    contacts: str | None
    contacts_set_here: list[str]  # Their media: in the workspace asked for, or else in general.
    categories_received: list[str]


async def call(database: Database, name: str, *args: object) -> Any:
    """Runs the query with this name, or else calls the function. Only our own code gives names."""
    return await database.fetch_value(_query(name, args), *args)


def _query(name: str, args: Sized) -> str:
    places = ", ".join(f"${number + 1}" for number in range(len(args)))
    return SQL.get(name, f"select {name}({places})")


async def call_as_user(database: Database, user: str, name: str, *args: object) -> Any:
    """For a user's own token. Raises `UserWasDeleted`, so as not to make them again."""

    async def work(connection: Connection) -> Any:
        await connection.execute("select act_as_user($1)", user)
        return await connection.fetchval(_query(name, args), *args)

    return await database.transact(work)


async def enqueue(database: Database, events: Sequence[NewEvent]) -> list[Enqueued]:
    rows = await database.fetch(SQL["enqueue"], *columns(events, len(NewEvent._fields)))
    return [Enqueued(*row) for row in rows]


async def stored_preferences(
    database: Database, user: str, workspace: str | None
) -> StoredPreferences:
    [row] = await database.fetch(SQL["preferences"], user, workspace, NEWEST_ROWS_READ)
    return StoredPreferences(*row)


async def unsubscribed(database: Database, address_hash: UUID, workspace: str | None) -> list[str]:
    return [row[0] for row in await database.fetch(SQL["unsubscribed"], address_hash, workspace)]


async def revoked_at(database: Database, users: Sequence[str]) -> list[float | None]:
    """When each user's tokens were last revoked, in seconds since 1970."""
    return [row[0] for row in await database.fetch(SQL["revoked_at"], users)]
