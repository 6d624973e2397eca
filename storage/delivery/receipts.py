"""A provider's later word: what became of a send that it took, or what a person replied."""

from enum import Enum, auto
from uuid import UUID

from attrs import frozen

from storage.connection.database import Connection, Database
from storage.delivery import feedback
from storage.records import Outcome, Verdict
from storage.sql import load_queries

SQL = load_queries("delivery/receipts")

BOUNCED = "bounced"
COMPLAINT = "complaint"


@frozen(kw_only=True)
class Receipt:
    """Of one attempt at a message. The provider took it, if nothing more is said.

    `send` is the delivery's id and public id.
    """

    provider: str
    workspace: str | None  # Whose own account reports it.
    provider_id: str | None
    send: tuple[int, UUID] | None = None
    address: str | None = None
    address_hash: UUID | None = None
    may_be_of_a_copy: bool = False  # Another address than the delivery's is then a cc's or bcc's.
    is_delivered: bool = False
    failure: Outcome | None = None
    suppress_as: str | None = None

    @property
    def is_handed_back(self) -> bool:
        """Whether the message was not at fault, so that the delivery goes back to its queue."""
        return self.failure is not None and self.failure.verdict not in (Verdict.DROP, Verdict.GONE)

    @property
    def outcome(self) -> str:
        """In `delivery_attempts`."""
        if self.is_handed_back:
            return Verdict.PAUSED.value
        if self.failure:
            return self.failure.verdict.value
        return "delivered" if self.is_delivered else "sent"


class Effect(Enum):
    RECORDED = auto()
    NONE = auto()  # It is no news, or is not about a delivery of ours.
    TOO_EARLY = auto()  # It may be about a delivery whose id we have yet to learn.


async def record(database: Database, receipt: Receipt) -> tuple[Effect, str | None]:
    """Also gives the delivery's medium.

    The same receipts leave the same status, in any order and however often they come.
    """
    return await database.transact(_record, receipt)


async def _record(connection: Connection, receipt: Receipt) -> tuple[Effect, str | None]:
    who, failure, workspace = receipt.address_hash, receipt.failure, receipt.workspace
    # Asked before the look-up, or an answer that is recorded between the two would hide from both.
    is_by_id = receipt.provider_id and not receipt.send
    was_awaited = is_by_id and await connection.fetchval(SQL["awaits_answer"], who, workspace)
    if receipt.send:
        send = await connection.fetchrow(SQL["lock_send"], *receipt.send, workspace)
    else:
        send = await connection.fetchrow(SQL["lock_by_provider_id"], receipt.provider_id, workspace)
    if send is None and not receipt.send and receipt.may_be_of_a_copy:
        named = receipt.provider_id, who, workspace
        send = await connection.fetchrow(SQL["lock_by_smtp_reply"], *named)

    if who and receipt.suppress_as == COMPLAINT:  # It changes nothing about the delivery.
        await connection.execute(SQL["suppress"], who, workspace, COMPLAINT, None)
        await _add_feedback(connection, receipt, send["id"] if send else None)
        return Effect.NONE, None

    if send is None or (receipt.may_be_of_a_copy and who != send["address_hash"]):
        if who and failure and failure.reason == BOUNCED:
            await connection.execute(SQL["suppress"], who, workspace, receipt.suppress_as, None)
        if send and who and failure:
            await connection.execute(SQL["refuse_copy"], send["id"])
        is_early = send is None and was_awaited
        if failure and failure.reason == BOUNCED and not is_early:
            await _add_feedback(connection, receipt, send["id"] if send else None)
        return Effect.TOO_EARLY if is_early else Effect.NONE, None

    # What went by the provider's SMTP is known to us by the words of that server's reply.
    ids = [receipt.provider_id, send["provider_id"]]
    is_by_its_api = send["provider"] in (None, receipt.provider)
    attempt = next(filter(None, ids if is_by_its_api else reversed(ids)), send["public_id"].hex)
    error = failure and failure.error
    if not await connection.fetch(SQL["log"], send["id"], attempt, receipt.outcome, error):
        return Effect.NONE, None
    status = await connection.fetchval(SQL["settle"], send["id"])
    if status == "failed" and receipt.is_handed_back:
        await connection.execute(SQL["queue_again"], send["id"])
    if who and receipt.suppress_as:
        await connection.execute(SQL["suppress"], who, workspace, receipt.suppress_as, send["id"])
        await _add_feedback(connection, receipt, send["id"])
    return Effect.RECORDED, send["medium"]


async def _add_feedback(connection: Connection, receipt: Receipt, delivery_id: int | None) -> None:
    if (reason := receipt.suppress_as) and (who := receipt.address_hash):
        await feedback.add_suppression(
            connection, reason, delivery_id, who, receipt.address, receipt.workspace
        )


async def suppress(
    database: Database, address_hash: UUID, workspace: str | None, reason: str
) -> None:
    """An address that is already suppressed keeps its first reason."""
    await database.fetch(SQL["suppress"], address_hash, workspace, reason, None)


async def bind_nonce(database: Database, signature: bytes, digest: bytes) -> bytes:
    """Returns the digest of the first body that came with this signature."""
    return bytes(await database.fetch_value(SQL["bind_nonce"], signature, digest))


async def heed_reply(
    database: Database,
    provider_id: str,
    address: str,
    address_hash: UUID,
    workspace: str | None,
    suppress_as: str | None,
) -> bool:
    """Suppresses an address, or with no reason restores it. False for a reply heard before.

    It is feedback only if it changes something, which "yes" to an ordinary text does not.
    """

    async def heed(connection: Connection) -> bool:
        reply = provider_id, address_hash, workspace, suppress_as is None
        if not await connection.fetch(SQL["hear_reply"], *reply):
            return False
        # A person's own word replaces any other reason, so that `revive` cannot lift it.
        former = await connection.fetchval(SQL["unsuppress"], address_hash, workspace)
        if suppress_as:
            await connection.execute(SQL["suppress"], address_hash, workspace, suppress_as, None)
        if former != suppress_as:
            await feedback.add_opt_out(
                connection, address_hash, address, is_stop=bool(suppress_as), workspace=workspace
            )
        return True

    return await database.transact(heed)
