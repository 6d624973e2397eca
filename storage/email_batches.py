"""The members and bytes of a call to Resend, kept so that it can be repeated exactly."""

import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple
from uuid import UUID

from storage.database import Database
from storage.records import Address, Delivery
from storage.sql import load_queries

SQL = load_queries("email_batches")


class EmailBatch(NamedTuple):
    """`wanted` and each of the `shortenings` are positions among the emails of `body`."""

    body: bytes
    wanted: set[int]
    shortenings: list[list[int]]


async def freeze(
    database: Database, key: UUID, body: bytes, members: Sequence[Delivery[Address]]
) -> bool:
    """Commits a batch, its members in order. False, with no change, if a claim has been lost."""
    return bool(await database.fetch_value(SQL["freeze"], key, body, *_fence(members)))


async def read(database: Database, key: UUID) -> EmailBatch | None:
    for body, wanted, shortenings in await database.fetch(SQL["read"], key):
        return EmailBatch(body, set(wanted), json.loads(shortenings))
    return None


async def note_shortening(database: Database, key: UUID, positions: Sequence[int]) -> None:
    await database.fetch(SQL["note_shortening"], key, positions)


async def mark_sent(database: Database, key: UUID, provider_ids: Mapping[int, str | None]) -> None:
    """`provider_ids` has the position of each email that was accepted."""
    await database.fetch(SQL["mark_sent"], key, list(provider_ids), list(provider_ids.values()))


async def mark_failed(
    database: Database, provider_id: str, error: str, address_hashes: Sequence[UUID]
) -> bool:
    """Notes that an email which Resend took did not reach these of its readers.

    False if it is too early to tell which email that is.
    """
    return bool(await database.fetch_value(SQL["mark_failed"], provider_id, error, address_hashes))


async def thaw(database: Database, members: Sequence[Delivery[Address]]) -> bool:
    """Takes emails out of their batch. False, with no change, if a claim has been lost."""
    return bool(await database.fetch_value(SQL["thaw"], *_fence(members)))


def _fence(members: Sequence[Delivery[Address]]) -> tuple[list[int], list[int]]:
    return [member.id for member in members], [member.claim for member in members]
