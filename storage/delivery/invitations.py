"""The sequence numbers by which a calendar tells an invitation's update from the original."""

from datetime import datetime

from storage.connection.database import Connection, Database
from storage.sql import load_queries

SQL = load_queries("delivery/invitations")


async def note(connection: Connection, event_id: int, uid: str, end: str) -> None:
    await connection.execute(SQL["note"], event_id, uid, end)


async def number(
    database: Database, event_id: int, uid: str, end: str
) -> tuple[int | None, datetime]:
    """Its sequence, unless it is too soon to tell, and when it was revised."""
    [(sequence, revised_at)] = await database.fetch(SQL["number"], event_id, uid, end)
    return sequence, revised_at
