"""A provider's later word: what became of a send that it took, or what a person replied."""

from uuid import UUID

from attrs import frozen

from storage.connection.database import Connection, Database
from storage.records import Outcome, Verdict
from storage.sql import load_queries

SQL = load_queries("delivery/receipts")


@frozen
class Receipt:
    """Of the copy that the provider calls `provider_id`. It was taken, if nothing more is said.

    `address_hash` is suppressed if the `failure` says that it is gone. A failure that pauses
    the provider puts the send back in its queue.
    """

    provider_id: str
    is_delivered: bool = False
    failure: Outcome | None = None
    address_hash: UUID | None = None

    @property
    def outcome(self) -> str:
        """In `delivery_attempts`."""
        if self.failure:
            return self.failure.verdict.value
        return "delivered" if self.is_delivered else "sent"


async def record(database: Database, receipt: Receipt, send: tuple[int, UUID] | None) -> bool:
    """`send` is the delivery's id and public id, if known. False if the receipt is no news.

    The same receipts leave the same status, in any order and however often they come.
    """
    return await database.transact(_record, receipt, send)


async def _record(connection: Connection, receipt: Receipt, send: tuple[int, UUID] | None) -> bool:
    if send:
        delivery_id = await connection.fetchval(SQL["lock_send"], *send)
    else:
        delivery_id = await connection.fetchval(SQL["lock_by_provider_id"], receipt.provider_id)
    if delivery_id is None:
        return False
    failure = receipt.failure
    error = failure and ": ".join(filter(None, (failure.reason, failure.reply)))
    if not await connection.fetch(
        SQL["log"], delivery_id, receipt.provider_id, receipt.outcome, error
    ):
        return False
    status = await connection.fetchval(SQL["settle"], delivery_id)
    if status == "failed" and failure and failure.verdict is Verdict.PAUSED:
        await connection.execute(SQL["queue_again"], delivery_id)
    if failure and failure.verdict is Verdict.GONE and receipt.address_hash:
        await connection.execute(SQL["suppress"], receipt.address_hash, failure.reason, delivery_id)
    return True


async def heed_reply(
    database: Database, provider_id: str, address_hash: UUID, suppress_as: str | None
) -> bool:
    """Suppresses an address, or with no reason restores it. False for a reply heard before."""
    return bool(await database.fetch(SQL["heed_reply"], provider_id, address_hash, suppress_as))
