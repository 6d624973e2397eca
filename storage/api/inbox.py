"""A user's inbox, and what has changed in it since a snapshot."""

import json
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from attrs import astuple, define, evolve, field, frozen

from storage.api.snapshots import Snapshot
from storage.connection.database import Database, Row
from storage.sql import load_queries

SQL = load_queries("api/inbox")
LARGEST_ID = 2**63 - 1
# A slow client holds its news for long, so past this even short texts wait for `load_text`.
MOST_TEXT_IN_NEWS = 256 * 1024


# These two are made for every row of every page, and a frozen class is slower to make.
@define(eq=False)
class Text:
    """A row's title, body, url, data, image and actions, as JSON. Long ones await `load_text`."""

    event_id: int
    variant: int
    json: str | None
    app_url: str | None = None  # Of its workspace.


@define
class Entry:
    """An inbox row."""

    id: int
    fields: str  # A JSON object, with all but the text.
    text: Text


@frozen(kw_only=True)
class Filter:
    """With `archived` or `snoozed`, those rows take the place of the list's."""

    categories: Sequence[str] | None = None
    channel: str | None = None
    unread: bool | None = None
    archived: bool = False
    snoozed: bool = False


THE_LIST = Filter()


@frozen
class Listing:
    entries: list[Entry]
    unread: int | None
    snapshot: Snapshot


@frozen
class Change:
    xid: int
    name: str  # notification, read, unread or retracted
    workspace: str | None  # A notification's own, or that of the streams which a list is for.
    fields: str  # A JSON object.
    text: Text | None  # Of a notification. Every user who got the same one shares the object.


@define
class News:
    """One user's changes, in the order of their xids, and the unread counts that were asked for."""

    snapshot: Snapshot
    changes: list[Change] = field(factory=list)
    unread: dict[str | None, int] = field(factory=dict)  # By workspace; None is all of them.
    overflowed: bool = False
    restored_at: int = 0  # Snapshots from before this time are another cluster's.
    revoked_at: float | None = None  # When the user's tokens were, if that may be news.


def size_of(rows: Collection[Change]) -> int:
    """About the bytes that they hold."""
    return sum(len(row.fields) + len((row.text and row.text.json) or "") for row in rows)


async def listing(
    database: Database,
    user: str,
    workspace: str | None,
    *,
    before: int | None,
    limit: int,
    counts: bool = True,
    only: Filter = THE_LIST,
) -> Listing:
    before = LARGEST_ID if before is None else before
    [row] = await database.fetch(
        SQL["listing"], user, workspace, before, limit, counts, *astuple(only)
    )
    entries = [
        Entry(row_id, fields, Text(event_id, variant, text, app_url))
        for row_id, fields, event_id, variant, text, app_url in row["entries"]
    ]
    return Listing(entries, row["unread"], _snapshot(row))


async def load_text(database: Database, text: Text) -> str | None:
    """As it stands at present. None once the event is withdrawn."""
    loaded: str | None = await database.fetch_value(SQL["text"], text.event_id, text.variant)
    return loaded


async def unread(database: Database, user: str, workspace: str | None) -> int:
    return int(await database.fetch_value(SQL["unread"], user, workspace))


async def mark_pushed_read(database: Database, delivery_id: int) -> None:
    await database.fetch(SQL["mark_pushed_read"], delivery_id)


async def badges(database: Database, device_ids: Sequence[int]) -> dict[int, int]:
    """The unread count that each device may know of."""
    return {row["id"]: row["unread"] for row in await database.fetch(SQL["badges"], device_ids)}


async def end_snoozes(database: Database, limit: int) -> int:
    count: int = await database.fetch_value(SQL["end_snoozes"], limit)
    return count


async def snapshot(database: Database) -> Snapshot:
    """A place to stream from. If the database has come from a dump, this sets its rows aside."""
    [row] = await database.fetch(SQL["snapshot"])
    if row["was_restored"]:
        await database.fetch(SQL["note_restore"])
    return _snapshot(row)


async def news_of_many(
    database: Database,
    workspaces: Mapping[str, Collection[str | None]],
    since: Snapshot,
    *,
    at_most: int,
    in_all: int,
) -> tuple[Snapshot, Mapping[str, News] | None]:
    """The news of each user in `workspaces` who has any, or None past `in_all` changes."""
    row = await _report(database, "changes_of_many", workspaces, since, at_most, in_all)
    return _snapshot(row), None if row["is_too_much"] else _news(row)


async def news_of_one(
    database: Database, user: str, workspace: str | None, since: Snapshot | None, *, at_most: int
) -> News:
    """With no snapshot to start from, only the count."""
    since = since or Snapshot(LARGEST_ID, frozenset(), 0)
    row = await _report(database, "changes_of_one", {user: [workspace]}, since, at_most, at_most)
    news = _news(row)[user]
    news.overflowed |= row["is_too_much"]
    return news


async def _report(
    database: Database,
    changes: str,
    workspaces: Mapping[str, Collection[str | None]],
    since: Snapshot,
    at_most: int,
    in_all: int,
) -> Row:
    wanted = json.dumps(workspaces, default=list)
    query = SQL[changes] + SQL["report"]
    [row] = await database.fetch(query, since.xmax, list(since.open), wanted, at_most, in_all)
    return row


def _snapshot(row: Row) -> Snapshot:
    return Snapshot.from_postgres(row["snapshot"], row["taken_at"])


def _news(row: Row) -> dict[str, News]:
    taken, restored_at = _snapshot(row), row["restored_at"] or 0
    news = {user: News(taken, restored_at=restored_at) for user, _, _ in row["unread"]}
    texts = {
        (event, variant): Text(event, variant, *rest) for event, variant, *rest in row["texts"]
    }
    held = Counter[str]()
    for user, xid, name, event_id, variant, workspace, fields in row["changes"]:
        if (text := texts.get((event_id, variant))) and text.json:
            held[user] += len(text.json)
            if held[user] > MOST_TEXT_IN_NEWS:
                text = evolve(text, json=None)
        news[user].changes.append(Change(xid, name, workspace, fields, text))
    for user, workspace, count in row["unread"]:
        news[user].unread[workspace] = count
    for user in row["overflowed"]:
        news[user].overflowed = True
    for user, revoked_at in row["revoked"]:
        news[user].revoked_at = revoked_at
    return news


async def uses_chat(database: Database) -> bool:
    """Whether the application has any channel or chat message."""
    return bool(await database.fetch_value(SQL["uses_chat"]))
