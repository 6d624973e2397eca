"""Filtered lists of events and of what came of them, newest first.

A filter may match one event in a million, and an index for each would slow every enqueue. So the
events are read a stretch at a time, in short queries, until the page is full or time is up.
"""

import json
import time
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from attrs import frozen

from storage.connection.database import Connection, Database
from storage.reports import explanations
from storage.reports.explanations import Entry
from storage.sql import load_queries

SQL = load_queries("reports/lists")

FIRST_STRETCH = 256
# A stretch grows while it takes less than this, and shrinks if it takes several times as long.
QUICK_QUERY = 0.05
PATIENCE = 1.5

# Planned for each call, so that filters which are not set drop out.
READING = """set transaction read only; set local enable_seqscan = off;
    set local plan_cache_mode = force_custom_plan"""
_DETAILS = {"events": explanations.read_events, "deliveries": explanations.read_deliveries}


@frozen(kw_only=True)
class Filter:
    """None lets everything through. `media` has both media and platforms."""

    event: int | None = None
    kind: str | None = None
    workspace: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    status: str | None = None
    media: Sequence[str] | None = None
    reason: str | None = None

    @property
    def is_of_failures(self) -> bool:
        return self.status in ("failed", "given_up")

    @property
    def has_own_time(self) -> bool:
        return self.is_of_failures or self.status == "unsubscribed"


class Place(NamedTuple):
    """A list goes on at this event: with its rows after `key`, or with all of them."""

    event_id: int
    key: str | None = None


@frozen
class Listing:
    """`searched_to` is set if time ran out before the page was full."""

    rows: Sequence[Entry]
    next: Place | None = None
    searched_to: datetime | None = None


async def read(
    database: Database, name: str, only: Filter, start: Place | None, size: int
) -> Listing:
    if name == "feedback":
        return await _feedback(database, only, start, size)
    if name == "accounts":
        return await _accounts(database, only, start, size)
    deadline = time.monotonic() + PATIENCE
    [(first, last)] = await database.fetch(SQL["extent"])
    if first is None:
        return Listing([])
    if only.event is not None:
        first = last = only.event
    place = start if start and start.event_id <= last else Place(last)
    rows: list[Entry] = []
    stretch, knows_first = FIRST_STRETCH, only.since is None or only.has_own_time
    while place.event_id >= first:
        low, began = max(first, place.event_id - stretch + 1), time.monotonic()
        rows += await database.transact(_stretch, name, only, low, place, size + 1 - len(rows))
        if len(rows) > size:
            rest = Place(rows[size - 1]["event_id"], rows[size - 1]["key"])
            return Listing(await _detailed(database, name, rows[:size]), rest)
        place, stretch = Place(low - 1), _resized(stretch, time.monotonic() - began)
        if not knows_first and low > first:
            first = max(first, await first_since(database, only.since) or low)
            knows_first = True
        if time.monotonic() > deadline and low > first:
            reached = await database.fetch_value(SQL["reached"], low)
            return Listing(await _detailed(database, name, rows), place, reached)
    return Listing(await _detailed(database, name, rows))


async def _feedback(database: Database, only: Filter, start: Place | None, size: int) -> Listing:
    """It need not be about an event, so its `Place` has its own id. Its status is its type."""
    asked = start and start.event_id, only.status, only.kind, only.workspace, only.since
    rows = await _entries(database, "feedback", *asked, size + 1, only.until)
    return Listing(rows[:size], Place(rows[size - 1]["id"]) if len(rows) > size else None)


async def _accounts(database: Database, only: Filter, start: Place | None, size: int) -> Listing:
    """Its `Place` has the number of rows on the pages before."""
    skipped = start.event_id if start else 0
    rows = await _entries(database, "accounts", only.status, only.workspace, skipped, size + 1)
    return Listing(rows[:size], Place(skipped + size) if len(rows) > size else None)


async def _entries(database: Database, name: str, *terms: object) -> list[Entry]:
    rows = await database.fetch(f"select to_json(entry) from ({SQL[name]}) entry", *terms)
    return [json.loads(row[0]) for row in rows]


async def first_since(database: Database, since: datetime | None) -> int | None:
    found: int | None = await database.fetch_value(SQL["first_since"], since)
    return found


def _resized(stretch: int, seconds: float) -> int:
    if seconds < QUICK_QUERY:
        return stretch * 4
    return max(1, stretch // 2) if seconds > 6 * QUICK_QUERY else stretch


async def _stretch(
    connection: Connection, name: str, only: Filter, low: int, place: Place, limit: int
) -> list[Entry]:
    await connection.execute(READING)
    query = f"select to_json(entry) from ({SQL['asked']}{SQL[name]}{SQL['ending']}) entry"
    terms = only.kind, only.workspace, only.since, only.until, only.status, only.media, only.reason
    rows = await connection.fetch(query, low, *place, only.event, *terms, limit)
    return [json.loads(row[0]) for row in rows]


async def _detailed(database: Database, name: str, rows: list[Entry]) -> list[Entry]:
    if name not in _DETAILS or not rows:
        return rows

    async def details(connection: Connection) -> list[Entry]:
        await connection.execute(READING)
        return await _DETAILS[name](connection, [each["id"] for each in rows])

    by_id = {each["id"]: each for each in await database.transact(details)}
    return [by_id[each["id"]] for each in rows if each["id"] in by_id]
