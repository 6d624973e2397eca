"""Loads what fan-out must know. Each function answers many requests in one round trip."""

import json
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from typing import Literal, NamedTuple
from uuid import UUID

from storage.connection.database import Connection, Database
from storage.records import (
    AddressStatus,
    Context,
    Disclosure,
    EarlierSend,
    Event,
    HandleOwner,
    Original,
    Recipient,
    Workspace,
)
from storage.sql import columns, load_queries

SQL = load_queries("fanout/facts")

# More than fit the page of a small size class, so a reply that stays in one needs no others.
REPLIERS_IN_CONTEXT = 256


class HandleRequest(NamedTuple):
    channel: str | None
    workspace: str | None
    handles: Collection[str]


class RecipientRequest(NamedTuple):
    """Asks for the users in `ids`, or for `size` from another source, after the id `after`.

    `medium` asks who has already been reached or skipped by this event. `most_text` limits the
    characters of their preferences and attributes.
    """

    source: Literal["ids", "channel", "group", "everyone"]
    group_id: str | None = None
    ids: Sequence[str] = ()
    after: str = ""
    size: int = 0
    channel: str | None = None
    workspace: str | None = None
    event_id: int = 0
    medium: str | None = None
    most_text: int | None = None
    with_attributes: bool = False
    with_names: bool = True

    def is_cut_short(self, found: Sequence[Recipient]) -> bool:
        """Whether the answer reached `most_text`, so that others may have been left out."""
        general = sum(len(who.preferences) for who in found if who.preferences)
        own = sum(len(who.workspace_preferences) for who in found if who.workspace_preferences)
        if self.with_attributes:
            own += sum(len(who.attributes) for who in found if who.attributes)
        return self.most_text is not None and general + own >= self.most_text


class AddressRequest(NamedTuple):
    """`scope` is the `once_scope` of the event, where its earlier emails matter."""

    address_hash: UUID
    category: str | None
    workspace: str | None
    medium: str
    scope: str | None = None


async def contexts(database: Database, events: Sequence[Event]) -> list[Context]:
    asked = [
        (
            *(event.id, event.kind, event.key_hash),
            event.message_id if event.kind == "message_edited" else event.parent_id,
            *(event.sender, event.channel, event.workspace, event.message_id is not None),
        )
        for event in events
    ]
    rows = await database.fetch(SQL["contexts"], *columns(asked, 8), REPLIERS_IN_CONTEXT)
    return [Context(*fields, Workspace.of(settings)) for *fields, settings in rows]  # type: ignore[call-arg]


async def repliers(database: Database, reply: Event, after: str, most: int) -> list[str]:
    """Those who replied in the thread before `reply`, in order."""
    asked = reply.workspace, reply.parent_id, reply.id, after, most
    return list(await database.fetch_value(SQL["repliers"], *asked))


async def original(database: Database, edit: Event) -> Original | None:
    """None if the message was retracted, or is older than the retention."""
    rows = await database.fetch(SQL["original"], edit.workspace, edit.message_id)
    return Original(*rows[0]) if rows else None


async def has_people(database: Database, workspace: str) -> bool:
    return bool(await database.fetch_value(SQL["has_people"], workspace))


async def users_by_handle(
    database: Database, requests: Sequence[HandleRequest]
) -> list[dict[str, list[HandleOwner]]]:
    """For each request, whose each handle is. It leaves out those that are nobody's."""
    asked = [
        (slot, request.channel, request.workspace, handle, spelling)
        for slot, request in enumerate(requests)
        for handle in request.handles
        for spelling in _spellings(handle)
    ]
    found: list[dict[str, list[HandleOwner]]] = [{} for _ in requests]
    for slot, handle, *owner in await database.fetch(SQL["handles"], *columns(asked, 5)):
        found[slot].setdefault(handle, []).append(HandleOwner(*owner))
    return found


def _spellings(handle: str) -> set[str]:
    """How it may be stored. A database in the C locale lowers only ASCII letters."""
    if handle.isascii():
        return {handle.lower()}
    cases = {handle, handle.lower(), handle.upper(), handle.title()}
    return cases | {unicodedata.normalize("NFD", handle), handle.replace("’", "'")}


async def recipients(
    database: Database, requests: Sequence[RecipientRequest]
) -> list[list[Recipient]]:
    asked = [(*each[:2], json.dumps(each.ids), *each[3:]) for each in requests]
    pages: list[list[Recipient]] = [[] for _ in requests]
    for row in await database.fetch(SQL["recipients"], *columns(asked, 12)):
        pages[row[-2] - 1].append(Recipient._make(row[:-2]))
    return pages


async def audience_sizes(database: Database, requests: Sequence[RecipientRequest]) -> list[int]:
    """How many each request would find, without reading anything of them."""
    asked = [(r.source, r.group_id, r.after, r.size, r.channel, r.workspace) for r in requests]
    return [row[0] for row in await database.fetch(SQL["audience_sizes"], *columns(asked, 6))]


async def people(
    source: Database | Connection, ids_by_workspace: Mapping[str | None, Collection[str]]
) -> dict[tuple[str | None, str], Recipient]:
    """Users as they are in each workspace, apart from any event."""
    asked = [(workspace, id_) for workspace, ids in ids_by_workspace.items() for id_ in ids]
    rows = await source.fetch(SQL["people"], *columns(asked, 2)) if asked else []
    return {
        (workspace, own[0]): Recipient(*own)._replace(
            platforms=platforms,
            is_active=is_active,
            is_in_workspace=is_in_workspace,
            contacts=contacts,
        )
        for *own, platforms, is_active, is_in_workspace, contacts, workspace in rows
    }


async def with_attributes(
    source: Database | Connection, found: Sequence[Recipient]
) -> list[Recipient]:
    stored = dict(map(tuple, await source.fetch(SQL["attributes"], [who.id for who in found])))
    return [who._replace(attributes=stored.get(who.id)) for who in found]


async def address_statuses(
    database: Database, requests: Sequence[Sequence[AddressRequest]]
) -> list[list[AddressStatus]]:
    asked = [each for request in requests for each in request]
    rows = await database.fetch(SQL["address_statuses"], *columns(asked, 5)) if asked else ()
    found = (AddressStatus(row[0], row[1], list(map(EarlierSend._make, row[2]))) for row in rows)
    return [[next(found) for _ in request] for request in requests]


async def were_duplicates(
    database: Database, event: Event, medium: str, user_ids: Sequence[str]
) -> set[str]:
    """Those whom an event with the same dedup key skipped as duplicates."""
    rows = await database.fetch(
        SQL["were_duplicates"], event.key_hash, medium, user_ids, event.workspace
    )
    return {row[0] for row in rows}


async def subscribed_webhooks(
    database: Database,
    channel: str | None,
    workspace: str | None,
    event: Event,
    disclosure: Disclosure,
    *,
    has_post: bool,
) -> dict[str, str]:
    """Their URLs, by id. Leaves out those that have had the event's key."""
    asked = (
        *(event.kind, channel, workspace, event.once_scope),
        *(has_post, disclosure.is_offered, disclosure.includes_post),
    )
    return {row[0]: row[1] for row in await database.fetch(SQL["subscribed_webhooks"], *asked)}
