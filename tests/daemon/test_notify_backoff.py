"""Bursts of wake-ups give way to polling. These daemons have no other poll to fall back on."""

from itertools import pairwise

import asyncpg
import pytest
import trio

from actors.intake.backoff import BURST, BURST_WITHIN, QUICK_POLL, NotifyBackoff
from actors.runtime.claims import BEGINNING
from storage.connection import wakeups
from storage.fanout import events
from storage.records import EventQueue, Share
from tests.support.api import API_KEY, TOKEN_SECRET, Client
from tests.support.database import PATIENCE, connect

NO_POLL = {"poll_interval": 3600}
HTTP = {"http": {"listen": "127.0.0.1:0", "api_key": API_KEY, "user_token_secret": TOKEN_SECRET}}
HELLO = "notify", {"user": "ana", "title": "Hello"}
IS_BACKING_OFF = "select coalesce(tocsin.backoff_left($1) > 0, false)"
BACKOFF_FROM = """select setval(
    'tocsin.' || $1 || '_backoff_at', (1000 * (extract(epoch from now()) + $2))::bigint
)"""


async def topics_sent(app, action):
    """What `action` notifies, but for backoffs. A last notification shows that all have come."""
    heard = []
    async with connect(app.url) as listener:
        await listener.listen("tocsin", heard)
        await action()
        await app.execute("notify tocsin, 'end'")
        with trio.fail_after(PATIENCE):
            while "end" not in heard:
                await listener.execute("select")
    return {each.split()[0].split(":")[0] for each in heard} - {"end", "backoff"}


async def lengthen_backoffs(app):
    """So that none ends in the middle of a test, however slow the machine."""
    await app.execute(
        "create or replace function tocsin.backoff_length() returns float8 language sql return 60"
    )


async def test_a_burst_backs_off_and_all_of_it_arrives_in_order(app, daemons):
    await app.call("set_user", "ana", {})
    await daemons.start(NO_POLL)
    await app.send(*HELLO)
    assert not await app.value(IS_BACKING_OFF, "events")

    sent = []
    with trio.fail_after(PATIENCE):
        while len(sent) < 100 or not await app.value(IS_BACKING_OFF, "events"):
            sent.append(await app.call("enqueue", *HELLO))
    sent.append(await app.call("enqueue", *HELLO))

    await app.delivered()
    assert (await app.column("select event_id from tocsin.inbox order by id"))[1:] == sent


async def test_a_transaction_that_outlasts_the_backoff_is_found(app, database, daemons):
    await app.call("set_user", "ana", {})
    await daemons.start(NO_POLL)
    await app.send(*HELLO)

    async def commit_late():
        async with app.transaction() as slow:
            await wakeups.back_off(database, "events")
            late.append(await slow.call("enqueue", *HELLO))
            await app.until("select tocsin.backoff_left('events') < -0.5")

    late = []
    assert "events" not in await topics_sent(app, commit_late)
    assert (await app.finished(late[0]))["status"] == "done"


async def test_each_daemon_polls_for_every_topic_whoever_began_the_backoff(app, database, daemons):
    await app.call("set_user", "ana", {})
    await lengthen_backoffs(app)
    await wakeups.back_off(database, "labels")
    await wakeups.back_off(database, "inbox")
    daemon = await daemons.start(NO_POLL | HTTP)

    async def work():
        await app.execute("select tocsin.enqueue($1, $2, 'key', now())", *HELLO)
        await stream.expect("notification")
        await app.call("retract", "key")
        await stream.expect("retracted")
        await app.until("select count(*) from tocsin.notifications", equals=0)
        await app.send(*HELLO)

    async with Client(daemon.url) as client, client.follow("ana") as stream:
        await wakeups.back_off(database, "events")
        await wakeups.back_off(database, "tombstones")
        assert await topics_sent(app, work) == set()


async def test_a_backoff_covers_one_topic_for_its_own_time(app):
    async def call_both():
        await app.call("enqueue", *HELLO)
        await app.call("retract", "key")

    assert await topics_sent(app, call_both) == {"events", "tombstones"}
    await lengthen_backoffs(app)
    await app.execute(BACKOFF_FROM, "events", -1)
    assert await topics_sent(app, call_both) == {"tombstones"}
    # Its daemon has died; or it came with a dump or a standby, from a clock that was ahead.
    for began in -61, 3600:
        await app.execute(BACKOFF_FROM, "events", began)
        assert await topics_sent(app, call_both) == {"events", "tombstones"}


async def test_a_time_in_the_future_does_not_prevent_a_backoff(app, database):
    await lengthen_backoffs(app)
    await app.execute(BACKOFF_FROM, "events", 3600)
    await wakeups.back_off(database, "events")
    assert await app.value(IS_BACKING_OFF, "events")


@pytest.mark.parametrize("isolation", ["repeatable read", "serializable"])
async def test_a_backoff_neither_waits_for_the_application_nor_fails_it(
    app, database, cluster, isolation
):
    name = await app.value("select current_database()")
    await app.execute(f"create role {name}_app login")
    await app.call("grant_access", f"{name}_app")
    await lengthen_backoffs(app)

    async def enqueue():
        await limited.call("enqueue", *HELLO)
        await limited.execute("commit")

    async with connect(cluster.url_for(name, f"{name}_app")) as limited:
        await limited.execute(f"begin isolation level {isolation}")
        await limited.call("retract", "key")
        for topic in wakeups.TOPICS:
            await wakeups.back_off(database, topic)
        assert await topics_sent(app, enqueue) == {"tombstones"}

        with pytest.raises(asyncpg.InsufficientPrivilegeError):
            await limited.call("back_off", "events")


async def test_an_event_behind_the_cursor_is_not_overtaken_by_its_successor(app, database):
    queue = EventQueue("direct")
    async with app.transaction() as slow:
        first = await slow.call("enqueue", *HELLO)
        await app.call("enqueue", *HELLO)
        await events.claim(database, [Share(queue, (BEGINNING, 0), 5)], ())
    second = await app.call("enqueue", *HELLO)

    class AtOnce:
        """Claims as if no time had passed since the events were enqueued."""

        async def fetch(self, query, *args):
            async def claim(connection):
                await connection.execute("update events set due_at = now() where id = $1", second)
                await connection.execute(
                    "update events set due_at = now() - interval '0.5 s' where id = $1", first
                )
                return await connection.fetch(query, *args)

            return await database.transact(claim)

    cursor = await app.value("select now()"), 0
    claimed = await events.claim(AtOnce(), [Share(queue, cursor, 1)], ())
    assert [each.id for each in claimed] == [first]


async def test_polling_slows_to_a_tenth_of_the_time_since_and_then_stops(autojump_clock, nursery):
    looks = []
    backoffs = NotifyBackoff(
        "events", lambda: looks.append(trio.current_time()), None, poll_interval=1
    )
    nursery.start_soon(backoffs.poll)
    await trio.sleep(100)
    assert looks == []

    backoffs.note_backoff(2)
    await trio.sleep(100)

    assert 10 <= looks[-1] - 102 < 11
    for last, following in pairwise(looks):
        assert following - last == pytest.approx(max(QUICK_POLL, (last - 102) / 10))


async def test_steady_wake_ups_are_no_burst(autojump_clock, nursery):
    class Recording(list):
        async def fetch(self, _query, topic):
            self.append(topic)

    begun = Recording()
    backoffs = NotifyBackoff("events", None, begun, poll_interval=1)
    nursery.start_soon(backoffs.back_off_from_bursts)
    for gap, wanted in (0.05, []), (BURST_WITHIN / BURST, ["events"]):
        for _ in range(BURST + 5):
            backoffs.note_wakeup()
            await trio.sleep(gap)
        assert begun == wanted
