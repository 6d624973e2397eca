"""Cancels the unsent work of events that `enqueue(..., replace => true)` has replaced."""

from collections.abc import Sequence
from typing import get_args

from storage.connection.database import Connection, Database
from storage.operations import waiting
from storage.operations.waiting import Sort
from storage.sql import load_queries

SQL = load_queries("erasure/replacements")

REPLACED = "replaced"
ROWS_PER_STEP = 1000


async def carry_out(database: Database, ids: Sequence[int]) -> bool:
    """For the replacements with these ids. It is safe to repeat, and makes no more work."""
    replaced = [row[0] for row in await database.retrying(database.fetch, SQL["replaced_by"], ids)]
    for sort in get_args(Sort) if replaced else ():
        while await database.retrying(database.transact, _cancel_some, sort, replaced):
            continue
    await database.retrying(database.fetch, SQL["mark_carried_out"], ids)
    return False


async def end_if_replaced(database: Database, event_id: int) -> None:
    """For an event whose page was refused. The purger may have looked before it committed."""
    if await database.fetch_value(SQL["is_replaced"], event_id):
        await database.transact(_cancel_some, "events", [event_id])


async def _cancel_some(connection: Connection, sort: Sort, event_ids: Sequence[int]) -> bool:
    keys = [tuple(row) for row in await connection.fetch(SQL[sort], event_ids, ROWS_PER_STEP)]
    return bool(keys and await waiting.cancel(connection, sort, keys, REPLACED))
