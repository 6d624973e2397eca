"""Work whose queries run out of time shrinks, or fails alone, and `status` says so."""

import json

import trio

from storage.erasure import sweeps
from storage.fanout import facts
from tests.sms.support import number
from tests.support.database import PATIENCE
from tests.support.traffic import message

HELLO = {"user": "bo", "title": "Hello"}
LIMIT = 300  # Milliseconds.
ENDINGS = "select status, attempts from tocsin.delivery_status"


async def limit_statements(app):
    name = await app.value("select current_database()")
    await app.execute(f"alter database {name} set statement_timeout = {LIMIT}")


async def slow_down(app, change, seconds, when="true"):
    """Makes each row of a change, such as `insert on tocsin.notifications`, take so long."""
    await app.execute(f"""
        create function public.dawdle() returns trigger language plpgsql
        as 'begin perform pg_sleep({seconds}); return null; end';
        create trigger dawdle after {change} for each row when ({when})
        execute function public.dawdle()""")
    await limit_statements(app)


async def slow_work(daemon):
    status = await daemon.status()
    assert {(each["state"], each["restarts"]) for each in status["actors"]} == {("running", 0)}
    return {each["work"] for each in status["slow"]}


async def until_slow(daemon, work):
    """For work that may get its first turn after the rest has ended."""
    with trio.fail_after(PATIENCE):
        while work not in await slow_work(daemon):
            pass  # Each turn waits for the daemon's answer.


async def test_a_page_that_is_too_slow_shrinks_and_spends_no_attempt(app, daemons):
    await app.execute("insert into tocsin.user_records (id) select 'u' || generate_series(1, 400)")
    await slow_down(app, "insert on tocsin.notifications", 0.001)
    daemon = await daemons.start({"sweeper": {"max_attempts": 1}})

    sent = await app.send("notify", {"group": "everyone", "title": "Hello"})

    assert (sent["status"], sent["in_app"]["inserted"]) == ("done", 400)
    assert "fanout recipients per page" in await slow_work(daemon)
    assert "fanout recipients per page" in (await daemon.command("status")).stdout


async def test_an_event_that_is_slow_at_any_size_fails_alone(app, daemons):
    await app.channel("general", ["ana", "bo"])
    await slow_down(app, "insert on tocsin.notifications", 5, when="new.user_id = 'ana'")
    slow = await app.call("enqueue", "notify", HELLO | {"user": "ana"})
    other = await app.call("enqueue", "notify", HELLO)

    daemon = await daemons.start({"sweeper": {"max_attempts": 2}, "fanout": {"page_size": 4}})

    assert (await app.finished(other))["status"] == "done"
    assert "too slow" in (await app.finished(slow))["error"]
    assert "fanout" in await slow_work(daemon)


async def test_a_claim_that_is_too_slow_shrinks(app, daemons):
    await app.channel("general", ["bo"])
    await slow_down(app, "update of claim on tocsin.events", 0.005, when="old.claim is null")
    await app.execute("select tocsin.enqueue('notify', $1) from generate_series(1, 100)", HELLO)

    daemon = await daemons.start()

    await app.delivered()
    assert "intake claims" in await slow_work(daemon)


async def test_a_line_that_is_too_slow_to_claim_from_holds_up_no_other(app, daemons):
    await app.channel("general", ["bo"])
    await slow_down(app, "update of claim on tocsin.events", 5, when="old.partition = 0")
    await app.call("enqueue", "notify", HELLO)
    other = await app.call("enqueue", "notify", HELLO | {"workspace": "other"})

    daemon = await daemons.start()

    assert (await app.finished(other))["status"] == "done"
    await until_slow(daemon, "intake queue")


async def test_labelling_that_is_too_slow_shrinks(app, daemons):
    await slow_down(app, "update of needs_label on tocsin.events", 0.005)
    later = "select tocsin.enqueue('notify', $1, null, '2999-01-01') from generate_series(1, 99)"
    await app.execute(later, HELLO)

    daemon = await daemons.start()

    await app.until("select count(*) from tocsin.events where needs_label", equals=0)
    assert "labels" in await slow_work(daemon)


async def test_outcomes_that_are_too_slow_to_record_together_are_split(app, sandbox, daemons):
    for index in range(8):
        endpoint = sandbox.webhooks.endpoint()
        await app.call("set_webhook", f"w{index}", {"url": endpoint.url, "secret": endpoint.secret})
    await slow_down(app, "insert on tocsin.attempts", 0.6 * LIMIT / 1000)
    daemon = await daemons.start()

    await app.send("notify", HELLO)

    await app.delivered()
    assert await app.column("select attempts from tocsin.delivery_status") == [1] * 8
    assert "webhooks.recorder" in await slow_work(daemon)


async def stall_once(app, change, when="true"):
    await app.execute("create sequence public.stalls")
    await slow_down(app, change, 5, when=f"{when} and nextval('public.stalls') = 1")


async def test_a_text_that_is_too_slow_to_count_waits_alone(app, sandbox, daemons):
    users = ["ana", "bo"]
    for index, user in enumerate(users):
        await app.call("set_user", user, {"phone": number(index)})
    await stall_once(
        app, "update of unconfirmed on tocsin.deliveries", "new.unconfirmed > old.unconfirmed"
    )
    daemon = await daemons.start()

    await app.send("notify", {"users": users, "title": "Hello", "sms": True})

    await app.delivered()
    assert await app.tuples(ENDINGS) == [("sent", 1)] * 2
    assert sandbox.twilio.request_count == 2
    assert not daemon.logged("internal error")


async def test_a_post_that_is_too_slow_to_count_waits_alone(app, sandbox, daemons):
    room = {"url": sandbox.teams.room().url, "format": "teams", "channel": "general"}
    await app.call("set_webhook", "room", room)
    await app.channel("general", ["ana", "bo"])
    await stall_once(app, "insert on tocsin.throttles")
    daemon = await daemons.start()

    await app.send("channel_message", message())

    await app.delivered()
    assert await app.tuples(ENDINGS) == [("sent", 1)]
    assert not daemon.logged("internal error")


async def test_a_sweep_that_is_too_slow_holds_up_none_of_the_others(app, daemons):
    await app.channel("general", ["bo"])
    await app.execute("insert into tocsin.inbox_changes (at, change) values ('2001-01-01', 'read')")
    await slow_down(app, "delete on tocsin.inbox_changes", 5)
    daemon = await daemons.start({"sweeper": {"retention_days": 1e-6}})

    await app.call("enqueue", "notify", HELLO)

    await app.until("select count(*) from tocsin.events", equals=0)
    await until_slow(daemon, "inbox changes")


async def test_the_backlog_counts_only_what_it_has_time_for(app, database):
    await app.execute("select tocsin.enqueue('notify', $1) from generate_series(1, 10)", HELLO)
    database.batch_size("backlog", sweeps.MOST_COUNTED).note_timeout(16)

    assert (await sweeps.backlog(database, []))["events"].due == 4


async def fill_thread(app, replies, senders):
    await app.execute(
        """insert into tocsin.events (
            kind, payload, weight, needs_label, size_class, due_at, status, finished_at,
            message_id, parent_id, channel, sender
        )
        select 'thread_reply', '{}', 1, false, 'direct', now(), 'done', now(),
            'r' || n, 'm1', 'general', 'u' || n % $2
        from generate_series(1, $1) n""",
        replies,
        senders,
    )


async def test_a_threads_length_costs_a_reply_nothing(app, database):
    await fill_thread(app, 20_000, senders=3)
    query = "select repliers(null, 'm1', 99999, '', 10)"
    assert await database.fetch_value(query) == ["u0", "u1", "u2"]

    plan = await database.fetch_value(f"explain (analyze, buffers, format json) {query}")
    assert json.loads(plan)[0]["Plan"]["Shared Hit Blocks"] < 50


async def test_a_reply_reaches_more_repliers_than_one_query_reads(app, daemons):
    count = facts.REPLIERS_IN_CONTEXT + 50
    await app.channel("general", ["ana", *(f"u{index}" for index in range(count))])
    await daemons.start()
    await app.send("channel_message", message())
    await fill_thread(app, 2 * count, senders=count)

    reply = {"parent_id": "m1", "message_id": "last", "sender": "ana", "text": "re"}
    assert (await app.send("thread_reply", reply))["in_app"]["inserted"] == count
