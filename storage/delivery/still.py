"""Finds the events whose `still` a send must ask again, and drops those that are not true."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from storage.batches import releasing
from storage.batches.releasing import Removal
from storage.connection.database import Connection, Database
from storage.sql import columns, load_queries

SQL = load_queries("delivery/still")


class Waited(NamedTuple):
    """One event of a send, which has `events` in all. The durations are the send's, in seconds."""

    delivery_id: int
    event_id: int
    kind: str
    partition: int
    due_for: float
    age: float
    awaits_answer: bool
    events: int


async def waited(
    database: Database, ids: Sequence[int], kinds: Collection[str], in_queue_for: float
) -> list[Waited]:
    rows = await database.fetch(SQL["waited"], ids, list(kinds), in_queue_for)
    return [Waited(*row) for row in rows]


async def payload(database: Database, event_id: int) -> str | None:
    text: str | None = await database.fetch_value(SQL["payload"], event_id)
    return text


async def drop_members(
    connection: Connection, members: Sequence[tuple[int, int]], reason: str
) -> None:
    """Each is given as the ids of its batch and its event."""
    rows = await connection.fetch(SQL["members"], *columns(members, 2))
    await releasing.remove(
        connection, [Removal(event, who, medium, reason, user) for event, who, medium, user in rows]
    )
