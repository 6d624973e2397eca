"""Finds the email that a reply answers, and stores the reply as feedback."""

from collections.abc import Sequence
from typing import NamedTuple
from uuid import UUID

from storage.connection.database import Connection, Database
from storage.sql import load_queries

SQL = load_queries("delivery/feedback")


class Mailed(NamedTuple):
    """`senders` are the hashes of the address that it went to, and of that user's present one.

    A reply now would make `exchanges` quick ones in a row between that person and the application.
    """

    delivery_id: int
    message_id: str
    kind: str
    senders: Sequence[UUID | None]
    exchanges: int


async def mailed(
    database: Database, delivery_ids: Sequence[int], workspace: str | None
) -> dict[int, Mailed]:
    rows = await database.fetch(SQL["mailed"], delivery_ids, workspace)
    return {row[0]: Mailed(*row) for row in rows}


async def add_reply(database: Database, email: Mailed, data: str, identity: str) -> bool:
    """False if that email already has a reply with this identity."""

    async def add(connection: Connection) -> bool:
        id_ = await connection.fetchval(SQL["add_reply"], email.delivery_id, data, identity)
        await connection.execute(SQL["count_exchanges"], id_, email.exchanges)
        return id_ is not None

    return await database.transact(add)
