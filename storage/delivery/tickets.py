"""Pushes that a provider has queued, and of which it must later be asked what became."""

from collections.abc import Collection

from storage.connection.database import Database, Row
from storage.delivery.deliveries import claims_of, queue_of
from storage.records import Content, Delivery, Device
from storage.sql import load_queries

SQL = load_queries("delivery/tickets")


async def claim(
    database: Database, platform: str, most: int, *, again_in: float, kept_for: float
) -> dict[str, Delivery[Device]]:
    """By the provider's id for each. They have neither their text nor their device's address."""
    rows = await database.fetch(SQL["claim"], platform, most, again_in, kept_for)
    return {row["provider_id"]: _delivery(row) for row in rows}


async def close(database: Database, arrived: Collection[Delivery[Device]]) -> None:
    await database.fetch(SQL["close"], *claims_of(arrived))


def _delivery(row: Row) -> Delivery[Device]:
    queue = queue_of(row)
    return Delivery(
        id=row["id"],
        claim=row["claim"],
        event_id=row["event_id"],
        platform=queue.platform,
        concurrency_key=queue.concurrency_key,
        priority=queue.priority,
        attempts=row["attempts"],
        target=Device(row["device_id"], row["registration"], row["finished_at"], ""),
        content=Content("", None, ""),
        unconfirmed_attempts=row["unconfirmed"],
    )
