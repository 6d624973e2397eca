"""Counts attempts that are about to leave, and so may arrive whatever becomes of the daemon."""

from collections.abc import Sequence
from typing import NamedTuple

from storage.connection.database import Database
from storage.sql import columns, load_queries

SQL = load_queries("delivery/unconfirmed")


class Leaving(NamedTuple):
    """`unconfirmed` includes this attempt, which goes by `workspace`'s account if there is one."""

    id: int
    claim: int
    unconfirmed: int
    provider: str
    workspace: str | None


async def count(database: Database, attempts: Sequence[Leaving]) -> set[int]:
    """Safe to repeat. Returns the claims that still hold."""
    rows = await database.fetch(SQL["count"], *columns(attempts, len(Leaving._fields)))
    return {row[0] for row in rows}
