"""The daemons that share this database, as each last described itself."""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from uuid import UUID

from attrs import frozen

from storage.connection.database import Connection, Database
from storage.records import Json
from storage.sql import load_queries, storable

SQL = load_queries("connection/daemons")

BEAT_EVERY = timedelta(seconds=1)
# A daemon that has not been heard for so long is `silent`, and its work is taken over.
LEASE = timedelta(seconds=15)
# One whose session has closed has only this long to be heard on another.
GRACE = 2 * BEAT_EVERY
# A daemon that misses so much of its own heartbeat does not judge the others by theirs.
GAP = LEASE / 2

Kinds = Mapping[str, Sequence[str]]  # Each with the identities of its envelopes.


@frozen
class Process:
    id: UUID
    host: str
    pid: int
    version: str
    started_at: datetime


@frozen
class ListedDaemon(Process):
    """`state` is running, draining, drained or silent. `providers` is as in `status`."""

    state: str
    providers: Json
    catalog: str  # Its fingerprint.
    loaded_at: datetime
    kinds: Sequence[str]
    heard_at: datetime


@frozen
class Absentee:
    """`local_pid` is set if it ran on this host before the daemon that asks."""

    id: UUID
    is_dead: bool
    local_pid: int | None


async def absent(database: Database, own: UUID) -> list[Absentee]:
    return [Absentee(*row) for row in await database.fetch(SQL["absent"], own, LEASE, GRACE)]


async def listed(database: Database) -> list[ListedDaemon]:
    """Those that are alive, and those that fell silent in the last few minutes."""
    return [
        ListedDaemon(id_, host, pid, version, started_at, state, json.loads(providers), *rest)
        for id_, host, pid, version, started_at, state, providers, *rest in await database.fetch(
            SQL["listed"], LEASE
        )
    ]


async def beat(
    database: Database,
    own: Process,
    *,
    state: str,
    providers: Json,
    catalog: str,
    kinds: Kinds,
    was_heard: bool = False,
) -> None:
    health = json.dumps(_storable(providers))
    has_session = not database.is_behind_pooler
    if not await database.fetch(SQL["beat"], own.id, catalog, state, health, GAP, has_session):
        process = own.id, own.host, own.pid, own.version, own.started_at
        details = state, health, catalog, json.dumps(kinds)
        has_session = not database.is_behind_pooler  # The first query is what finds out.
        await database.fetch(SQL["enter"], *process, *details, has_session, was_heard)


def _storable(value: object) -> object:
    """A provider's own words are in there."""
    if isinstance(value, Mapping):
        return {key: _storable(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_storable(each) for each in value]
    return storable(value) if isinstance(value, str) else value


async def leave(database: Database, own: UUID) -> None:
    await database.fetch(SQL["leave"], own)


async def other_catalogs(connection: Connection, own: UUID, catalog: str) -> list[Kinds]:
    """What is known to the running daemons that have another catalog."""
    rows = await connection.fetch(SQL["other_catalogs"], own, catalog, LEASE, GAP)
    return [json.loads(kinds) for (kinds,) in rows]
