"""Claims deliveries, and records how each attempt ended."""

import json
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from attrs import astuple, define, frozen

from storage.connection.database import Database, Row
from storage.records import (
    NO_BRAND,
    Address,
    Brand,
    Claim,
    Content,
    Delivery,
    DeliveryQueue,
    Destination,
    Device,
    Json,
    Priority,
    Share,
    Webhook,
)
from storage.sql import columns, load_queries

SQL = load_queries("delivery/deliveries")

# Begins the error of a send that waits because its provider refuses whom it is from.
SENDER_REFUSED = "sender_refused"
# A send takes one more slot for each this much of its text.
BYTES_PER_SLOT = 256 * 1024
MOST_COUNTED = 100_000
MOST_HOLDS_SHOWN = 50


@define
class Claimed:
    """With `obsolete`, the reason not to send it, the delivery may lack its target and its text."""

    claim: Claim[DeliveryQueue]
    delivery: Delivery[Any]
    obsolete: str | None


class Ending(NamedTuple):
    """`logged_as` is its outcome in `attempts`, and `dead_because` switches its address off.

    Without `unconfirmed_attempts`, the stored count stands. With `stale_after`, it is due
    after the `wait`.
    """

    id: int
    claim: int
    status: str
    spends_attempt: bool
    wait: float
    error: str | None
    provider_id: str | None
    logged_as: str | None
    dead_because: str | None
    revision: int | None
    unconfirmed_attempts: int | None
    receipt_in: float | None
    stale_after: float | None
    wait_reason: str | None


@frozen
class Held:
    """A workspace's sends that wait for their sender to be accepted. Its age is in seconds."""

    medium: str
    workspace: str | None
    reason: str
    waiting: int
    oldest_age: float


class _Shared(NamedTuple):
    content: Content
    data: Json | None = None
    workspace: str | None = None
    enqueued_at: datetime | None = None
    channel: str | None = None
    brand: Brand = NO_BRAND
    call_body: bytes = b""


_NO_TEXT = _Shared(Content(type="", category=None, title=""))


async def scan(
    database: Database, platforms: Collection[str]
) -> list[tuple[DeliveryQueue, datetime]]:
    """The queues that have due work, each with the time that its first is due."""
    return [(queue_of(row), row[3]) for row in await database.fetch(SQL["scan"], list(platforms))]


def queue_of(row: Row) -> DeliveryQueue:
    """For a row that begins with a delivery's platform, concurrency key and priority."""
    return DeliveryQueue(row[0], row[1], Priority(row[2]))


async def claim(
    database: Database,
    shares: Sequence[Share[DeliveryQueue]],
    envelopes_left: Sequence[str] = (),
    daemon: UUID | None = None,
    bytes_per_slot: int = BYTES_PER_SLOT,
) -> list[Claimed]:
    queues = {astuple(share.queue): share.queue for share in shares}
    asked = [(*astuple(share.queue), *share.after, share.quota) for share in shares]
    rows = await database.fetch(
        SQL["claim"], *columns(asked, 6), envelopes_left, daemon, bytes_per_slot
    )
    texts = {(row["event_id"], row["variant"]): _shared(row) for row in rows if row["type"]}
    return [
        _claimed(
            row,
            queues[row["medium"], row["concurrency_key"], row["priority"]],
            texts.get((row["event_id"], row["variant"]), _NO_TEXT),
        )
        for row in rows
    ]


def _shared(row: Row) -> _Shared:
    names = "type", "category", "title", "body", "url", "html", "locale", "plain_body", "extras"
    content = Content(**{name: row[name] for name in names})
    data = row["data"] and json.loads(row["data"])
    brand = Brand(*row["brand"] or ())
    of_event = row["workspace"], row["enqueued_at"], row["channel"]
    return _Shared(content, data, *of_event, brand, row["call_body"])


def _claimed(row: Row, queue: DeliveryQueue, shared: _Shared) -> Claimed:
    lacks_text = shared is _NO_TEXT and not (row["batch_id"] or row["revises"])
    obsolete = row["obsolete"] or ("erased" if lacks_text else None)
    delivery = Delivery(
        id=row["id"],
        claim=row["claim"],
        event_id=row["event_id"],
        platform=queue.platform,
        concurrency_key=queue.concurrency_key,
        priority=queue.priority,
        attempts=row["attempts"],
        target=None if obsolete else _destination(row),
        content=shared.content,
        data=shared.data,
        call_body=shared.call_body,
        user_id=row["user_id"],
        notification_id=row["notification_id"],
        expires_at=row["expires_at"],
        batch_id=row["batch_id"],
        channel=shared.channel,
        workspace=shared.workspace,
        enqueued_at=shared.enqueued_at,
        unconfirmed_attempts=row["unconfirmed"],
        provider=row["provider"],
        provider_workspace=row["provider_workspace"],
        revises=row["revises"],
        brand=shared.brand,
        weight=row["weight"],
    )
    claim = Claim(delivery.id, delivery.claim, queue, row["due_at"], delivery.weight)
    return Claimed(claim, delivery, obsolete)


def _destination(row: Row) -> Destination:
    if row["device_id"] is not None:
        return Device(
            row["device_id"],
            row["registration"],
            row["registered_at"],
            row["device_address"],
            row["p256dh"],
            row["auth"],
            row["environment"],
        )
    if row["webhook_id"] is not None:
        secrets = tuple(row["secrets"])
        return Webhook(
            row["webhook_id"],
            row["revision"],
            row["webhook_url"],
            secrets,
            row["public_id"],
            row["format"],
        )
    return Address(row["address"], row["public_id"], row["batch_key"], row["batch_position"])


async def release(
    database: Database, daemon: UUID, kept: Collection[int], platforms: Collection[str]
) -> None:
    await database.fetch(SQL["release"], daemon, kept, list(platforms))


async def renew(database: Database, claims: Collection[Claim[DeliveryQueue]]) -> None:
    await database.fetch(SQL["renew"], *columns([(each.id, each.token) for each in claims], 2))


async def obsolete(database: Database, sends: Sequence[Delivery[Any]]) -> dict[int, str | None]:
    """For each whose claim still holds, by id, the reason not to send it, if there is one."""
    return {row[0]: row[1] for row in await database.fetch(SQL["obsolete"], *claims_of(sends))}


def claims_of(sends: Collection[Delivery[Any]]) -> tuple[list[int], list[int]]:
    """Their ids and claims, for a query that must leave alone any whose claim has been lost."""
    return [each.id for each in sends], [each.claim for each in sends]


async def readdress(
    database: Database, send: Delivery[Address], address: str, address_hash: UUID
) -> None:
    await database.fetch(SQL["readdress"], send.id, send.claim, address, address_hash)


async def held(database: Database) -> list[Held]:
    """Whichever daemon found them, and the largest first."""
    return [Held(*row) for row in await database.fetch(SQL["held"], MOST_COUNTED, MOST_HOLDS_SHOWN)]


async def lift_hold(database: Database, concurrency_key: str) -> None:
    await database.fetch(SQL["lift_hold"], concurrency_key)


async def record(database: Database, endings: Sequence[Ending]) -> None:
    """Safe to repeat. An ending whose claim has been lost changes nothing."""
    await database.fetch(SQL["record"], *columns(endings, len(Ending._fields)))
