"""What the console and `explain` say holds for batches, webhooks and daemons that have stopped."""

import html
import re
import shlex

from actors.reports.explain import explain
from commands.sandbox import Answer, Error
from storage.reports.explanations import Question
from tests.operator.test_http import HTTP, KEY, client, scrape
from tests.operator.test_troubles import RETRY_MUCH_LATER
from tests.support.batches import person, ripen
from tests.support.daemon import merged

CATALOG = """
[kinds.liked]
in_app = [{ user = "to", title = "{{ batch.count }} likes", batch = { window = 600 } }]

[kinds.noted]
email = [{ user = "to", subject = "Notes", text = "Some.", batch = { window = 600 } }]

[kinds.alarm]
email = [{ address = "to", subject = "Alarms", text = "Some.", batch = { window = 600 } }]

[kinds.built]
post = { title = "Built" }
"""
FALL_SILENT = "update tocsin.daemons set heard_at = now() - interval '1 minute' where pid = $1"


async def shown(daemon, query):
    async with client(daemon, auth=("", KEY)) as operator:
        return html.unescape((await operator.get(f"/console{query}")).text)


async def counted_and_listed(daemon, event):
    """Each count of an event's outcomes, with the length of the list that it leads to."""
    page = await shown(daemon, f"?event={event['id']}")
    links = re.findall(r'href="(\?view=\w+&event=[^"]+)">(\d+)<', page)
    return [(int(n), (await shown(daemon, to)).count('<td class="id">')) for to, n in links]


async def ask(database, **question):
    return await explain(database, Question(**question), None)


async def test_each_outcome_of_an_event_lists_as_many_as_it_counts(app, sandbox, daemons):
    await person(app, "ana")
    for name in "bo", "cy":
        await person(app, name, sandbox)
    daemon = await daemons.start(merged(HTTP, {"push": RETRY_MUCH_LATER}), catalog=CATALOG)
    for like in [await app.send("liked", {"to": "ana"}) for _ in range(2)]:
        assert set(await counted_and_listed(daemon, like)) == {(1, 1)}

    sandbox.web_push.inject(Answer(503))
    notice = await app.send("notify", {"users": ["bo", "cy"], "title": "Hi"})
    await app.until("select count(error) from tocsin.deliveries", equals=2)
    await app.execute(
        "update tocsin.deliveries set error = null, wait_reason = null where user_id = 'cy'"
    )
    assert await counted_and_listed(daemon, notice) == [(2, 2), (1, 1), (1, 1)]


async def test_a_send_that_was_put_off_by_a_failure_is_a_retry_everywhere(app, sandbox, daemons):
    await person(app, "ana")
    sandbox.resend.inject(Error("rate_limit_exceeded", {"retry-after": "50"}))
    daemon = await daemons.start(HTTP)
    await app.send("notify", {"user": "ana", "title": "Hi", "email": True})
    await app.until("select count(error) from tocsin.deliveries", equals=1)

    assert (await daemon.status())["backlog"]["email"]["retrying"] == 1
    assert 'class="badge retrying"' in await shown(daemon, "?view=deliveries&status=retrying")


async def test_what_joined_a_batch_keeps_its_trace(app, database, daemons):
    await person(app, "ana")
    await daemons.start(catalog=CATALOG)
    withdrawn = [await app.send(kind, {"to": "ana"}, dedup_key=kind) for kind in ("liked", "noted")]
    await app.send("liked", {"to": "ana"})
    alarm, _ = [await app.send("alarm", {"to": "ops@example.org"}) for _ in range(2)]
    for key in "liked", "noted":
        await app.call("retract", key)
    members = "select count(*) from tocsin.batch_members where event_id = any ($1)"
    await app.until(members, [each["id"] for each in withdrawn], equals=0)
    await ripen(app)

    traces = (await ask(database, user="ana"))["recipients"]
    assert [each["reason"] for each in traces] == [None, "retracted", "retracted"]
    [mailed] = (await ask(database, event=str(alarm["id"])))["recipients"]
    assert re.fullmatch(
        "to ops@example.org, as the .*: sent", mailed["deliveries"][0]["explanation"]
    )


async def test_the_newest_events_are_explained_when_only_an_older_has_recipients(
    app, database, daemons
):
    await person(app, "ana")
    await daemons.start()
    await app.send("notify", {"user": "ana", "title": "Hi"})
    failed = await app.send("no.such.kind", {})

    report = await ask(database, limit=1)

    assert ([each["id"] for each in report["events"]], report["recipients"]) == ([failed["id"]], [])


async def test_a_device_that_has_registered_again_fails_like_any_other(app, sandbox, daemons):
    browser = sandbox.web_push.subscribe().to_json()
    daemon = await daemons.start(merged(HTTP, {"push": {"max_attempts": 1}}))
    for status, failures in (410, 0), (503, 1):
        await app.call("register_device", "ana", browser)
        sandbox.web_push.inject(Answer(status), times=1)
        await app.send("notify", {"user": "ana", "title": str(status)})
        await app.delivered()
        assert (await daemon.status())["failures"]["deliveries"] == failures

    assert "http_503" in await shown(daemon, "?view=deliveries&status=given_up")
    events = await shown(daemon, "?view=events")
    assert (events.count("1 failed"), events.count("1 to a dead device")) == (1, 1)


async def test_a_webhook_in_trouble_is_named_and_its_command_works(app, sandbox, daemons):
    room = sandbox.slack.room()
    await app.call("set_webhook", "builds", {"url": room.url, "format": "slack"})
    daemon = await daemons.start(merged(HTTP, {"webhooks": RETRY_MUCH_LATER}), catalog=CATALOG)
    sandbox.slack.inject(Answer(503, f"nobody is at {room.url}".encode()), times=1)
    event = await app.send("built", {})
    await app.until("select count(error) from tocsin.deliveries", equals=1)
    await app.execute("update tocsin.deliveries set created_at = now() - interval '5 minutes'")
    [trouble] = (await daemon.status())["verdict"]["troubles"]
    assert re.search("builds.*503", trouble["detail"] or "")

    sandbox.slack.inject(Error("no_service"), times=1)
    await app.execute("update tocsin.deliveries set due_at = now()")
    await app.delivered()
    for query in "", "?view=events", "?view=deliveries", f"?event={event['id']}":
        page = await shown(daemon, query)
        assert room.url.rpartition("/")[2] not in page
    assert "is switched off" in page
    remedy = re.findall('class="command">(.*?)</code>', page)[-1]
    assert remedy in (await daemon.command("explain", event["id"])).stdout
    for command in remedy.split(" && "):
        await daemon.command(*shlex.split(command)[1:])
    await sandbox.slack.wait_for(1)


async def test_a_daemon_that_has_died_is_a_warning_and_then_the_reason_for_waiting(
    app, database, daemons
):
    await person(app, "ana")
    first, second = [await daemons.start(catalog=CATALOG) for _ in range(2)]
    await app.send("noted", {"to": "ana"})
    await first.kill()
    await app.execute(FALL_SILENT, first.process.pid)
    verdict = (await second.status())["verdict"]
    assert verdict["state"] == "warning"
    assert f"pid {first.process.pid}" in verdict["summary"]

    await second.stop()
    await app.execute("update tocsin.batches set due_at = now() - interval '1 hour'")
    await app.call("enqueue", "notify", {"user": "ana", "title": "Hi"})
    report = await ask(database, user="ana")
    [event], [who] = report["user"]["unfinished_events"], report["recipients"]
    for waiting in event, who["held"][0]:
        assert waiting["explanation"].endswith("because no daemon is running")


async def test_an_outage_ends_for_every_daemon_when_one_gets_through(app, sandbox, daemons):
    await person(app, "ana", sandbox)
    sandbox.web_push.inject(Answer(503))
    first = await daemons.start(merged(HTTP, {"push": {"max_attempts": 1000}}))
    await app.send("notify", {"user": "ana", "title": "Hi"})
    await app.until("select attempts > 2 from tocsin.deliveries")
    await first.command("drain")
    sandbox.web_push.clear_faults()
    second = await daemons.start()
    await app.delivered()
    for daemon in first, second:
        await daemon.ask("resume")  # It makes a heartbeat.

    for daemon in first, second:
        status = await daemon.status()
        assert (status["verdict"]["state"], status["providers"]["web"]["warning"]) == ("ok", None)
    assert (await scrape(first))[1]["tocsin_provider_failing", "web"] == 0
