"""Finds a daemon of an earlier release, beside which a migration must not run.

A daemon of this release connects under its own name only when the schema is current.
"""

from datetime import timedelta

import trio

from storage.connection.connecting import APPLICATION_NAME
from storage.connection.database import Database, Row
from storage.sql import load_queries

SQL = load_queries("connection/migrate", "connection/older_daemons")

# A daemon uses the database more often than this, even when it is idle.
LONGEST_SILENCE = timedelta(seconds=10)
LOOK_EVERY = 0.25


async def find(database: Database) -> str | None:
    """Describes one. A daemon that has just stopped leaves traces, so it waits for those to go."""
    started = trio.current_time()
    while traces := await _traces(database):
        watched = trio.current_time() - started
        is_working = any(silence is not None and silence < watched - 1 for _, silence in traces)
        if is_working or watched > LONGEST_SILENCE.total_seconds():
            return str(traces[0][0])
        await trio.sleep(LOOK_EVERY)
    return None


async def _traces(database: Database) -> list[Row]:
    """Each has its description, and the seconds for which it has been silent if that is known."""
    has_table = await database.fetch(SQL["has_table"], "daemons")
    listed = await database.fetch(SQL["daemons"], LONGEST_SILENCE) if has_table else []
    asked = LONGEST_SILENCE, APPLICATION_NAME, database.is_behind_pooler
    return listed + await database.fetch(SQL["sessions"], *asked)
