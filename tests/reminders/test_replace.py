"""`enqueue(..., replace => true)`: the new event goes, and what waited for the old one does not."""

import json
from datetime import UTC, datetime

import asyncpg
import pytest

from commands.sandbox import Answer
from tests.support.api import API_KEY, Client
from tests.support.batches import HTTP, WAITING, person, reasons, ripen, rows, subjects

EARLIER, LATER = datetime(2020, 1, 1, tzinfo=UTC), datetime(2099, 1, 1, tzinfo=UTC)
OUTBOX = "select payload ->> 'title' from tocsin.outbox"
ENDING = "select array[status, error] from tocsin.event_status where id = $1"
CATALOG = """
[kinds.moved]
dedup_key = "booking"
throttle = { limit = 1, per = 3600 }
[[kinds.moved.email]]
user = "user"
subject = "{% for each in batch.events %}{{ each.title }}{% endfor %}"
text = "Moved."
batch = { window = 3600 }
"""
SECRET = """
[kinds.code]
sensitive = true
email = [{ user = "user", subject = "{{ title }}", text = "Keep it to yourself." }]
"""


async def put(app, title, *, key="booking", kind="notify", run_at=None, replace=True, **more):
    payload = {"user": "ana", "title": title, "email": True} | more
    return await app.call("enqueue", kind, payload, key, run_at, replace=replace)


async def test_a_change_is_sent_anew_and_a_repeat_is_not(app, sandbox, daemons):
    await person(app, "ana", sandbox)
    hook = sandbox.webhooks.endpoint("all")
    await app.call("set_webhook", "all", {"url": hook.url, "secret": hook.secret})
    daemon = await daemons.start(HTTP)

    for title, replace in zip("AABBAC", [False, True, True, True, True, False], strict=True):
        await put(app, title, replace=replace)
        await app.delivered()

    assert subjects(sandbox) == ["A", "B", "A"]
    assert [title for title, _, _ in await rows(app, "ana")] == ["A", "B", "A"]
    assert len(sandbox.web_push.accepted) == len(sandbox.webhooks.accepted) == 3

    payload = {"user": "ana", "title": "A", "email": True}
    send = "send", "notify", "--dedup-key", "booking", "--replace"
    for title, reason in ("A", "duplicate"), ("D", None):
        text = json.dumps(payload | {"title": title})
        found = json.loads((await daemon.command(*send, text, "--dry-run", "--json")).stdout)
        assert {each["reason"] for each in found["prospects"]} == {reason}
    await daemon.command(*send, text)
    await app.delivered()
    async with Client(daemon.url) as api:
        event = {"kind": "notify", "payload": payload, "dedup_key": "booking", "replace": True}
        headers = {"Authorization": f"Bearer {API_KEY}"}
        for change, status in ({}, 202), ({"replace": "yes"}, 422), ({"dedup_key": None}, 422):
            reply = await api.post("/v1/events", json=event | change, headers=headers)
            assert reply.status_code == status
    await app.delivered()
    assert subjects(sandbox)[3:] == ["D", "A"]


async def test_it_cancels_what_is_scheduled_batched_or_queued_in_its_workspace(
    app, sandbox, daemons
):
    await person(app, "ana")
    scheduled = await put(app, "scheduled", kind="moved", key=None, run_at=LATER, replace=False)
    others = await put(app, "theirs", run_at=LATER, workspace="other")
    batched = await put(app, "batched", kind="moved")
    settings = {"email": {"retry_base": 3600, "retry_cap": 7200}}
    daemon = await daemons.start(settings, catalog=CATALOG)
    await app.until(ENDING, scheduled, equals=["cancelled", "replaced"])
    await app.until(WAITING, equals=1)

    sandbox.resend.inject(Answer(503, {"name": "service_unavailable", "message": "No."}), times=1)
    queued = await put(app, "queued")
    await app.until("select status = 'pending' and attempts = 1 from tocsin.delivery_status")
    await app.finished(await put(app, "last", kind="moved"))
    assert await app.tuples("select status, error from tocsin.delivery_status") == [
        ("cancelled", "replaced")
    ]
    assert await app.value(ENDING, others) == ["pending", None]
    await app.call("retract", "booking", "other")
    await ripen(app)

    assert subjects(sandbox) == ["last"]
    assert await rows(app, "ana") == [("queued", 1, True)]
    assert await reasons(app, "ana") == ["replaced", "replaced"]
    skipped = "select event_id from tocsin.skips where reason = 'replaced' order by 1"
    assert await app.column(skipped) == [scheduled, batched, queued]
    for event in scheduled, batched, queued:
        assert "replaced it" in (await daemon.command("explain", event)).stdout


async def test_the_later_of_two_calls_wins_although_it_commits_first(app, sandbox, daemons):
    await person(app, "ana")
    await daemons.start()
    async with app.transaction() as slow:
        loser, twin = await put(slow, "first"), await put(slow, "same", key="twins")
        await put(app, "second")
        await put(app, "same", key="twins")
        await app.delivered()
        await app.until("select bool_and(is_carried_out) from tocsin.replacements")
    await app.delivered()

    assert sorted(subjects(sandbox)) == ["same", "second"]
    assert await app.value(ENDING, loser) == ["cancelled", "replaced"]
    assert (await app.finished(twin))["in_app"]["duplicates"] == 1


async def test_a_page_in_flight_keeps_its_rows_and_sends_nothing(app, sandbox, daemons):
    await person(app, "ana", sandbox)
    await app.execute(
        """create function public.stall() returns trigger language plpgsql as $$
        begin perform pg_advisory_xact_lock(7); return null; end $$;
        create trigger stall after insert on tocsin.notifications execute function public.stall();
        select pg_advisory_lock(7)"""
    )
    await daemons.start()
    await put(app, "old")
    await app.until(
        """select exists (select from pg_locks where locktype = 'advisory' and not granted
            and database = (select oid from pg_database where datname = current_database()))"""
    )
    await put(app, "new")
    await app.execute("select pg_advisory_unlock(7)")
    await app.delivered()

    assert subjects(sandbox) == ["new"]
    assert [each.json["notification"]["title"] for each in sandbox.web_push.accepted] == ["new"]


async def test_the_outbox_leaves_out_what_was_retracted_or_replaced(app):
    await app.execute("create role rescheduler; select tocsin.grant_access('rescheduler')")
    async with app.transaction() as own:
        await own.execute("set local role rescheduler")
        await put(own, "A", replace=False)
        await put(own, "theirs", workspace="other")
        await put(own, "A")
        assert await own.column(OUTBOX) == ["A", "theirs", "A"]
        await put(own, "A", run_at=LATER)
        await put(own, "B")
        await put(own, "A")
        assert await own.column(OUTBOX) == ["theirs", "A"]
        await own.call("retract", "booking", "other")
        assert await own.column(OUTBOX) == ["A"]


async def test_it_needs_a_key_and_a_domain_event(app):
    for key in None, "":
        with pytest.raises(asyncpg.InvalidParameterValueError, match="needs a dedup_key"):
            await put(app, "A", key=key)
    with pytest.raises(asyncpg.InvalidParameterValueError, match="use message_edited"):
        await put(app, "A", kind="dm_message", channel="c", message_id=1, sender="bo", text="Hi")


async def test_the_hash_of_a_code_goes_with_its_last_send(app, sandbox, daemons):
    await person(app, "ana")
    settings = {"email": {"retry_base": 3600, "retry_cap": 7200}}
    await daemons.start(settings, catalog=SECRET)
    hashes = """select count(*) from (
        select fingerprint from tocsin.events union all select fingerprint from tocsin.replacements
    ) kept where fingerprint <> ''"""
    secrets = "select count(*) from tocsin.events where holds_secret"

    sandbox.resend.inject(Answer(503, {"name": "service_unavailable", "message": "No."}), times=1)
    await put(app, "123456", kind="code")
    await app.until("select status = 'pending' and attempts = 1 from tocsin.delivery_status")
    await app.finished(await put(app, "123456", kind="code"))
    await app.until(secrets, equals=1)  # The repeat is erased, and must not stop the first.
    await app.execute("update tocsin.deliveries set due_at = now()")
    await app.delivered()
    await app.until(hashes, equals=0)

    for _ in range(2):
        await put(app, "Dentist", kind="code", key="reminder", run_at=EARLIER)
        await app.delivered()
        await app.until(secrets, equals=0)
    assert subjects(sandbox) == ["123456", "Dentist"]
    await app.call("retract", "reminder")
    await app.until(hashes, equals=0)


async def test_its_record_goes_with_its_workspace_and_with_retention(app, daemons):
    await put(app, "A", workspace="gone")
    await put(app, "A")
    await daemons.start()
    await app.delivered()
    await app.call("delete_workspace", "gone")
    await app.until("select array_agg(workspace) from tocsin.replacements", equals=[""])
    await app.execute("update tocsin.events set finished_at = now() - interval '1000 days'")
    await app.until("select count(*) from tocsin.replacements", equals=0)
