"""Splits a released batch that one message cannot carry."""

from collections.abc import Sequence
from typing import Any

from storage.batches import releasing
from storage.batches.records import Item
from storage.batches.releasing import Release, Sent
from storage.connection.database import Connection
from storage.records import Delivery, Outcome, Verdict
from storage.sql import load_queries

SQL = load_queries("batches/splitting")

# What is left of the delivery waits a moment, so that the older events usually arrive first.
SPLIT = Outcome(Verdict.DEFERRED, "being_split", retry_after=1)


async def split(
    connection: Connection, send: Delivery[Any], parts: Sequence[Sequence[int]]
) -> Outcome:
    """Makes each list of events a batch with a delivery of its own, unless the claim is lost."""
    arrays = ["{" + ",".join(map(str, part)) + "}" for part in parts]
    rows = await connection.fetch(SQL["split"], send.id, send.claim, arrays)
    sent = [
        Sent(id_, size, ready_at, [Item(max(ids), 0, None, None)], stale_at, to, to_hash, platform)
        for id_, size, ready_at, ids, stale_at, to, to_hash, platform in rows
    ]
    await releasing.write(connection, Release(sent=sent), device_platforms=())
    return SPLIT
