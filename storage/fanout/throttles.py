"""Counts the events that pass each kind's throttle, exactly, whichever daemon has them."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from storage.connection.database import Connection, Database
from storage.sql import columns, load_queries

SQL = load_queries("fanout/throttles")


class ThrottleRequest(NamedTuple):
    """`at` is the event's own time. Without it, a send counts now, retracted or not."""

    recipients: Sequence[str]
    key_hash: UUID
    event_id: int
    limit: int
    per: float
    at: datetime | None = None
    workspace: str | None = None


async def admit(database: Database, requests: Sequence[ThrottleRequest]) -> list[set[str]]:
    """Who passes each. It is committed before the event's page, and safe to repeat."""
    return await database.transact(_admit, requests)


async def _admit(connection: Connection, requests: Sequence[ThrottleRequest]) -> list[set[str]]:
    keys = [(each.key_hash, each.workspace) for each in requests]
    await connection.execute(SQL["take_turns"], *columns(keys, 2))
    return [
        {row[0] for row in await connection.fetch(SQL["admit"], *each, True)} for each in requests
    ]


async def would_admit(database: Database, requests: Sequence[ThrottleRequest]) -> list[set[str]]:
    """The same for a dry run, which counts nothing."""
    return [
        {row[0] for row in await database.fetch(SQL["admit"], *each, False)} for each in requests
    ]
