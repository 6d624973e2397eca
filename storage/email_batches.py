"""The members and bytes of a call to Resend, kept so that it can be repeated exactly."""

from collections.abc import Sequence
from uuid import UUID

from storage.database import Database
from storage.records import Delivery, Mailbox
from storage.sql import load_queries

SQL = load_queries("email_batches")


async def freeze(
    database: Database, key: UUID, body: bytes, members: Sequence[Delivery[Mailbox]]
) -> bool:
    """Commits a batch, its members in order. False, with no change, if a claim has been lost."""
    return bool(await database.fetch_value(SQL["freeze"], key, body, *_fence(members)))


async def body(database: Database, key: UUID) -> bytes | None:
    frozen: bytes | None = await database.fetch_value(SQL["body"], key)
    return frozen


async def thaw(database: Database, members: Sequence[Delivery[Mailbox]]) -> bool:
    """Takes emails out of their batch. False, with no change, if a claim has been lost."""
    return bool(await database.fetch_value(SQL["thaw"], *_fence(members)))


def _fence(members: Sequence[Delivery[Mailbox]]) -> tuple[list[int], list[int]]:
    return [member.id for member in members], [member.claim for member in members]
