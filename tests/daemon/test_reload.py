"""A changed catalog is taken up by a running daemon, with work of every sort under way."""

import signal

import trio

from tests.support.api import API_KEY
from tests.support.batches import person, reasons, ripen, rows, subjects

HELLO = """
[[kinds.hello.in_app]]
user = "to"
title = "Hello"
"""
NOTE = """
[[kinds.note.email]]
user = "to"
batch = { window = 600 }
subject = "{{ batch.count }} for the reader"
text = "x"
"""
FOR_THE_BOSS = """
[[kinds.note.email]]
user = "boss"
batch = { window = 600 }
subject = "{{ batch.count }} for the boss"
text = "x"
"""


def edit(daemon, catalog):
    daemon.config.with_name("catalog.toml").write_text(catalog)


async def test_a_changed_catalog_is_taken_up_and_a_broken_one_is_refused(app, daemons):
    await person(app, "ana")
    daemon = await daemons.start(catalog=HELLO + NOTE)
    assert (await daemon.command("reload")).stdout.startswith("Unchanged: catalog ")

    edit(daemon, HELLO.replace("Hello", "Hi") + HELLO.replace("hello", "bye"))
    done = await daemon.command("reload")
    assert done.stdout.endswith("2 kinds.\nAdded: bye\nRemoved: note\n")
    await app.send("hello", {"to": "ana"})

    edit(daemon, HELLO.replace('"Hello"', '"{{ oops"'))
    refused = await daemon.command("reload", check=False)
    assert (refused.returncode, "kinds.hello.in_app[1].title" in refused.stderr) == (1, True)
    assert "The last reload was refused: " in (await daemon.command("status")).stdout
    daemon.config.with_name("catalog.toml").unlink()
    daemon.process.send_signal(signal.SIGHUP)
    await daemon.wait_for_log("reload refused", count=2)
    await app.send("hello", {"to": "ana"})

    edit(daemon, HELLO.replace("Hello", "Hey"))
    daemon.process.send_signal(signal.SIGHUP)
    await daemon.wait_for_log("reloaded", count=3)
    await app.send("hello", {"to": "ana"})

    assert [title for title, *_ in await rows(app, "ana")] == ["Hey", "Hi", "Hi"]
    assert (await daemon.status())["catalog"]["refusal"] is None


async def test_hangups_do_not_kill_a_daemon_that_is_starting_or_stopping(daemons):
    http = {"http": {"listen": "127.0.0.1:0", "api_key": API_KEY}}
    daemon = await daemons.start(http, catalog=HELLO, wait=False)

    async def hang_up():
        while daemon.process.returncode is None:
            daemon.process.send_signal(signal.SIGHUP)
            await trio.sleep(0.01)

    with trio.fail_after(30):
        while not daemon.control_socket.exists():  # noqa: ASYNC110
            await trio.sleep(0.005)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(hang_up)
        await daemon.wait_for_log("reloaded")
        assert await daemon.stop() == 0


async def test_a_fan_out_goes_on_through_rounds_that_have_changed(app, sandbox, daemons):
    def catalog(*groups):
        return "".join(
            f'[[kinds.news.in_app]]\ngroup = "{group}"\ntitle = "For {group}"\n' for group in groups
        )

    await app.execute(
        """select tocsin.set_user(id, '{}'),
            tocsin.add_to_group(case when n <= 300 then 'early' else 'late' end, id)
        from generate_series(1, 400) n, to_char(n, 'FM000') id"""
    )
    await app.execute(
        """create function public.gate() returns trigger language plpgsql
            as 'begin perform pg_advisory_xact_lock_shared(1); return new; end';
        create trigger gate before insert on tocsin.notifications
        for each row when (new.user_id = '100') execute function public.gate()"""
    )
    settings = {"fanout": {"page_size": 20}}
    daemon = await daemons.start(settings, catalog=catalog("early", "late"))

    async def stop_half_way():
        await app.execute("select pg_advisory_lock(1)")
        event = await app.call("enqueue", "news", {})
        await app.until("select count(*) >= 60 from tocsin.inbox where event_id = $1", event)
        await daemon.ask("drain")
        await app.execute("select pg_advisory_unlock(1)")
        await app.until("select status = 'pending' from tocsin.events where id = $1", event)
        return event

    async def assert_each_got_one(event):
        summary = (await app.finished(event))["in_app"]
        assert (summary["inserted"], summary["duplicates"], summary["skipped"]) == (400, 0, 0)
        query = "select count(distinct user_id) from tocsin.inbox where event_id = $1"
        assert await app.value(query, event) == 400

    event = await stop_half_way()
    edit(daemon, catalog("late", "early"))
    await daemon.ask("reload")
    await daemon.ask("resume")
    await assert_each_got_one(event)

    event = await stop_half_way()  # In the second round, which the next daemon does not have.
    await daemons.start(settings, catalog=catalog("everyone"))
    await assert_each_got_one(event)


async def test_an_open_batch_follows_its_envelope_and_never_takes_anothers(app, sandbox, daemons):
    for user in "ana", "ben":
        await person(app, user)
    daemon = await daemons.start(catalog=NOTE)
    payload = {"to": "ana", "boss": "ben"}

    await app.send("note", payload)
    await app.send("note", payload)
    edit(daemon, FOR_THE_BOSS + NOTE.replace("reader", "dear reader"))
    await daemon.ask("reload")
    await app.send("note", payload | {"boss": "nobody"})
    await ripen(app)
    assert subjects(sandbox) == ["3 for the dear reader"]

    await app.send("note", payload)
    edit(daemon, NOTE)
    await daemon.command("reload", "--force")
    await ripen(app)
    assert subjects(sandbox)[1:] == ["1 for the reader"]
    assert await reasons(app, "ben") == ["kind_removed"]


async def test_a_catalog_that_was_cut_short_drops_no_batch(app, sandbox, daemons):
    await person(app, "ana")
    daemon = await daemons.start(catalog=HELLO + NOTE)
    for _ in range(2):
        await app.send("note", {"to": "ana"})

    edit(daemon, HELLO)
    refused = await daemon.command("reload", check=False)
    edit(daemon, "")
    daemon.process.send_signal(signal.SIGHUP)
    await daemon.wait_for_log("reload refused", count=2)
    await ripen(app)

    assert refused.returncode == 1
    assert "2 waiting notifications of 'note' would fail" in refused.stderr
    assert subjects(sandbox) == ["2 for the reader"]
    assert "Removed: hello, note" in (await daemon.command("reload")).stdout


async def test_an_event_scheduled_before_its_kind_came_gets_its_key(app, daemons):
    daemon = await daemons.start(catalog="")
    query = "select tocsin.enqueue('hello', '{\"to\": \"ana\"}', run_at => now() + '1 day')"
    event = await app.value(query)
    await app.until("select not needs_label from tocsin.events where id = $1", event)

    edit(daemon, '[kinds.hello]\ndedup_key = "hello:{{ to }}"\n' + HELLO)
    await daemon.ask("reload")

    await app.until("select dedup_key from tocsin.event_status", equals="hello:ana")
