"""Kills, poison and stale claims."""

from actors.runtime.claims import BEGINNING
from commands.sandbox import Hang
from storage.delivery import deliveries
from storage.erasure import sweeps
from storage.fanout import events, pages
from storage.fanout.pages import Page
from storage.records import Content, DeliveryQueue, EventQueue, Priority, Share
from tests.support.database import connect
from tests.support.traffic import block_page, crowd, message, subscribe

STATUS = "select status, attempts from tocsin.event_status order by id"
INBOX_ROWS = "select count(*) from tocsin.inbox"


async def claim_events(database):
    return await events.claim(database, [Share(EventQueue("direct"), (BEGINNING, 0), 10)], [])


def page_for(event, number=0, progress=None):
    place = dict.fromkeys(["channel", "workspace", "sender", "expires_at"])
    page = Page(event=event, number=number, priority=Priority.DIRECT, progress=progress, **place)
    page.inbox[1, None].append(f"user-{number}")
    page.variants[Content("notify", None, "Hi")] = 1
    return page


async def test_a_kill_in_mid_fan_out_loses_nothing_and_writes_no_row_twice(app, sandbox, daemons):
    await crowd(app, 50)
    for user_id in await app.column("select user_id from tocsin.members"):
        await subscribe(app, sandbox, user_id)
    event_id = await app.call("enqueue", "channel_message", message(mentions=["u00040"]))
    settings = {"fanout": {"page_size": 10}, "sweeper": {"stuck_after": 2}}
    sandbox.web_push.inject(hang := Hang())
    async with connect(app.url) as blocker:
        await blocker.execute("begin")
        await block_page(blocker, "u00025", event_id)
        daemon = await daemons.start(settings)
        await app.until(INBOX_ROWS, equals=21)
        await hang.wait_for(1)
        await daemon.kill()
    sandbox.web_push.clear_faults()

    await daemons.start(settings)
    await app.delivered()

    assert await app.tuples("select count(*), count(distinct user_id) from tocsin.inbox") == [
        (50, 50)
    ]
    assert (await app.call("summary", event_id))["in_app"]["inserted"] == 50
    assert len({push.address for push in sandbox.web_push.accepted}) == 50
    assert (
        await app.value("select count(*) from tocsin.delivery_attempts where outcome = 'lost'") > 0
    )


async def test_a_poison_event_fails_alone_after_five_attempts(app, daemons):
    daemons.expects_faults = True
    await app.call("set_user", "bo", {})
    await app.execute(
        "alter table tocsin.contents add constraint poisoned check (title <> 'poison')"
    )
    for title in "fine", "poison", "fine too":
        await app.call("enqueue", "notify", {"user": "bo", "title": title})

    daemon = await daemons.start()
    await app.delivered()

    assert await app.tuples(STATUS) == [("done", 1), ("failed", 5), ("done", 1)]
    assert "poisoned" in await app.value("select max(error) from tocsin.event_status")
    assert not [actor for actor in (await daemon.status())["actors"] if actor["restarts"]]
    assert "poison," not in str(daemon.logs)  # The database's report quotes the row.


async def test_work_that_is_only_slow_is_not_taken_for_stale(app, sandbox, daemons):
    await crowd(app, 20)
    await subscribe(app, sandbox, "u00001")
    event_id = await app.call("enqueue", "channel_message", message())
    sandbox.web_push.inject(hang := Hang())
    async with connect(app.url) as blocker:
        await blocker.execute("begin")
        await block_page(blocker, "u00015", event_id)
        daemon = await daemons.start({"fanout": {"page_size": 10}, "sweeper": {"stuck_after": 3}})
        await hang.wait_for(1)
        await app.until("select now() > min(created_at) + interval '4 s' from tocsin.deliveries")
    hang.release()
    await app.delivered()

    assert not daemon.logged("stale claims")
    assert len(sandbox.web_push.requests) == 1


async def test_a_stale_event_is_queued_again_and_fails_on_its_fifth_attempt(app, database):
    for _ in range(2):
        await app.call("enqueue", "notify", {"user": "bo", "title": "Hi"})
    for attempt in range(1, 6):
        await app.execute("update tocsin.events set due_at = now()")
        await claim_events(database)
        await app.execute(
            "update tocsin.events set touched_at = now() - interval '61 s' where id = 1"
        )
        await app.execute(
            "update tocsin.events set touched_at = now() - interval '50 s' where id = 2"
        )

        await sweeps.rescue(database, "events", stuck_after=60, max_attempts=5)

        stale = ("failed" if attempt == 5 else "pending", attempt)
        assert await app.tuples(STATUS) == [stale, ("processing", 1)]


async def test_a_delivery_fails_when_its_claim_has_gone_stale_five_times(app, database):
    await app.execute(
        """insert into tocsin.deliveries (event_id, medium, concurrency_key, priority)
        values (1, 'web', 'a', 1)"""
    )
    statuses = []
    for _ in range(5):
        await deliveries.claim(
            database, [Share(DeliveryQueue("web", "a", Priority.DIRECT), (BEGINNING, 0), 1)]
        )
        await sweeps.rescue(database, "deliveries", stuck_after=0, max_attempts=5)
        statuses.append(await app.value("select status::text from tocsin.deliveries"))

    assert statuses == ["pending"] * 4 + ["failed"]


async def test_a_page_is_written_once_and_only_under_the_current_claim(app, database):
    await app.call("enqueue", "notify", {"user": "bo", "title": "Hi"})
    [stale] = await claim_events(database)
    await sweeps.rescue(database, "events", stuck_after=0, max_attempts=5)
    [current] = await claim_events(database)
    first = page_for(current, progress='[0, "a"]')

    written = [
        await database.transact(pages.write, [page], []) != [None]
        for page in (page_for(stale), first, first, page_for(current, 1))
    ]
    await events.fail(database, stale.claim, "too late")

    assert written == [False, True, False, True]
    assert await app.value(INBOX_ROWS) == 2
    assert await app.tuples(STATUS) == [("done", 1)]


async def test_small_events_share_transactions(app, daemons):
    await app.channel("dm", ["ana", "bo"], is_dm=True)
    await app.execute(
        """select tocsin.enqueue('dm_message', $1::jsonb || jsonb_build_object('message_id', n))
        from generate_series(1, 600) n""",
        message(channel="dm"),
    )

    await daemons.start()
    await app.delivered()

    assert await app.value(INBOX_ROWS) == 600
    assert await app.value("select count(distinct xid::text) from tocsin.notifications") <= 30


async def test_a_direct_message_passes_broadcasts_that_fill_every_slot(app, daemons):
    await app.channel("dm", ["ana", "bo"], is_dm=True)
    await crowd(app, 30)
    async with connect(app.url) as blocker:
        await blocker.execute("begin")
        for number in range(6):
            event_id = await app.call("enqueue", "channel_message", message(message_id=number))
            await block_page(blocker, "u00015", event_id)
        await daemons.start({"fanout": {"page_size": 10, "concurrency": 2}})
        await app.until("select count(*) >= 10 from tocsin.inbox")

        summary = await app.send("dm_message", message(message_id="dm", channel="dm"))

        assert summary["in_app"]["inserted"] == 1
        assert (
            await app.value("select count(*) from tocsin.event_status where status = 'processing'")
            <= 2
        )
    await app.delivered()
    assert await app.value(INBOX_ROWS) == 181
