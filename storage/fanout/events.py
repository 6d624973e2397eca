"""Claims events, and gives them back."""

import json
from collections.abc import Callable, Collection, Container, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from uuid import UUID

import asyncpg
from attrs import astuple, frozen

from storage.connection.database import Database, DatabaseBusy, Row
from storage.records import Claim, Event, EventQueue, Json, Share
from storage.sql import columns, load_queries, storable

SQL = load_queries("fanout/events")

RELABELLED_AT_ONCE = 5000
LAST_ID = 2**63 - 1


class Refused(ValueError):
    """`enqueue` would not take the event."""


@frozen
class Unlabelled:
    id: int
    partition: int
    kind: str
    payload: str
    has_key: bool
    is_scheduled: bool


@frozen
class Label:
    id: int
    partition: int
    dedup_key: str | None
    is_critical: bool
    is_sensitive: bool
    addressee: str | None = None
    error: str | None = None
    sender: str | None = None
    channel: str | None = None
    is_blind: bool = False  # The catalog lacks its kind.


async def scan(database: Database) -> list[tuple[EventQueue, datetime]]:
    """The queues that have due events, each with the time that its first is due."""
    return _queues(await database.fetch(SQL["scan"]))


def _queues(rows: Sequence[Row]) -> list[tuple[EventQueue, datetime]]:
    return [(EventQueue(size_class, partition), due_at) for size_class, partition, due_at in rows]


async def claim(
    database: Database,
    shares: Sequence[Share[EventQueue]],
    named: Collection[int],
    kinds_left: Sequence[str] = (),
    daemon: UUID | None = None,
    on_parked: Callable[[EventQueue, tuple[datetime, int]], None] = lambda *_: None,
) -> list[Event]:
    """`on_parked` is told the last place in each queue where an event was set aside because its
    key is busy. Those use up quota, so the queue may have more to claim.
    """
    asked = columns([(*astuple(share.queue), *share.after, share.quota) for share in shares], 5)
    try:
        rows = await database.fetch(SQL["claim"], *asked, list(named), kinds_left, daemon)
    except asyncpg.UniqueViolationError as error:
        raise DatabaseBusy("another daemon was claiming an event with the same key") from error
    parked = sorted((row[4], row[0], row[2], row[3]) for row in rows if row[1] is None)
    for queue, place in {EventQueue(*each[2:]): each[:2] for each in parked}.items():
        on_parked(queue, place)
    return [
        Event(Claim(row[0], row[1], EventQueue(row[2], row[3]), row[4], row[5]), *row[6:])
        for row in rows
        if row[1] is not None
    ]


async def release(database: Database, daemon: UUID, kept: Collection[int]) -> None:
    await database.fetch(SQL["release"], daemon, kept)


async def renew(database: Database, claims: Collection[Claim[EventQueue]]) -> None:
    await database.fetch(SQL["renew"], *columns([(each.id, each.token) for each in claims], 2))


async def unlabelled(
    database: Database, weight: int, critical_kinds: Sequence[str], kinds_left: Sequence[str] = ()
) -> list[Unlabelled]:
    """The most urgent first. Any start of the list leaves no gap in a partition."""
    rows = await database.fetch(SQL["unlabelled"], weight, critical_kinds, kinds_left)
    return [Unlabelled(*row) for row in rows]


async def label(database: Database, labels: Sequence[Label]) -> list[tuple[EventQueue, datetime]]:
    """Returns the queues that due events joined or were holding up, each with the earliest time."""
    asked = columns([astuple(each, recurse=False) for each in labels], 10)
    return _queues(await database.fetch(SQL["label"], *asked))


async def label_again(database: Database, known: Container[str]) -> None:
    """Sends back to the labeller some waiting events whose kind was unknown, and is no longer."""
    blind = await database.fetch(SQL["blind_kinds"], RELABELLED_AT_ONCE)
    if kinds := [kind for (kind,) in blind if kind in known]:
        await database.fetch(SQL["label_again"], kinds, RELABELLED_AT_ONCE)


async def move(database: Database, moves: Sequence[tuple[Claim[EventQueue], str]]) -> list[None]:
    """Gives up each claim at no cost in attempts. Its event waits in the size class named."""
    asked = [(claim.id, claim.token, size_class) for claim, size_class in moves]
    await database.fetch(SQL["move"], *columns(asked, 3))
    return [None] * len(moves)


async def place(database: Database, claim: Claim[EventQueue], workspace: str) -> EventQueue | None:
    """Gives up the claim at no cost in attempts, and returns the queue that its event waits in."""
    partition = await database.fetch_value(SQL["place"], claim.id, claim.token, workspace)
    return None if partition is None else EventQueue(claim.queue.size_class, partition)


async def try_later(database: Database, claim: Claim[EventQueue], after: float, error: str) -> None:
    await database.fetch(SQL["try_later"], claim.id, claim.token, after, storable(error))


async def note_addressee(
    database: Database, claim: Claim[EventQueue], addressee: str | None
) -> None:
    await database.fetch(SQL["note_addressee"], claim.id, claim.token, addressee)


async def fail(database: Database, claim: Claim[EventQueue], error: str) -> int | None:
    """Returns the event that was waiting for this one, if any."""
    rows = await database.fetch(SQL["fail"], claim.id, claim.token, storable(error))
    return rows[0][0] if rows else None


async def enqueue(
    database: Database,
    kind: str,
    payload: str,
    dedup_key: str | None,
    run_at: datetime | None,
    *,
    replace: bool = False,
) -> int:
    with _refusals():
        event_id: int = await database.fetch_value(
            SQL["enqueue"], kind, payload, dedup_key, run_at, replace
        )
    return event_id


async def is_repeat(
    database: Database, kind: str, payload: str, dedup_key: str | None, run_at: datetime | None
) -> bool:
    """Whether, if it were enqueued with `replace`, its key would still stop it as a duplicate."""
    with _refusals():
        return bool(await database.fetch_value(SQL["is_repeat"], kind, payload, dedup_key, run_at))


async def preview(database: Database, kind: str, payload: str, dedup_key: str | None) -> Event:
    """The event that `enqueue` would make, later than every real one. It writes nothing."""
    with _refusals():
        [row] = await database.fetch(SQL["preview"], kind, payload, dedup_key, LAST_ID)
    return Event(Claim(LAST_ID, 0, EventQueue("preview"), due_at=row[1]), kind, *row)


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except (asyncpg.DataError, asyncpg.StatementTooComplexError) as error:
        raise Refused(str(error).removeprefix("tocsin: ")) from error


async def summary(database: Database, event_id: int) -> Json | None:
    text = await database.fetch_value(SQL["summary"], event_id)
    return None if text is None else dict(json.loads(text))
