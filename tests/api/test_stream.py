import time
from contextlib import AsyncExitStack

import attrs
import pytest
import trio

from actors.api import connections
from actors.api.streams import hub, stream
from actors.runtime.messages import Due
from storage.api.inbox import News
from storage.api.snapshots import Snapshot
from supervision.mailbox import Mailbox
from tests.support.api import Stream, as_user, serving, write_inbox
from tests.support.database import PATIENCE, administer


async def titles(events, count):
    return [(await events.expect("notification")).data["title"] for _ in range(count)]


async def assert_nothing_else(app, events, user="ana", **where):
    await write_inbox(app, user, "last", **where)
    assert await titles(events, 1) == ["last"]


async def test_a_notification_is_its_inbox_row_and_the_unread_count(api, app):
    await write_inbox(app, "ana", "old")
    async with api.follow("ana") as events:
        assert events.ready.data == {"unread": 1}
        await write_inbox(app, "bob", "not hers")
        await write_inbox(app, ["ana", "bob"], "a\n\nevent: reset\u2028b", data={"n": [10**30]})
        event = await events.expect("notification")
    row = (await api.get("/v1/users/ana/inbox")).json()["items"][0]
    assert event.data == row | {"unread": 2}
    assert (row["title"], row["data"]) == ("a\n\nevent: reset\u2028b", {"n": [10**30]})


async def test_reading_reaches_every_tab(api, app):
    [first] = await write_inbox(app, "ana", "one")
    await write_inbox(app, "ana", "two")
    async with api.follow("ana") as one, api.follow("ana") as other:
        await app.call("mark_read", "ana", [first])
        for events in one, other:
            assert (await events.expect("read")).data == {"ids": [first], "unread": 1}


async def test_a_hint_is_enough_without_polling(database_url, app):
    wakeups = Mailbox[Due](1)
    async with (
        serving(database_url, wakeups=wakeups, poll_interval=3600) as api,
        api.follow("ana") as events,
    ):
        await write_inbox(app, "ana")
        wakeups.offer(Due())
        await events.expect("notification")
        await api.post("/v1/me/inbox/read", json={}, headers=as_user("ana"))
        await events.expect("read")


async def test_a_row_that_commits_after_a_higher_id_is_not_skipped(api, app):
    async with api.follow("ana") as live:
        async with app.transaction() as slow:
            await write_inbox(slow, "ana", "slow")
            await write_inbox(app, "ana", "quick")
            quick = await live.expect("notification")
        assert await titles(live, 1) == ["slow"]
    async with api.follow("ana", after=quick.id) as resumed:
        assert await titles(resumed, 1) == ["slow"]
        await assert_nothing_else(app, resumed)


async def test_resuming_from_any_event_gives_exactly_the_rest(api, app):
    async with app.transaction() as slow:
        await write_inbox(slow, "ana", "0")
        await write_inbox(app, "ana", "seen")
        cursor = (await api.get("/v1/users/ana/inbox")).json()["cursor"]
    for title in "123":
        await write_inbox(app, "ana", title)
    async with api.follow("ana", after=cursor) as events:
        ids = [events.ready.id] + [(await events.expect("notification")).id for _ in range(4)]
    await write_inbox(app, "ana", "4")
    for position, last_id in enumerate(ids):
        async with api.follow("ana", after=last_id) as events:
            assert await titles(events, 5 - position) == list("01234"[position:])


async def test_resuming_inside_one_transaction_loses_none_of_it(api, app):
    async with api.follow("ana") as events:
        async with app.transaction() as together:
            await write_inbox(together, "ana", "one")
            await write_inbox(together, "ana", "two")
        first = await events.expect("notification")
    async with api.follow("ana", after=first.id) as events:
        assert await titles(events, 2) == ["one", "two"]


async def test_edits_and_retractions_arrive_live_and_on_resuming(api, app):
    edited, _ = await write_inbox(app, ["ana", "bob"], "typo")
    [gone] = await write_inbox(app, "ana", "gone")

    async def check(events):
        seen = (await events.expect("notification")).data
        assert (seen["id"], seen["title"]) == (edited, "fixed")
        assert (await events.expect("retracted")).data == {"ids": [gone], "unread": 1}

    async with api.follow("ana") as live:
        await app.execute(
            """with fixed as (
                update tocsin.contents set title = 'fixed' where title = 'typo' returning event_id
            ) insert into tocsin.inbox_changes (change, event_id) select 'edited', * from fixed"""
        )
        await app.call("retract", "gone")
        await app.execute(
            """insert into tocsin.inbox_changes (change, user_id, notification_ids)
            values ('retracted', 'ana', $1)""",
            [gone],
        )
        await check(live)
    async with api.follow("ana", after=live.ready.id) as resumed:
        await check(resumed)


async def test_a_workspace_has_its_own_rows_and_count(api, app):
    async with api.follow("ana", workspace="acme") as events:
        await write_inbox(app, "ana", "elsewhere", workspace="other")
        await write_inbox(app, "ana", "here", workspace="acme")
        event = await events.expect("notification")
    assert (event.data["title"], event.data["unread"]) == ("here", 1)


async def test_a_workspace_hears_of_no_other_rows(api, app):
    places = "globex", None, "acme"
    ids = [(await write_inbox(app, "ana", workspace=each))[0] for each in places]
    async with api.follow("ana", workspace="acme") as acme, api.follow("ana") as everywhere:
        for call, name in (
            ("mark_read", "read"),
            ("mark_unread", "unread"),
            ("archive", "retracted"),
        ):
            await app.call(call, "ana", ids[:2])
            assert (await everywhere.expect(name)).data["ids"] == ids[:2]
            await app.call(call, "ana", ids)
            assert (await acme.expect(name)).data["ids"] == ids[2:]
            assert (await everywhere.expect(name)).data["ids"] == ids[2:]
        await app.call("mark_unread", "ana", ids)
    async with api.follow("ana", workspace="acme") as acme, api.follow("ana") as everywhere:
        await app.call("mark_read", "ana")
        assert (await acme.expect("read")).data["ids"] == ids[2:]
        assert (await everywhere.expect("read")).data["ids"] == ids


async def test_a_deleted_user_has_nothing_unread(api, app):
    await write_inbox(app, "ana")
    await app.call("delete_user", "ana")
    async with api.follow("ana", claims={"iat": time.time()}) as events:
        assert events.ready.data == {"unread": 0}


@pytest.mark.parametrize(
    "spoil",
    [
        lambda now: "17",
        lambda now: attrs.evolve(now, taken_at=now.taken_at - 24 * 3600).cursor,
        lambda now: attrs.evolve(now, xmax=now.xmax + 10**6).cursor,
    ],
    ids=["not a cursor", "too old", "from another database"],
)
async def test_a_cursor_that_cannot_be_replayed_resets(api, app, spoil):
    now = Snapshot.from_cursor((await api.get("/v1/users/ana/inbox")).json()["cursor"])
    await write_inbox(app, "ana")
    async with api.follow("ana", after=spoil(now)) as events:
        assert (await events.expect("reset")).data == {"unread": 1}
    # A client cut off between the two events must still hear of it.
    async with api.follow("ana", after=events.ready.id) as events:
        await events.expect("reset")
        await assert_nothing_else(app, events)


async def test_too_many_changes_at_once_reset(api, app, monkeypatch):
    monkeypatch.setattr(hub, "MOST_CHANGES", 2)
    monkeypatch.setattr(stream, "MOST_CHANGES", 2)
    async with api.follow("ana") as live:
        async with app.transaction() as burst:
            for _ in range(3):
                await write_inbox(burst, "ana")
        assert (await live.expect("reset")).data == {"unread": 3}
    async with api.follow("ana", after=live.ready.id) as resumed:
        reset = await resumed.expect("reset")
    async with api.follow("ana", after=reset.id) as resumed:
        await assert_nothing_else(app, resumed)


async def test_reconnecting_amid_writes_gives_each_row_once(api, app):
    async def write():
        for number in range(60):
            await write_inbox(app, "ana", str(number))

    received = []
    async with api.follow("bob") as other, trio.open_nursery() as nursery:
        last_id = other.ready.id
        nursery.start_soon(write)
        while len(received) < 60:
            async with api.follow("ana", after=last_id) as events:
                for _ in range(3):
                    event = await events.expect("notification")
                    received.append(int(event.data["title"]))
                    last_id = event.id
    assert received == list(range(60))


async def test_one_query_serves_many_streams_on_one_connection(database_url, app, monkeypatch):
    wakeups = Mailbox[Due](1)
    users = [f"user{number}" for number in range(200)]
    async with (
        serving(database_url, pool_size=1, wakeups=wakeups, poll_interval=3600) as api,
        AsyncExitStack() as stack,
    ):
        streams = [await stack.enter_async_context(api.follow(user)) for user in users]
        queries, fetch = [], api.hub_pool.fetch
        monkeypatch.setattr(api.hub_pool, "fetch", lambda *a: queries.append(a) or fetch(*a))
        await write_inbox(app, users, "to all")
        wakeups.offer(Due())
        for events in streams:
            assert await titles(events, 1) == ["to all"]
    assert len(queries) == 1


async def test_the_stream_ends_with_its_token(api):
    async with api.follow("ana", lifetime=2) as events:
        assert await events.next() is None


async def test_an_idle_stream_gets_comments(api, monkeypatch):
    monkeypatch.setattr(stream, "KEEP_ALIVE_EVERY", 0.01)
    async with api.follow("ana") as events:
        assert await events.block() == ":"


async def until_admitted(api, user):
    with trio.fail_after(PATIENCE):
        while True:
            async with await api.connect() as socket:
                if await Stream(socket).request("/v1/me/stream", as_user(user)) == 200:
                    return


async def test_streams_are_limited_per_user_until_one_closes(api):
    async with AsyncExitStack() as stack:
        for _ in range(hub.MOST_STREAMS_PER_USER):
            last = await stack.enter_async_context(api.follow("ana"))
        refused = await api.get("/v1/me/stream", headers=as_user("ana"))
        assert refused.status_code == 429
        assert "at most 32 open streams" in refused.json()["detail"]
        await until_admitted(api, "bob")
        await last.socket.aclose()
        await until_admitted(api, "ana")


async def test_a_client_that_stops_reading_is_dropped(api, app, monkeypatch):
    monkeypatch.setattr(connections, "SEND_TIMEOUT", 0.5)
    monkeypatch.setattr(hub, "MOST_STREAMS_PER_USER", 1)
    async with api.follow("ana"), api.follow("bob") as other:
        for _ in range(20):
            await write_inbox(app, "ana", data="x" * 1_000_000)
        await assert_nothing_else(app, other, "bob")
        await until_admitted(api, "ana")


async def test_a_stalled_client_does_not_hold_up_shutdown(database_url, app, monkeypatch):
    monkeypatch.setattr(connections, "SEND_TIMEOUT", 3600)
    monkeypatch.setattr(connections, "GRACE", 0.1)
    async with serving(database_url) as api:
        stalled = await api.connect()
        assert await Stream(stalled).request("/v1/me/stream", as_user("ana")) == 200
        async with api.follow("ana") as reading:
            for _ in range(20):
                await write_inbox(app, "ana", data="x" * 1_000_000)
                await reading.expect("notification")
    async with stalled:
        assert 0 < sum([len(chunk) async for chunk in stalled]) < 20_000_000


async def test_a_stream_outlasts_a_database_outage(api, app, cluster):
    name = await app.value("select current_database()")
    async with api.follow("ana") as events:
        await administer(cluster, f"alter database {name} allow_connections false")
        await app.execute(
            """select pg_terminate_backend(pid, 5000) from pg_stat_activity
            where datname = current_database() and application_name = 'tocsin'"""
        )
        await write_inbox(app, "ana", "meanwhile")
        for path in "/v1/users/ana/inbox", "/v1/users/bob/stream", "/readyz":
            response = await api.get(path)
            assert (response.status_code, response.headers["retry-after"]) == (503, "2")
        assert (await api.get("/healthz")).status_code == 200
        await administer(cluster, f"alter database {name} allow_connections true")
        assert await titles(events, 1) == ["meanwhile"]


async def test_only_a_backlog_that_is_not_read_ends_a_subscription():
    subscription, news = hub.Subscription(), News(Snapshot(1, frozenset(), 0))
    for _ in range(hub.LONGEST_BACKLOG):
        subscription.offer(news)
    await subscription.receive()
    subscription.offer(news)
    assert not subscription.scope.cancel_called
    subscription.offer(news)
    assert subscription.scope.cancel_called
