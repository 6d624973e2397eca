"""What `set_workspace` and `set_wording` have stored."""

from collections.abc import Collection, Sequence

from storage.connection.database import Connection, Database
from storage.records import Workspace
from storage.sql import columns, load_queries

SQL = load_queries("directory/workspaces")

EVENTS_SURVEYED = 200_000


async def settings(
    source: Database | Connection, ids: Collection[str | None]
) -> dict[str | None, Workspace]:
    """Has an entry for each id, whether or not the workspace has a row."""
    named = list(filter(None, ids))
    rows = await source.fetch(SQL["settings"], named) if named else []
    return dict.fromkeys(ids, Workspace()) | {row[0]: Workspace.of(row[1]) for row in rows}


async def wordings(
    source: Database | Connection, asked: Sequence[tuple[str, str]]
) -> list[str | None]:
    """As JSON, for each workspace and kind."""
    return [row[0] for row in await source.fetch(SQL["wordings"], *columns(asked, 2))]


async def some_wordings(database: Database, most: int) -> list[tuple[str, str, str]]:
    return [tuple(row) for row in await database.fetch(SQL["some_wordings"], most)]


async def note_wording_error(source: Database | Connection, event_id: int, error: str) -> None:
    await source.fetch(SQL["note_wording_error"], event_id, error)


async def survey(database: Database) -> tuple[int, list[str]]:
    """How many dedup keys several workspaces have, and a few workspaces that have no people."""
    [(keys, empty)] = await database.fetch(SQL["survey"], EVENTS_SURVEYED)
    return keys, empty
