"""What `set_workspace` has stored."""

from collections.abc import Collection

from storage.connection.database import Connection, Database
from storage.records import Workspace
from storage.sql import load_queries

SQL = load_queries("directory/workspaces")

EVENTS_SURVEYED = 200_000


async def settings(
    source: Database | Connection, ids: Collection[str | None]
) -> dict[str | None, Workspace]:
    """Has an entry for each id, whether or not the workspace has a row."""
    named = list(filter(None, ids))
    rows = await source.fetch(SQL["settings"], named) if named else []
    return dict.fromkeys(ids, Workspace()) | {row[0]: Workspace.of(row[1]) for row in rows}


async def survey(database: Database) -> tuple[int, list[str]]:
    """How many dedup keys several workspaces have, and a few workspaces that have no people."""
    [(keys, empty)] = await database.fetch(SQL["survey"], EVENTS_SURVEYED)
    return keys, empty
