"""What `set_account` has stored, and what has come of using it."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple
from uuid import UUID

from attrs import field, frozen

from storage.connection.database import Database
from storage.records import Json
from storage.sql import literal, load_queries, storable

SQL = load_queries("directory/accounts")


class ListedProvider(NamedTuple):
    """A row of the table `providers`."""

    name: str
    key_types: Mapping[str, str]
    section_types: Mapping[str, Mapping[str, str]]
    main_keys: Sequence[str]
    credentials: Sequence[str]


@frozen
class StoredAccount:
    """`revision` changes whenever `fields` do. `email_from` is the workspace's."""

    workspace: str
    provider: str
    revision: UUID
    fields: Json = field(repr=False)
    email_from: str | None


def registration(providers: Iterable[ListedProvider]) -> str:
    """The call that stores the list of providers."""
    listed = json.dumps([each._asdict() for each in providers])
    return f"tocsin.register_providers({literal(listed)})"


async def of_workspaces(
    database: Database, workspaces: Collection[str], providers: Collection[str]
) -> list[StoredAccount]:
    rows = await database.fetch(SQL["of_workspaces"], list(workspaces), list(providers))
    return [StoredAccount(row[0], row[1], row[2], json.loads(row[3]), row[4]) for row in rows]


async def workspaces(database: Database, providers: Collection[str]) -> list[str]:
    """Those that have an account with one of the providers."""
    return [row[0] for row in await database.fetch(SQL["workspaces"], list(providers))]


async def note_state(database: Database, revision: UUID, state: str, reason: str | None) -> None:
    await database.fetch(SQL["note_state"], revision, state, storable(reason))


async def shown(database: Database, workspace: str, provider: str) -> Json | None:
    """Its row of the view `accounts`."""
    return next(map(dict, await database.fetch(SQL["shown"], workspace, provider)), None)


async def secret_events(database: Database, ids: Collection[int]) -> set[int]:
    """Those whose kind was sensitive when they were enqueued."""
    return (
        {row[0] for row in await database.fetch(SQL["secret_events"], list(ids))} if ids else set()
    )
