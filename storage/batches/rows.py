"""The inbox rows that count several events."""

import json
import secrets
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from attrs import astuple

from storage.batches.records import EVENTS_SHOWN
from storage.connection.database import Connection, Database
from storage.records import Content
from storage.sql import columns, load_queries

SQL = load_queries("batches/rows", "delivery/messages")

# Leaves a batch that has come due time to be sent, before its payloads are looked at again.
SECONDS_TO_SEND = 2


class Place(NamedTuple):
    """A position among the members of cancelled events."""

    event_id: int = 0
    recipient: str = ""


class Shrunk(NamedTuple):
    """Inbox batches that have lost members, alike. `row_event_id` has their rows for now."""

    workspace: str | None
    kind: str
    envelope: str
    size: int
    newest: Sequence[int]
    row_event_id: int
    users: Sequence[str]


async def take_unread(connection: Connection, batch_ids: Sequence[int]) -> set[int]:
    """Deletes the batches' rows if they are unread, and returns the batches whose rows were."""
    return set(await connection.fetchval(SQL["take_unread"], batch_ids) if batch_ids else ())


async def close(connection: Connection, batch_ids: Sequence[int]) -> None:
    if batch_ids:
        await connection.execute(SQL["close"], batch_ids)


async def add_texts(
    connection: Connection, event_id: int, count: int, contents: Sequence[Content]
) -> list[int]:
    """Returns their variants. None is used twice, so `tidy` may erase any that no row has."""
    variants = [secrets.randbits(62) | 1 for _ in contents]
    rows = [
        (event_id, variant, count, *astuple(content))
        for variant, content in zip(variants, contents, strict=True)
    ]
    await connection.execute(SQL["add_texts"], *columns(rows, 12))
    return variants


async def own_texts(
    connection: Connection, event_id: int, users: Sequence[str]
) -> dict[str, Content]:
    rows = await connection.fetch(SQL["own_texts"], event_id, users)
    return {user: Content(*text) for user, *text in rows}


async def show(
    connection: Connection, rows: Mapping[tuple[int, int, str | None], list[str]]
) -> None:
    """`rows` has users by event, variant, and the reason that no device of theirs gets it."""
    alike = [
        {"event_id": event_id, "variant": variant, "push_skip": push_skip, "users": users}
        for (event_id, variant, push_skip), users in rows.items()
    ]
    await connection.execute(SQL["show"], json.dumps(alike))


async def leave(
    connection: Connection, limit: int, after: Place
) -> tuple[Place | None, list[Shrunk]]:
    """Takes retracted and erased events out of their batches, and says where to go on."""
    if not (rows := await connection.fetch(SQL["leaving"], limit, *after)):
        return None, []
    leaving = [tuple(row) for row in rows]
    await connection.execute(SQL["revise_for_leavers"], *columns(leaving, 3))
    batch_ids = [row[0] for row in await connection.fetch(SQL["leave"], *columns(leaving, 3))]
    shrunk = await connection.fetch(SQL["shrink"], batch_ids, EVENTS_SHOWN)
    reached = max(Place(*row[:2]) for row in rows)
    return reached, [Shrunk(*row) for row in shrunk]


async def reword(connection: Connection, rows: Mapping[tuple[int, int, int], list[str]]) -> None:
    """`rows` has users by the event that had their row, the one that gets it, and its variant."""
    alike = [
        {"row_event_id": old, "event_id": new, "variant": variant, "users": users}
        for (old, new, variant), users in rows.items()
    ]
    await connection.execute(SQL["reword"], json.dumps(alike))


async def tidy(database: Database, limit: int) -> int:
    count: int = await database.fetch_value(SQL["tidy"], limit, SECONDS_TO_SEND)
    return count
