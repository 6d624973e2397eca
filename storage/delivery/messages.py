"""What is known of the direct messages that a messenger has sent."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from storage.batches import releasing
from storage.batches.records import Item, Text
from storage.connection.database import Connection, Database
from storage.records import Brand, Delivery
from storage.sql import load_queries

SQL = load_queries("delivery/messages")


class Chat(NamedTuple):
    """`wait` is in seconds, and `last_sent` is a provider's id."""

    wait: float
    last_sent: str | None
    by_own_account: bool | None


class Revision(NamedTuple):
    """The message `provider_id` now stands for `size` inbox rows, whose newest have the `texts`."""

    provider_id: str | None
    by_own_account: bool
    kind: str | None
    workspace: str | None
    brand: Brand
    size: int
    texts: Sequence[Text]


async def chats(database: Database, sends: Sequence[Delivery[Any]], gap: float) -> dict[int, Chat]:
    rows = await database.fetch(SQL["chats"], [each.id for each in sends], gap)
    return {row[0]: Chat(*row[1:]) for row in rows}


async def count_up(
    database: Database, send: Delivery[Any], counted_in: int, window: float
) -> str | None:
    """The provider's id of the message that this send should change, if there is one."""
    found: str | None = await database.fetch_value(
        SQL["count_up"], send.id, send.claim, counted_in, window
    )
    return found


async def revisions(
    connection: Connection, sends: Sequence[Delivery[Any]], most_texts: int, longest_body: int
) -> dict[int, Revision]:
    users, found = {each.id: each.user_id or "" for each in sends}, {}
    rows = await connection.fetch(SQL["revisions"], list(users))
    for id_, *facts, brand, event_ids, variants in rows:
        newest = list(zip(event_ids, variants, strict=True))[-most_texts:]
        asked = [(Item(*each, None, None), users[id_], longest_body) for each in newest]
        texts = await releasing.texts(connection, asked, with_html=False) if asked else {}
        shown = [texts[key] for key in sorted(texts)]
        found[id_] = Revision._make([*facts, Brand(*brand or ()), len(event_ids), shown])
    return found
