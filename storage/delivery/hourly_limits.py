"""Counts what each address is sent of each kind in an hour, exactly, whichever daemon sends it."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any
from uuid import UUID

from attrs import frozen

from storage.connection.database import Database
from storage.delivery.deliveries import claims_of
from storage.records import Delivery
from storage.sql import load_queries

SQL = load_queries("delivery/hourly_limits")

# The error of a send that waits for it.
HOURLY_LIMIT = "hourly_limit"
MOST_COUNTED = 100_000
MOST_SHOWN = 10


@frozen
class Limited:
    """The sends of one kind and workspace that wait, and how many `addresses` they are for."""

    medium: str
    kind: str
    workspace: str | None
    waiting: int
    addresses: int


async def admit(database: Database, sends: Sequence[Delivery[Any]], limit: int) -> dict[int, float]:
    """Counts those that have room. For the others, by id, the seconds until there is some."""
    return {row[0]: row[1] for row in await database.fetch(SQL["admit"], *claims_of(sends), limit)}


async def would_wait(
    database: Database, addresses: Collection[UUID], kind: str, workspace: str | None, limit: int
) -> dict[UUID, datetime]:
    """For a dry run, which counts nothing: until when each address that has no room has none."""
    rows = await database.fetch(SQL["would_wait"], list(addresses), kind, workspace, limit)
    return {row[0]: row[1] for row in rows}


async def waiting(database: Database) -> list[Limited]:
    """The largest first."""
    return [Limited(*row) for row in await database.fetch(SQL["waiting"], MOST_COUNTED, MOST_SHOWN)]


async def exceeded(database: Database, platform: str, limit: int) -> dict[str, int]:
    """The kinds of which one address was lately sent more in an hour, each with its most."""
    rows = await database.fetch(SQL["exceeded"], platform, limit, MOST_COUNTED)
    return {row[0]: row[1] for row in rows}
