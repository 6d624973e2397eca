"""What the sends that wait say about providers, whichever daemon tried them."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import NamedTuple

from attrs import frozen

from storage.connection.database import Database
from storage.sql import columns, load_queries

SQL = load_queries("reports/outages")

MOST_COUNTED = 100_000
MOST_EXAMINED = 1000


class Watched(NamedTuple):
    """One of the operator's providers, with the last answer from it that a daemon remembers."""

    provider: str
    platform: str
    answered_at: datetime | None


@frozen
class Unanswered:
    """The attempts that have failed since a provider last took a send."""

    provider: str
    attempts: int
    since: datetime
    until: datetime
    last_reply: str


@frozen
class HeldByAccount:
    """The sends that wait for a workspace's own account."""

    workspace: str
    provider: str
    medium: str
    state: str
    reason: str | None
    waiting: int


async def unanswered(
    database: Database, providers: Sequence[Watched], own_errors: Collection[str]
) -> list[Unanswered]:
    terms = *columns(providers, 3), list(own_errors), MOST_COUNTED, MOST_EXAMINED
    return [Unanswered(*row) for row in await database.fetch(SQL["unanswered"], *terms)]


async def account_states(database: Database) -> dict[str, int]:
    """How many of the workspaces' accounts are in each state."""
    return {row[0]: row[1] for row in await database.fetch(SQL["account_states"])}


async def held_by_accounts(
    database: Database, platforms: Sequence[tuple[str, str]]
) -> list[HeldByAccount]:
    """`platforms` pairs a provider with each platform that it sends to. The most held is first."""
    rows = await database.fetch(SQL["held_by_accounts"], *columns(platforms, 2), MOST_COUNTED)
    return [HeldByAccount(*row) for row in rows]
