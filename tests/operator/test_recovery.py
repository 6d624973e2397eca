"""`tocsin retry` and `tocsin revive`, beside a real daemon."""

from commands.sandbox import Answer, Error
from storage.operations.recovery import BATCH_SIZE
from tests.support.daemon import tocsin
from tests.support.traffic import expire_rows

CATALOG = """
[kinds."invoice.due"]
dedup_key = "invoice:{{ number }}"
[[kinds."invoice.due".in_app]]
user = "user_id"
title = "Invoice {{ number }}"

[kinds."login.code"]
sensitive = true
[[kinds."login.code".in_app]]
user = "user_id"
title = "Code {{ code }}"
"""
EVENTS = "select status from tocsin.event_status order by id"
DELIVERIES = "select medium, status, attempts from tocsin.delivery_status order by event_id, medium"


async def test_a_failed_event_is_labelled_by_the_corrected_catalog(app, daemons):
    await app.call("set_user", "bo", {})
    old = await daemons.start()
    await app.send("invoice.due", {"user_id": "bo", "number": 7})
    await app.send("invoice.due", {"user_id": "bo", "number": 8}, dedup_key="withdrawn")
    await app.send("other.kind", {"user_id": "bo"})
    await old.stop()
    await app.call("retract", "withdrawn")

    said = (await old.command("retry", "--kind", "invoice.due", "--dry-run")).stdout
    assert "Would queue 1 event again" in said
    assert "Skipped 1 event: it was retracted" in said
    assert await app.column(EVENTS) == ["failed", "cancelled", "failed"]

    # It never polls, so only the command's wake-up can start it on the event.
    new = await daemons.start({"poll_interval": 3600}, catalog=CATALOG)
    await new.command("retry", "--kind", "invoice.due", "--reason", "UNKNOWN")
    await app.delivered()
    assert await app.column(EVENTS) == ["done", "cancelled", "failed"]
    assert await app.tuples(
        """select title, dedup_key, attempts, error
        from tocsin.inbox i join tocsin.event_status e on e.id = i.event_id"""
    ) == [("Invoice 7", "invoice:7", 1, None)]


async def test_deliveries_are_retried_by_medium_unless_their_text_is_gone(app, sandbox, daemons):
    await app.call("set_user", "bo", {"email": "bo@example.org"})
    await app.call("register_device", "bo", sandbox.web_push.subscribe().to_json())
    for provider in sandbox.web_push, sandbox.resend:
        provider.inject(Answer(503))
    twice = {"max_attempts": 2}
    daemon = await daemons.start({"push": twice, "email": twice}, catalog=CATALOG)
    await app.send("notify", {"user": "bo", "title": "Hi", "email": True})
    await app.send("login.code", {"user_id": "bo", "code": 123})
    await app.send("login.code", {"user_id": "bo"})
    await app.delivered()
    await expire_rows(app)
    sandbox.clear_faults()

    said = (await daemon.command("retry", "--medium", "Push")).stdout
    await app.delivered()
    assert "Skipped 1 delivery: the text was erased" in said
    assert await app.tuples(DELIVERIES) == [
        ("email", "failed", 2),
        ("web", "sent", 1),
        ("web", "failed", 2),
    ]

    said = (await daemon.command("retry", "--since", "1h")).stdout
    await app.delivered()
    assert "Skipped 1 event: the payload was erased" in said
    assert [mail.subject for mail in sandbox.resend.accepted] == ["Hi"]


async def test_an_email_keeps_its_batch_only_while_the_batch_is_kept(app, daemons):
    await app.execute(
        """insert into tocsin.contents values (tocsin.enqueue('a', '{}'), 1, 'a', null, 'Hi', '');
        insert into tocsin.email_batches values (md5('1')::uuid, '');
        insert into tocsin.deliveries (event_id, variant, medium, concurrency_key, priority, status,
            finished_at, attempts, stalls, batch_key, batch_position)
        select 1, 1, 'email', 'email', 1, 'failed', now(), 8, 2, md5(n::text)::uuid, 4
        from generate_series(1, 2) n"""
    )
    await tocsin("retry", "--config", daemons.configure())
    assert await app.tuples(
        """select batch_key is not null, batch_position, attempts, stalls
        from tocsin.deliveries order by id"""
    ) == [(True, 4, 0, 0), (False, None, 0, 0)]


async def test_retry_goes_through_every_batch_and_stops_at_the_age(app, daemons):
    recent = 2 * BATCH_SIZE + 1
    await app.execute(
        """select tocsin.enqueue('a', '{"b": 1}') from generate_series(0, $1)""", recent
    )
    await app.execute(
        """update tocsin.events set status = 'failed', error = 'x', progress = '[0, "m"]',
        finished_at = now() - case when id = 5 then interval '61 min' else interval '59 min' end"""
    )
    said = (await tocsin("retry", "--config", daemons.configure(), "--since", "1h")).stdout
    assert f"Queued {recent:,} events again" in said
    assert await app.column("select id from tocsin.events where status = 'failed'") == [5]
    assert await app.column("select distinct progress from tocsin.events") == [[0, "m"]]


async def test_revive_and_retry_undo_a_wrong_credential(app, sandbox, daemons):
    for user, error in ("bo", "SENDER_ID_MISMATCH"), ("cy", "UNREGISTERED"):
        token = sandbox.fcm.register()
        await app.call("register_device", user, {"platform": "android", "token": token})
        sandbox.fcm.inject(Error(error), address=token)
    hook = sandbox.webhooks.endpoint()
    await app.call("set_webhook", "audit", {"url": hook.url, "secret": hook.secret})
    sandbox.webhooks.inject(Answer(410))
    daemon = await daemons.start()
    await app.send("notify", {"users": ["bo", "cy"], "title": "Hi"})
    await app.delivered()
    sandbox.clear_faults()

    async def said(*args):
        return (await daemon.command(*args)).stdout

    assert "Skipped 2 deliveries: the device is inactive" in await said("retry")
    assert "Would revive 2 devices" in await said("revive", "--dry-run", "--since", "1h")
    for narrow in ["--kind", "other"], ["--medium", "ios"], ["--since", "0"]:
        assert "Revived 0 devices" in await said("revive", *narrow)
    await said("revive", "--reason", "sender_id_mismatch", "--kind", "notify")
    assert await app.column("select user_id from tocsin.device_status where active") == ["bo"]
    assert not await app.value("select active from tocsin.webhook_status")

    assert "Revived 1 webhook" in await said("revive", "--medium", "webhook", "--kind", "notify")
    await said("retry")
    await app.delivered()
    assert (sandbox.fcm.accepted_count, sandbox.webhooks.accepted_count) == (1, 1)
