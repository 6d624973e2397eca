"""Adds events to batches, inside the transaction of the page or the release that brings them."""

import json
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from operator import itemgetter
from typing import NamedTuple

import asyncpg

from storage.batches.records import BYTES_SHOWN, BatchKey, Member, State, Terms
from storage.connection.database import Connection, Database, DatabaseBusy
from storage.records import Event
from storage.sql import columns, load_queries

SQL = load_queries("batches/joining")

Cohorts = Sequence[tuple[BatchKey, Sequence[str]]]


class Open(NamedTuple):
    """The open batches of some of a cohort's recipients, which are all in one state."""

    recipients: Sequence[str]
    ids: Sequence[int]
    state: State


class Opening(NamedTuple):
    """A new batch for each of the recipients."""

    recipients: Sequence[str]
    key: BatchKey
    terms: Terms
    state: State
    members: Sequence[Member]
    is_open: bool = True
    address: str | None = None


class Joining(NamedTuple):
    """New members for batches that exist, and the state that they leave them in."""

    batches: Open
    medium: str
    members: Sequence[Member]


class KeptPayload(NamedTuple):
    """`is_only_shown` says that no batch needs more of it than an inbox row's `shown_fields`."""

    event: Event
    shown_fields: Collection[str]
    is_only_shown: bool
    is_for_still: bool


async def lock_open(connection: Connection, cohorts: Cohorts) -> list[list[Open]]:
    """For each key and its recipients, the open batches that they have."""
    return await _find(connection, "lock_open", cohorts)


async def find_unread(database: Database, cohorts: Cohorts) -> list[list[Open]]:
    """The same without a lock, and only the batches whose inbox rows are unread."""
    return await _find(database, "find_unread", cohorts)


async def _find(source: Database | Connection, query: str, cohorts: Cohorts) -> list[list[Open]]:
    found: list[list[Open]] = [[] for _ in cohorts]
    asked = [
        {"cohort": number, "key_hash": key.hash, "medium": key.medium, "recipients": recipients}
        for number, (key, recipients) in enumerate(cohorts)
    ]
    rows = await source.fetch(SQL[query], _json(asked)) if asked else []
    for number, recipients, ids, *state in rows:
        found[number].append(Open(recipients, ids, State(*state)))
    return found


async def write(
    connection: Connection, openings: Sequence[Opening], joinings: Sequence[Joining]
) -> None:
    if openings:
        await connection.execute(SQL["open"], _json([_opening(each) for each in openings]))
    if joinings:
        await connection.execute(SQL["join"], _json([_joining(each) for each in joinings]))


async def leave_digests(connection: Connection, leaving: Sequence[tuple[int, str, str]]) -> None:
    """Each is an event, a user and a medium."""
    if leaving:
        await connection.execute(SQL["leave_digests"], *columns(leaving, 3))


@contextmanager
def racing() -> Iterator[None]:
    """Around a transaction that opens batches: if another daemon was first, it is to be redone."""
    try:
        yield
    except asyncpg.UniqueViolationError as error:
        if error.constraint_name != "one_open_batch":
            raise
        raise DatabaseBusy("another daemon opened the same batch") from error


def _opening(opening: Opening) -> dict[str, object]:
    key, terms = opening.key, opening.terms
    return {
        **key._asdict(),
        **opening.state._asdict(),
        **_members(opening.members),
        "recipients": opening.recipients,
        "address": opening.address,
        "key_hash": key.hash,
        "is_open": opening.is_open,
        "priority": terms.priority,
        "unless_read": terms.unless_read,
        "held_by": terms.held_by,
        "reopens_for": terms.reopens_for if opening.is_open else None,
    }


def _joining(joining: Joining) -> dict[str, object]:
    recipients, ids, state = joining.batches
    named = {"recipients": recipients, "ids": ids, "medium": joining.medium}
    return named | state._asdict() | _members(joining.members)


def _members(members: Sequence[Member]) -> dict[str, object]:
    return dict(zip(("event_ids", "variants", "expiries"), columns(members, 3), strict=True))


def _json(value: object) -> str:
    return json.dumps(value, default=lambda v: v.isoformat() if isinstance(v, datetime) else str(v))


async def keep_payloads(connection: Connection, kept: Sequence[KeptPayload]) -> None:
    if kept:
        await connection.execute(SQL["trimmed"] + SQL["keep_payloads"], *_to_trim(kept))


async def payloads(
    source: Database | Connection, event_ids: Sequence[int], unstored: Sequence[KeptPayload] = ()
) -> list[str]:
    """Oldest first. It leaves out retracted events, and the oldest if they are too large."""
    given = _to_trim([each for each in unstored if each.event.id in event_ids])
    rows = await source.fetch(SQL["trimmed"] + SQL["payloads"], *given, event_ids, BYTES_SHOWN)
    return [row[1] for row in rows]


def _to_trim(kept: Sequence[KeptPayload]) -> Sequence[Sequence[object]]:
    rows = [
        (event.id, event.payload, json.dumps(list(fields)), *flags)
        for event, fields, *flags in kept
    ]
    return columns(rows, 5)


async def any_withdrawn(source: Database | Connection, event_ids: Sequence[int]) -> bool:
    return bool((await source.fetch(SQL["any_withdrawn"], event_ids))[0][0])


async def already_joined(
    database: Database, event: Event, medium: str, recipients: Sequence[str]
) -> dict[str, bool]:
    """Who has a member from this event (True), or has had another with its dedup key (False)."""
    rows = await database.fetch(
        SQL["already_joined"], event.id, medium, recipients, event.key_hash, event.workspace
    )
    return {row[0]: row[1] for row in sorted(rows, key=itemgetter(1))}  # Its own comes last.
