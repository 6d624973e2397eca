"""Lists the work that waits, and cancels or expedites it, in a short transaction for each step."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

from storage.batches import releasing
from storage.batches.releasing import Removal
from storage.connection.database import Connection, Database, outlasting_locks
from storage.operations.recovery import BATCH_SIZE, Filter, Group
from storage.sql import columns, load_queries

SQL = load_queries("operations/waiting")

CANCELLED = "cancelled_by_operator"

Sort = Literal["events", "members", "deliveries"]
Key = tuple[int, ...]  # A row's id. For a member, those of its batch and its event.


class Waiting(NamedTuple):
    key: Key
    group: Group


async def find(
    database: Database, sort: Sort, only: Filter, media: Sequence[str] | None
) -> list[Waiting]:
    """`media` names those whose batches count, or is None for all."""
    targets = {"events": [], "members": [media], "deliveries": [only.platforms]}[sort]
    terms = only.since, only.kind, only.event, only.workspace, *targets
    rows = await database.fetch(SQL["matching"] + SQL[sort], *terms)
    wanted = (only.reason or "").lower()
    return [
        Waiting(
            tuple(key),
            Group(what, reason and reason.split(": ")[0], "in_flight" if is_in_flight else None),
        )
        for what, reason, is_in_flight, *key in rows
        if wanted in (reason or "").lower()
    ]


async def settle(
    database: Database, action: Literal["cancel", "expedite"], sort: Sort, found: Sequence[Waiting]
) -> Counter[Group]:
    """Counts those that were still waiting when their turn came."""
    counts = Counter[Group]()
    for start in range(0, len(found), BATCH_SIZE):
        groups = dict(found[start : start + BATCH_SIZE])
        step = cancel if action == "cancel" else _expedite
        done = await outlasting_locks(database.transact, step, sort, list(groups))
        counts.update(groups[key] for key in done)
    return counts


async def cancel(
    connection: Connection, sort: Sort, keys: Sequence[Key], reason: str = CANCELLED
) -> list[Key]:
    if sort != "members":
        rows = await connection.fetch(SQL[f"cancel_{sort}"], *columns(keys, 1), reason)
        return [tuple(row) for row in rows]
    rows = await connection.fetch(SQL["lock_members"], *columns(keys, 2))
    removals = [Removal(event, who, medium, reason, user) for _, event, who, medium, user in rows]
    await releasing.remove(connection, removals)
    await connection.execute(SQL["recount"], [row["batch_id"] for row in rows])
    return [(row["batch_id"], row["event_id"]) for row in rows]


async def _expedite(connection: Connection, sort: Sort, keys: Sequence[Key]) -> list[Key]:
    width = len(keys[0])
    rows = await connection.fetch(SQL[f"expedite_{sort}"], *columns(keys, width))
    return [tuple(row)[:width] for row in rows]
