"""Who is looking at the application just now."""

from collections.abc import Collection, Sequence
from uuid import UUID

from storage.connection.database import Database
from storage.sql import load_queries

SQL = load_queries("directory/presence")


async def active(database: Database, requests: Sequence[Sequence[str]]) -> list[set[str]]:
    """The active users of each request."""
    asked = [user for users in requests for user in users]
    found = {row[0] for row in await database.fetch(SQL["active"], asked)}
    return [found.intersection(users) for users in requests]


async def report(
    database: Database, daemon: UUID, here: Collection[str], gone: Collection[str], lease: float
) -> None:
    await database.fetch(SQL["report"], daemon, list(here), list(gone), lease)
