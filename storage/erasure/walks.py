"""Goes through one kind of row of some events, in steps that never read a row twice.

Asking again and again for the first rows that are left would be simpler. But while any old
snapshot is open, deleted rows stay in the index, and each step would pass all the earlier ones.

A step's query takes the events that are left in order ($1), a number of rows ($2), and the key
that it has reached in the first of those events ($3, or null). Unless it finds nothing, it returns
how many rows it found, the last one's event and key, and the events of any that it had to leave.
"""

from collections.abc import Sequence

from storage.connection.batch_sizes import BatchSize
from storage.connection.database import Database, Row


async def walk(
    database: Database, batch_size: BatchSize, query: str, event_ids: Sequence[int]
) -> set[int]:
    """Returns the events that have rows left, because those were locked."""
    remaining, key = sorted(event_ids), None
    unfinished: set[int] = set()

    async def step(size: int) -> tuple[int, list[Row]]:
        return size, await database.fetch(query, remaining, size, key)

    while True:
        size, rows = await database.retrying(batch_size.run, step)
        if not rows:
            return unfinished
        count, event_id, key, left, *_ = rows[0]
        unfinished.update(left)
        if count < size:
            return unfinished
        remaining = remaining[remaining.index(event_id) :]
