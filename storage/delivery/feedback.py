"""Writes feedback: replies, and what providers say of an address."""

from collections.abc import Sequence
from typing import NamedTuple
from uuid import UUID

from storage.connection.database import Connection, Database
from storage.sql import load_queries

SQL = load_queries("delivery/feedback")

# The driver makes several copies of a parameter, so a file goes in parts. Their base64 can be
# joined, since this is a multiple of three.
PART = 3 * 128 * 1024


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


async def add_reply(
    database: Database, email: Mailed, data: str, contents: Sequence[bytes], identity: str
) -> bool:
    """False if that email already has a reply with this identity.

    The files that `data` lists get their `contents`, in base64.
    """

    async def add(connection: Connection) -> bool:
        file_numbers = []
        for number, content in enumerate(contents, 1):
            for start in range(0, len(content), PART):
                file_numbers.append(number)
                part = content[start : start + PART]
                await connection.execute(SQL["hold_part"], len(file_numbers), part)
        reply = email.delivery_id, data, identity, file_numbers
        id_ = await connection.fetchval(SQL["add_reply"], *reply)
        await connection.execute(SQL["count_exchanges"], id_, email.exchanges)
        return id_ is not None

    return await database.transact(add)


async def add_suppression(
    database: Database | Connection,
    reason: str,
    delivery_id: int | None,
    address_hash: UUID | None = None,
    address: str | None = None,
    workspace: str | None = None,
) -> None:
    """Safe to repeat. The address is the delivery's own, unless another is given.

    Without a delivery, `workspace` is that of the account which reported it.
    """
    about = address_hash, delivery_id, address, workspace
    await database.fetch(SQL["add_suppression"], reason, *about)


async def add_opt_out(
    connection: Connection,
    address_hash: UUID,
    address: str,
    *,
    is_stop: bool,
    workspace: str | None = None,
) -> None:
    await connection.execute(SQL["add_opt_out"], address_hash, address, is_stop, workspace)
