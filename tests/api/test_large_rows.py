"""Long texts and slow clients take bounded memory, and lose no row."""

import json
import tracemalloc
from contextlib import AsyncExitStack, contextmanager

import h11
import pytest
import trio

from actors.api import connections, rows
from actors.api.routes import listing
from actors.api.streams import hub
from storage.api import inbox
from storage.api.inbox import Change, News, Text
from storage.api.snapshots import Snapshot
from tests.support.api import Stream, as_user, fill_inbox, write_inbox

MEGABYTE = 1_000_000
TEXTS = "select event_id, variant from tocsin.contents order by event_id"


@contextmanager
def at_most(size):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < size
    finally:
        tracemalloc.stop()


@pytest.fixture(autouse=True)
def patient_server(monkeypatch):
    """Clients here are read one by one, and on a slow machine the last would be dropped."""
    monkeypatch.setattr(connections, "SEND_TIMEOUT", 3600)


async def begin_listing(api, stack, query):
    reply = Stream(await stack.enter_async_context(await api.connect()))
    assert await reply.request(f"/v1/me/inbox?{query}", as_user("ana")) == 200
    return reply


async def test_one_long_message_is_read_and_held_once_for_all_its_streams(api, app, monkeypatch):
    users = [f"user{number}" for number in range(30)]
    loads, load_text = [], inbox.load_text
    monkeypatch.setattr(inbox, "load_text", lambda *a: loads.append(a) or load_text(*a))
    data = "é\u2028x" * (MEGABYTE // 6)
    async with AsyncExitStack() as stack:
        streams = [await stack.enter_async_context(api.follow(user)) for user in users]
        with at_most(15 * MEGABYTE):
            await write_inbox(app, users, data=data)
            for user, events in zip(users, streams, strict=True):
                row = (await events.expect("notification")).data
                assert (row["user_id"], row["data"], row["unread"]) == (user, data, 1)
    assert len(loads) == 1


async def test_slow_readers_hold_little_and_get_their_whole_page(api, app):
    await fill_inbox(app, "ana", 201, "x" * 40_000)
    async with AsyncExitStack() as stack:
        with at_most(8 * MEGABYTE):  # One page.
            replies = [await begin_listing(api, stack, "limit=200") for _ in range(10)]
        page = json.loads(await replies[0].body())
    assert [row["id"] for row in page["items"]] == list(range(201, 1, -1))
    assert ({row["body"] for row in page["items"]}, page["unread"]) == ({"x" * 40_000}, 201)


@pytest.mark.parametrize("rows_stored", [0, 49, 50, 51, 130])
@pytest.mark.parametrize("body", ["", "x" * 1900])
async def test_a_page_is_short_only_at_the_end(api, app, rows_stored, body):
    await fill_inbox(app, "ana", rows_stored, body)
    items = (await api.get("/v1/users/ana/inbox?limit=120")).json()["items"]
    assert [row["id"] for row in items] == list(range(rows_stored, 0, -1))[:120]


async def test_a_row_withdrawn_while_its_page_is_written_is_made_up_for(api, app, monkeypatch):
    for title in "abcd":
        await write_inbox(app, "ana", title, data="x" * 10_000)
    load_text = inbox.load_text

    async def retract_and_load(*args):
        await app.call("retract", "c")
        return await load_text(*args)

    monkeypatch.setattr(inbox, "load_text", retract_and_load)
    items = (await api.get("/v1/users/ana/inbox?limit=3")).json()["items"]
    assert [row["title"] for row in items] == ["d", "b", "a"]


async def test_a_page_that_cannot_be_finished_is_an_error_and_not_a_short_page(
    api, app, monkeypatch
):
    await fill_inbox(app, "ana", listing.PART_ROWS + 1)
    monkeypatch.setitem(
        inbox.SQL,
        "text",
        "select pg_cancel_backend(pg_backend_pid()), $1::int8, $2::int8, pg_sleep(9)",
    )
    await write_inbox(app, "ana", data="x" * 10_000)
    async with AsyncExitStack() as stack:
        reply = await begin_listing(api, stack, "limit=200")
        with pytest.raises(h11.RemoteProtocolError):
            await reply.body()


class Stalling:
    """A client that stops reading in the middle of a text, until it is told to go on."""

    def __init__(self):
        self.received = b""
        self.stalled, self.go_on = trio.Event(), trio.Event()

    async def read(self, writer, text):
        await writer.write(output := rows.Output(self._receive), "{", text, "}")
        await output.flush()

    async def _receive(self, message):
        self.received += message["body"]
        self.stalled.set()
        await self.go_on.wait()


@pytest.mark.parametrize("is_edited", [False, True])
async def test_a_stalled_client_s_text_makes_way_for_another(database, app, monkeypatch, is_edited):
    monkeypatch.setattr(rows, "MOST_BYTES_LOADED", 1)
    monkeypatch.setattr(rows, "SHORTEST_STAY", 0)
    await fill_inbox(app, "ana", 2, "x" * 100_000)
    first, second = [Text(*key, None) for key in await app.tuples(TEXTS)]
    writer, slow, quick = rows.RowWriter(database), Stalling(), Stalling()
    quick.go_on.set()

    async def overtake():
        await slow.stalled.wait()
        await quick.read(writer, second)
        if is_edited:
            await app.execute("update tocsin.contents set body = replace(body, 'x', 'y')")
        slow.go_on.set()

    async with trio.open_nursery() as nursery:
        nursery.start_soon(overtake)
        if is_edited:  # Half of each text would be neither.
            with pytest.raises(rows.TextChanged):
                await slow.read(writer, first)
        else:
            await slow.read(writer, first)
            assert slow.received == quick.received
    assert json.loads(quick.received)["body"] == "x" * 100_000


async def test_a_replay_holds_only_so_much_text(api, app, database, monkeypatch):
    monkeypatch.setattr(inbox, "MOST_TEXT_IN_NEWS", 3000)
    before = await inbox.snapshot(database)
    await fill_inbox(app, "ana", 10, "x" * 1000)
    news = await inbox.news_of_one(database, "ana", None, before, at_most=10)
    assert sum(len(change.text.json or "") for change in news.changes) <= 3000
    async with api.follow("ana", after=before.cursor) as events:
        for _ in range(10):
            assert (await events.expect("notification")).data["body"] == "x" * 1000


async def test_a_backlog_is_bounded_in_bytes():
    change = Change(1, "read", None, "x" * (hub.LARGEST_BACKLOG // 2 + 1), None)
    subscription, news = hub.Subscription(), News(Snapshot(1, frozenset(), 0), [change])
    subscription.offer(news)
    await subscription.receive()
    subscription.offer(news)
    assert not subscription.scope.cancel_called
    subscription.offer(news)
    assert subscription.scope.cancel_called


async def test_reading_a_whole_large_inbox_resets_instead_of_listing_every_id(
    api, app, monkeypatch
):
    monkeypatch.setattr(hub, "MOST_CHANGES", 2)
    await fill_inbox(app, "ana", 100)
    async with api.follow("ana") as events:
        await app.call("mark_read", "ana")
        assert (await events.expect("reset")).data == {"unread": 0}
