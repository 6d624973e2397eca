"""`tocsin cancel` and `tocsin retry --waiting`, beside a real daemon."""

import json
import re
from datetime import UTC, datetime, timedelta

from commands.sandbox import Answer, Hang
from storage.operations.recovery import BATCH_SIZE
from tests.operator.test_agreement import shown
from tests.operator.test_http import HTTP
from tests.support.batches import person, reasons, ripen, subjects
from tests.support.daemon import tocsin

CATALOG = """
[kinds.alert]
category = "news"
[[kinds.alert.email]]
user = "user"
subject = "Alert"
text = "An alert"

[kinds.comment]
category = "news"
[[kinds.comment.email]]
user = "user"
batch = { key = "post", window = 3600 }
subject = "{{ batch.count }} comments"
text = "Comments"
"""
SLOW_RETRIES = {"email": {"retry_base": 3600, "retry_cap": 3600}}
WORDS = "an operator stopped it with `tocsin cancel`"
REASON = "cancelled_by_operator"
SENDS = "select status, error from tocsin.delivery_status order by id"
BACKING_OFF = "select count(*) from tocsin.delivery_status where next_attempt_at > now()"
NEXT_WEEK = datetime.now(UTC) + timedelta(days=7)


async def one_of_each(app, sandbox, daemons, workspaces=("acme",)):
    """In each workspace: an email that backs off, two events in a batch, and a scheduled event."""
    await person(app, "bo")
    sandbox.resend.inject(Answer(503))
    daemon = await daemons.start(SLOW_RETRIES | HTTP, catalog=CATALOG)
    for workspace in workspaces:
        payload = {"user": "bo", "post": 1, "workspace": workspace}
        for kind in "alert", "comment", "comment":
            await app.send(kind, payload)
        await app.call("enqueue", "alert", payload, None, NEXT_WEEK)
    await app.until(BACKING_OFF, equals=len(workspaces))
    sandbox.clear_faults()
    return daemon


async def test_cancel_stops_all_that_waits_in_one_workspace_and_says_why(app, sandbox, daemons):
    daemon = await one_of_each(app, sandbox, daemons, ["acme", "other"])
    counts = ["1 event.", "2 batched notifications.", "1 delivery."]

    for verb, options in ("Would cancel", ["--dry-run"]), ("Cancelled", []):
        said = (await daemon.command("cancel", "--workspace", "acme", *options)).stdout
        assert [each for each in counts if f"{verb} {each}" not in said] == [], said

    assert await reasons(app, "bo") == [REASON, REASON]
    assert (await app.tuples(SENDS))[0] == ("cancelled", REASON)
    assert await app.tuples(
        "select id, error from tocsin.event_status where status = 'cancelled'"
    ) == [(4, REASON)]
    assert await app.value("select payload::text from tocsin.events where id = 4") == "{}"
    for event in 1, 2, 4:
        assert WORDS in (await daemon.command("explain", event, "--user", "bo")).stdout
        assert "an operator stopped it" in await shown(daemon, f"?event={event}")

    await daemon.command("retry", "--waiting")
    await daemon.command("retry", "--waiting", "--reason", "scheduled")
    await ripen(app)
    assert sorted(subjects(sandbox)) == ["2 comments", "Alert", "Alert"]


async def test_each_filter_narrows_what_is_cancelled(app, sandbox, daemons):
    daemon = await one_of_each(app, sandbox, daemons)
    await app.execute("update tocsin.events set created_at = now() - interval '2h' where id = 1")
    for options, counts in {
        "--kind comment": [0, 2, 0],
        "--event 2": [0, 1, 0],
        "--medium email": [2, 1],
        "--medium push": [0, 0],
        "--reason 503": [0, 0, 1],
        "--since 1h": [1, 2, 0],
    }.items():
        said = (await daemon.command("cancel", "--dry-run", *options.split())).stdout
        assert [int(n) for n in re.findall(r"Would cancel (\d+)", said)] == counts, options


async def test_retry_waiting_ends_backoff_and_batches_but_not_chosen_times(app, sandbox, daemons):
    daemon = await one_of_each(app, sandbox, daemons)
    await person(app, "cy", paused_until=NEXT_WEEK.isoformat())
    await person(app, "di", media={"news": {"email": "weekly"}})
    for user in "cy", "di":
        await app.send("alert", {"user": user})

    said = (await daemon.command("retry", "--waiting", "--dry-run")).stdout
    assert "Would queue 2 batched notifications to go now" in said
    assert await app.value(BACKING_OFF) == 2

    said = (await daemon.command("retry", "--waiting")).stdout
    await sandbox.resend.wait_for(2)
    assert sorted(subjects(sandbox)) == ["2 comments", "Alert"]
    assert "Skipped 1 event: the application scheduled it" in said
    assert "Skipped 1 delivery: the recipient has paused" in said
    assert "Skipped 1 batched notification: it waits for the time that the recipient chose" in said

    assert "Queued 1 event" in (await daemon.command("retry", "--waiting", "--event", 4)).stdout
    await sandbox.resend.wait_for(3)


async def test_a_released_batch_loses_only_the_events_that_are_named(app, sandbox, daemons):
    await person(app, "bo")
    sandbox.smtp.inject(Answer(451))
    smtp = {"email": {"resend": None, "smtp": {"url": sandbox.smtp.url}} | SLOW_RETRIES["email"]}
    daemon = await daemons.start(smtp, catalog=CATALOG)
    for _ in range(3):
        await app.send("comment", {"user": "bo", "post": 1})
    await daemon.command("retry", "--waiting")
    await app.until(BACKING_OFF, equals=1)
    sandbox.clear_faults()

    said = (await daemon.command("cancel", "--event", 3)).stdout
    assert "Cancelled 1 batched notification" in said
    assert "Cancelled 0 deliveries" in said
    await daemon.command("retry", "--waiting")
    assert [each.subject for each in await sandbox.smtp.wait_for(1)] == ["2 comments"]


async def test_a_send_in_flight_is_left_alone(app, sandbox, daemons):
    await person(app, "bo")
    sandbox.resend.inject(Hang())
    daemon = await daemons.start(catalog=CATALOG)
    await app.send("alert", {"user": "bo"})
    await app.until("select status from tocsin.delivery_status", equals="sending")
    assert "Skipped 1 delivery: an attempt is under way" in (await daemon.command("cancel")).stdout


async def test_a_broadcast_that_has_begun_stops_and_keeps_its_inbox_rows(app, daemons):
    await app.execute("select tocsin.set_user('u' || n, '{}') from generate_series(1001, 1400) n")
    daemon = await daemons.start({"fanout": {"page_size": 1}})
    event = await app.call("enqueue", "notify", {"group": "everyone", "title": "Oops"})
    await app.until("select exists (select from tocsin.inbox)")
    await daemon.command("drain")

    assert "Cancelled 1 event" in (await daemon.command("cancel", "--event", event)).stdout
    await daemon.command("resume")
    await app.send("notify", {"user": "u1001", "title": "Later"})
    assert 0 < await app.value("select count(*) from tocsin.inbox where title = 'Oops'") < 400
    report = json.loads(
        (await daemon.command("explain", event, "--user", "u1400", "--json")).stdout
    )
    assert report["events"][0]["outcome"] == "cancelled"
    assert report["recipients"][0]["reason"] == REASON


async def test_a_backlog_is_cancelled_with_no_daemon_running(app, daemons):
    count = 2 * BATCH_SIZE + 1
    await app.execute(
        "select tocsin.enqueue('alert', '{\"user\": \"bo\"}') from generate_series(1, $1)", count
    )
    said = (await tocsin("cancel", "--config", daemons.configure())).stdout
    assert f"Cancelled {count:,} events" in said
    assert await app.column("select distinct status from tocsin.event_status") == ["cancelled"]
