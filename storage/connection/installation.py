"""What every daemon on one database shares."""

from storage.connection.database import Database


async def signing_key(database: Database) -> bytes:
    """The key that signs unsubscribe links and read receipts."""
    key: bytes = await database.fetch_value("select signing_key from installation")
    return key
