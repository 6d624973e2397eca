"""Addresses that want no more of one category's email, or that must get none at all."""

from collections.abc import Sequence
from uuid import UUID

from storage.database import Database
from storage.sql import load_queries

SQL = load_queries("opt_outs")


async def is_unsubscribed(database: Database, address_hash: UUID, category: str) -> bool:
    return bool(await database.fetch_value(SQL["is_unsubscribed"], address_hash, category))


async def unsubscribe(database: Database, address_hash: UUID, category: str) -> None:
    await database.fetch(SQL["unsubscribe"], address_hash, category)


async def resubscribe(database: Database, address_hash: UUID, category: str) -> None:
    await database.fetch(SQL["resubscribe"], address_hash, category)


async def suppress(database: Database, address_hashes: Sequence[UUID], reason: str) -> None:
    """An address that is already suppressed keeps its first reason."""
    await database.fetch(SQL["suppress"], address_hashes, reason)
