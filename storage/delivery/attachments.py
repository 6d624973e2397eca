"""The files that go with an event's mail. They are written and read a part at a time."""

import io
from typing import IO
from uuid import UUID

from storage.connection.database import Connection, Database
from storage.sql import load_queries

SQL = load_queries("delivery/attachments")

# About 256 KiB. 57 bytes make one line of base64, so parts can be encoded one by one.
PART = 57 * 4608


async def size(database: Database, event_id: int, key: UUID) -> int:
    """0 if it is not stored."""
    return int(await database.fetch_value(SQL["size"], event_id, key) or 0)


async def part(database: Database, event_id: int, key: UUID, number: int) -> bytes | None:
    content: bytes | None = await database.fetch_value(SQL["part"], event_id, key, number)
    return content


async def store(connection: Connection, event_id: int, key: UUID, file: IO[bytes]) -> None:
    """The first to be stored under a key stays, since a provider may have been sent it."""
    file.seek(0)
    for number, content in enumerate(iter(lambda: file.read(PART), b"")):
        if not await connection.fetch(SQL["add_part"], event_id, key, number, content):
            return


async def store_bytes(connection: Connection, event_id: int, key: UUID, content: bytes) -> None:
    await store(connection, event_id, key, io.BytesIO(content))
