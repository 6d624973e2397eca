"""What every daemon on one database shares."""

from datetime import datetime
from typing import NamedTuple

from storage.connection.database import Database
from storage.sql import load_queries

SQL = load_queries("connection/installation")


class Identity(NamedTuple):
    """Whose database this is. A copy of it still has the original's, which is how it is noticed."""

    environment: str
    app_url: str | None

    def admits(self, other: "Identity") -> bool:
        return self.environment == other.environment and self.app_url in (None, other.app_url)

    def __str__(self) -> str:
        return f"{self.environment} " + (
            f"at {self.app_url}" if self.app_url else "with no app_url"
        )


async def signing_key(database: Database) -> bytes:
    """The key that signs unsubscribe links and read receipts."""
    key: bytes = await database.fetch_value(SQL["signing_key"])
    return key


async def identity(database: Database) -> Identity | None:
    """None until a daemon has started on it."""
    return next((Identity(*row) for row in await database.fetch(SQL["identity"])), None)


async def adopt(database: Database, own: Identity, *, only_if_admitted: bool = False) -> None:
    await database.fetch(SQL["adopt"], *own, only_if_admitted)


async def last_heartbeat(database: Database) -> datetime | None:
    """Of any daemon, if it was in the last few seconds."""
    at: datetime | None = await database.fetch_value(SQL["last_heartbeat"])
    return at
