"""Reads the work that has yet to be worded: scheduled events, and the members of unsent batches."""

from collections.abc import Sequence
from typing import NamedTuple

from storage.batches.records import BatchKey, Purpose
from storage.connection.database import Database
from storage.sql import load_queries

SQL = load_queries("catalog/waiting")


class Waiting(NamedTuple):
    """An event that is scheduled, or else has `members` in batches like `batch`."""

    event_id: int
    kind: str
    batch: BatchKey | None = None
    members: int = 1


async def scheduled(database: Database, except_kinds: Sequence[str]) -> list[Waiting]:
    return [Waiting(*row) for row in await database.fetch(SQL["scheduled"], except_kinds)]


async def batched(database: Database) -> list[Waiting]:
    return [
        Waiting(event_id, kind, BatchKey(medium, Purpose(purpose), None, kind, envelope), members)
        for event_id, kind, medium, purpose, envelope, members in await database.fetch(
            SQL["batched"]
        )
    ]


async def payloads(database: Database, work: Sequence[Waiting]) -> list[str | None]:
    """In the same order. It is None for an event that has left, or whose text is already made."""
    asked = [each.event_id for each in work], [each.batch is not None for each in work]
    return [payload for (payload,) in await database.fetch(SQL["payloads"], *asked)]
