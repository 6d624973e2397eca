"""Finds the work that has met a fault of Tocsin's own, whichever daemon had it."""

from attrs import frozen

from storage.connection.database import Database
from storage.sql import load_queries

SQL = load_queries("reports/faults")

MOST_COUNTED = 10_000
MOST_SHOWN = 10


@frozen
class Fault:
    """`queue` is `events`, `batches` or a platform, and `fault` an exception's type and place."""

    queue: str
    fault: str
    waiting: int


async def unmended(database: Database) -> list[Fault]:
    """The commonest first."""
    return [Fault(*row) for row in await database.fetch(SQL["faults"], MOST_COUNTED, MOST_SHOWN)]
