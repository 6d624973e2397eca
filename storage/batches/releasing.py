"""Loads batches as they stand when they are due, and writes what becomes of them."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from attrs import define, field

from storage.batches.records import Batch, BatchKey, Group, Item, Member, Purpose, Text
from storage.connection.database import Connection, Database, Row
from storage.delivery.deliveries import queue_of
from storage.records import Content, DeliveryQueue, Priority
from storage.sql import columns, load_queries

SQL = load_queries("batches/releasing")

# A batch weighs as much as this many members, however few it has.
MEMBERS_PER_BATCH = 10


class DueBatch(NamedTuple):
    """A position among the due batches of one priority."""

    at: datetime | None = None
    id: int = 0


class Removal(NamedTuple):
    """With a `reason`, the member is recorded as skipped."""

    event_id: int
    recipient: str
    medium: str
    reason: str | None
    is_user: bool


class PutOff(NamedTuple):
    id: int
    ready_at: datetime | None
    due_at: datetime
    held_by: str | None
    size: int


class Sent(NamedTuple):
    """It goes to the address if it has one, else to the user's devices."""

    id: int
    size: int
    ready_at: datetime | None
    items: Sequence[Item]
    stale_at: datetime | None
    address: str | None = None
    address_hash: UUID | None = None
    platform: str | None = None


@define
class Release:
    """What becomes of some due batches."""

    removed: list[Removal] = field(factory=list)
    put_off: list[PutOff] = field(factory=list)
    discarded: list[int] = field(factory=list)
    sent: list[Sent] = field(factory=list)


async def work(database: Database, of_leavers: bool, priorities: Sequence[int]) -> Row:
    """Whether there are leavers, reviews, leftovers and ended snoozes; and the priorities due."""
    return (await database.fetch(SQL["work"], of_leavers, priorities))[0]


async def review(database: Database, limit: int) -> int:
    count: int = await database.fetch_value(SQL["review"], limit)
    return count


async def lock_due(
    connection: Connection,
    priority: int,
    limit: int,
    after: DueBatch,
    envelopes_left: Sequence[str],
) -> list[DueBatch]:
    most_members = limit * MEMBERS_PER_BATCH
    rows = await connection.fetch(
        SQL["lock_due"], priority, limit, most_members, *after, envelopes_left
    )
    return [DueBatch(*row) for row in rows]


async def put_off_first(
    database: Database, priority: int, seconds: float, held_by: str | None = None
) -> None:
    await database.fetch(SQL["put_off_first"], priority, seconds, held_by)


async def batches(
    connection: Connection, ids: Collection[int]
) -> tuple[list[Batch], datetime | None]:
    """Also returns the database's time, if there are any."""
    rows = await connection.fetch(SQL["batches"], list(ids))
    return list(map(_batch, rows)), rows[0][-1] if rows else None


def _batch(row: Row) -> Batch:
    key = BatchKey(row[4], Purpose(row[5]), *row[6:10])
    return Batch._make([*row[:4], key, Priority(row[10]), *row[11:-1]])


async def groups(connection: Connection, batch_ids: Collection[int]) -> dict[int, list[Group]]:
    found = defaultdict(list)
    for row in await connection.fetch(SQL["members"], list(batch_ids)):
        batch_id, *facts, ids, variants, expiries, shown, shown_variants, rows, sizes, extras = row
        members = list(map(Member, ids, variants, expiries))
        categories = [facts[1]] * len(ids)
        listed = zip(shown, shown_variants, rows, categories, sizes, extras, strict=True)
        items = list(map(Item._make, dict.fromkeys(listed)))
        found[batch_id].append(Group._make([*facts, members, items]))
    return found


async def unsubscribed(
    connection: Connection, asked: Collection[tuple[UUID, str | None]]
) -> dict[tuple[UUID, str | None], list[str]]:
    """The categories that each address has left, by its hash and the workspace."""
    rows = await connection.fetch(SQL["unsubscribed"], *columns(list(asked), 2)) if asked else []
    return {(row[0], row[1]): row[2] for row in rows}


async def texts(
    connection: Connection, items: Collection[tuple[Item, str, int]], *, with_html: bool
) -> dict[tuple[int, int, str], Text]:
    """By event, variant and recipient. Each item comes with the most characters of its body."""
    asked = [(item.event_id, item.variant, recipient, most) for item, recipient, most in items]
    rows = await connection.fetch(SQL["texts"], *columns(asked, 4), with_html)
    return {(row[0], row[1], row[2]): Text(Content(*row[3:12]), *row[12:]) for row in rows}


async def remove(connection: Connection, removed: Sequence[Removal]) -> None:
    if removed:
        await connection.execute(SQL["remove_members"], *columns(removed, 5))


async def write(
    connection: Connection, release: Release, device_platforms: Collection[str]
) -> list[DeliveryQueue]:
    """Returns the queues that have new work."""
    await remove(connection, release.removed)
    if release.put_off:
        await connection.execute(SQL["put_off"], *columns(release.put_off, 5))
    if release.discarded:
        await connection.execute(SQL["discard"], release.discarded)
    sent = [
        (id_, size, ready_at, items[-1].event_id, items[-1].notification_id, *rest)
        for id_, size, ready_at, items, *rest in release.sent
    ]
    rows = await connection.fetch(SQL["release"], *columns(sent, 9), list(device_platforms))
    return [queue_of(row) for row in rows]
