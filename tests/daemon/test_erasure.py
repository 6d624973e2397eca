"""`retract`, `delete_user`, `delete_channel` and retention, through the real daemon."""

import pytest

from commands.sandbox import Answer
from tests.support.database import connect
from tests.support.traffic import block_page, crowd, message, purged, quiet_now, subscribe

CATALOG = """
[kinds.reminder]
dedup_key = "reminder:{{ n }}"
[[kinds.reminder.in_app]]
user = "user_id"
title = "{{ recipient.name }}: {{ what }}"
[[kinds.reminder.email]]
user = "user_id"
subject = "{{ what }}"
text = "Hello {{ recipient.name }}"

[kinds.hello]
[[kinds.hello.in_app]]
group = "everyone"
title = "Hello {{ recipient.name }}"

[kinds.farewell]
[[kinds.farewell.email]]
address = "email"
subject = "Goodbye {{ name }}"
text = "Your account is gone."
"""
TOMORROW = "select tocsin.enqueue($1, $2, run_at => now() + interval '1 day')"
INBOX_ROWS = "select count(*) from tocsin.inbox"
STATUSES = "select status from tocsin.event_status order by id"
LATER = Answer(503, headers={"retry-after": "3600"})


async def stalled_broadcast(app, daemons, blocker):
    """A message to 50 members, of whom 20 have their rows. Its third page is in flight."""
    await crowd(app, 50)
    event_id = await app.call("enqueue", "channel_message", message("oops"))
    await blocker.execute("begin")
    await block_page(blocker, "u00025", event_id)
    await daemons.start({"fanout": {"page_size": 10}})
    await app.until(INBOX_ROWS, equals=20)
    return event_id


async def test_retract_takes_rows_unsent_work_and_reactions_and_frees_the_key(
    app, sandbox, daemons
):
    await app.channel("general", ["ana", "bo"])
    await subscribe(app, sandbox, "bo")
    sandbox.web_push.inject(LATER, times=1)
    daemon = await daemons.start()
    await app.send("channel_message", message("oops"))
    await app.send("reaction", {"message_id": "m1", "sender": "bo", "reaction": "😮"})
    await app.until("select count(*) from tocsin.delivery_attempts", equals=1)
    await daemon.ask("drain")

    await app.call("retract", "message:m1")
    again = await app.call("enqueue", "channel_message", message("better"))

    # All this holds before the daemon has done anything.
    assert await app.value(INBOX_ROWS) == 0
    assert await app.column(STATUSES) == ["cancelled", "cancelled", "pending"]
    assert await app.value("select status from tocsin.delivery_status") == "cancelled"
    await daemon.ask("resume")
    assert (await app.finished(again))["in_app"]["inserted"] == 1
    await app.delivered()
    await purged(app)
    assert [push.json["notification"]["body"] for push in sandbox.web_push.accepted] == ["better"]
    assert "oops" not in await app.dump()


async def test_retract_stops_a_fan_out_that_is_under_way(app, daemons):
    async with connect(app.url) as blocker:
        event_id = await stalled_broadcast(app, daemons, blocker)
        await app.call("retract", "message:m1")
        assert await app.value(INBOX_ROWS) == 0

    await purged(app)
    assert (await app.finished(event_id))["status"] == "cancelled"
    assert await app.value("select count(*) from tocsin.notifications") == 0


async def test_retract_finds_a_scheduled_event_by_its_catalog_key(app, daemons):
    reminder = {"user_id": "bo", "n": 1, "what": "dentist"}
    await app.value(TOMORROW, "reminder", reminder)
    await app.call("enqueue", "reminder", reminder)
    await app.call("retract", "reminder:1")
    await app.value(TOMORROW, "reminder", reminder | {"what": "doctor"})

    await daemons.start(catalog=CATALOG)
    await purged(app)

    assert await app.column(STATUSES) == ["cancelled", "cancelled", "pending"]
    assert "dentist" not in await app.dump()


async def test_delete_user_leaves_nothing_behind(app, sandbox, daemons):
    zed = "user-7731"
    await app.channel("general", ["ana", zed], workspace="acme")
    await app.channel("dm", ["ana", zed], is_dm=True)
    profile = {"name": "Zebedee Quill", "handle": "zquill", "email": "zebedee@example.org"}
    await app.call("set_user", zed, profile | {"timezone": "UTC"})
    await app.call("set_user", zed, {"name": "Quillmaster"}, "acme")
    await app.call("set_preferences", zed, {"highlight_words": ["xylophone"]})
    await app.call("add_to_group", "staff", zed)
    subscription = await subscribe(app, sandbox, zed)
    for webhook_id, channel in ("chat", "general"), ("domain", None):
        hook = sandbox.webhooks.endpoint()
        await app.call(
            "set_webhook", webhook_id, {"url": hook.url, "secret": hook.secret, "channel": channel}
        )
    await daemons.start({"email": {"unread_after": 3600}}, catalog=CATALOG)

    await app.send("channel_message", message("marmalade", "z1", zed))
    await app.send("message_edited", {"message_id": "z1", "text": "marzipan @ana"})
    await app.send(
        "thread_reply", {"parent_id": "z1", "message_id": "z2", "sender": zed, "text": "nougat"}
    )
    await app.send("channel_message", message("stays", "a1"))
    await app.send("reaction", {"message_id": "a1", "sender": zed, "reaction": "🍊"})
    await app.send("hello", {})
    await app.send(
        "reminder", {"user_id": zed, "n": zed, "what": "chiropodist", "data": {"k": "kumquat"}}
    )
    await app.delivered()
    await app.call("mark_read", zed)
    await app.call("set_preferences", zed, quiet_now("hold"))
    await app.send("dm_message", message("persimmon", "a2", channel="dm"))
    await app.value(TOMORROW, "dm_message", message("liquorice", "z3", zed, "dm"))
    await app.value(TOMORROW, "reminder", {"user_id": zed, "n": 2, "what": "optician"})
    secrets = [
        *(zed, "zebedee", "quill", "xylophone", subscription.endpoint, "marmalade", "marzipan"),
        *("nougat", "🍊", "chiropodist", "kumquat", "persimmon", "liquorice", "optician"),
    ]
    before = (await app.dump()).lower()
    assert [word for word in secrets if word.lower() not in before] == []

    async with app.transaction() as other:
        await other.call("enqueue", "farewell", {"email": "zebedee@example.org", "name": "Zebedee"})
        await other.call("delete_user", zed)
    assert await app.column("select title from tocsin.inbox") == ["Hello Ana"]
    await sandbox.resend.wait_for(lambda email: email.subject == "Goodbye Zebedee")
    await purged(app)

    after = (await app.dump()).lower()
    assert [word for word in secrets if word.lower() in after] == []
    assert await app.column("select title from tocsin.inbox") == ["Hello Ana"]


async def test_delete_user_catches_the_page_in_flight(app, daemons):
    async with connect(app.url) as blocker:
        event_id = await stalled_broadcast(app, daemons, blocker)
        for user in "u00005", "u00027", "u00045":
            await app.call("delete_user", user)
        await app.until("select bool_and(seen_at is not null) from tocsin.tombstones")

    await app.finished(event_id)
    assert await app.value(INBOX_ROWS) == 47
    await purged(app)
    assert await app.value("select count(*) from tocsin.notifications") == 47


async def test_a_user_who_is_made_again_starts_afresh(app, daemons):
    daemon = await daemons.start()
    await app.call("set_user", "bo", {})
    await app.send("notify", {"user": "bo", "title": "Old"})
    await daemon.ask("drain")

    await app.call("delete_user", "bo")
    await app.call("set_user", "bo", {})
    await app.call("enqueue", "notify", {"user": "bo", "title": "New"})
    await daemon.ask("resume")
    await app.delivered()
    await purged(app)

    assert await app.column("select title from tocsin.inbox") == ["New"]


async def test_delete_channel_leaves_nothing_behind(app, sandbox, daemons):
    await app.channel("room-5512", ["ana", "bo"], name="treehouse")
    await app.channel("general", ["ana", "bo"])
    hook = sandbox.webhooks.endpoint()
    await app.call(
        "set_webhook", "hook", {"url": hook.url, "secret": hook.secret, "channel": "room-5512"}
    )
    await daemons.start()
    await app.send("channel_message", message("marmalade", channel="room-5512"))
    await app.send("channel_message", message("stays", "m2"))
    await app.value(
        TOMORROW,
        "thread_reply",
        {"parent_id": "m1", "message_id": "r", "sender": "bo", "text": "nougat"},
    )
    await sandbox.webhooks.wait_for(1)

    await app.call("delete_channel", "room-5512")
    assert await app.column("select body from tocsin.inbox") == ["stays"]
    await purged(app)

    dump = await app.dump()
    assert [
        word for word in ("room-5512", "treehouse", "marmalade", "nougat", hook.url) if word in dump
    ] == []


async def test_retention_prunes_only_old_finished_work_and_threads_outlive_it(
    app, sandbox, daemons
):
    await app.channel("general", ["ana", "bo", "cy"])
    await crowd(app, 1500, "big")
    await app.call("set_user", "waiting", {})
    await subscribe(app, sandbox, "bo")
    stuck = await subscribe(app, sandbox, "waiting")
    sandbox.web_push.inject(LATER, address=stuck.endpoint)
    await daemons.start({"sweeper": {"retention_days": 30}})
    await app.send("channel_message", message())
    await app.send("channel_message", message(message_id="big", channel="big"))
    await sandbox.web_push.wait_for(1)
    unfinished = await app.send("notify", {"user": "waiting", "title": "Hi"})
    scheduled = await app.value(TOMORROW, "notify", {"user": "cy", "title": "Later"})
    recent = await app.send("notify", {"user": "cy", "title": "Recent"})

    await app.execute(
        """update tocsin.events set created_at = now() - interval '40 days',
            finished_at = finished_at
                - case when id = $1 then interval '29 days' else '31 days' end""",
        recent["id"],
    )

    kept = [unfinished["id"], scheduled, recent["id"]]
    await app.until("select array_agg(id order by id) from tocsin.event_status", equals=kept)
    for table in "notifications", "contents":
        assert await app.value(f"select count(*) from tocsin.{table}") == 2
    reply = {"parent_id": "m1", "message_id": "r1", "sender": "cy", "text": "late"}
    assert (await app.send("thread_reply", reply))["in_app"]["inserted"] == 1
    assert (await app.send("channel_message", message()))["in_app"]["duplicates"] == 0


@pytest.mark.parametrize(
    ("erasure", "kind", "payload"),
    [
        (("retract", "message:m1"), "message_edited", {"message_id": "m1", "text": "xyzzy @bo"}),
        (("delete_user", "ana"), "channel_message", message("xyzzy", "m2")),
        (("delete_channel", "general"), "channel_message", message("xyzzy", "m2")),
    ],
)
async def test_what_slips_in_before_an_erasure_commits_goes_too(
    app, daemons, erasure, kind, payload
):
    await app.channel("general", ["ana", "bo"])
    await daemons.start()
    await app.send("channel_message", message())

    async with app.transaction() as erasing:
        await erasing.call(*erasure)
        assert (await app.send(kind, payload))["in_app"]["inserted"] == 1
    await purged(app)

    assert "xyzzy" not in await app.dump()


async def test_delete_user_takes_failed_events_that_were_for_them_alone(app, daemons):
    await daemons.start(catalog=CATALOG)
    for kind, payload in [
        ("notify", {"user": "yan", "title": "xyzzy", "unknown_key": 1}),
        ("reminder", {"user_id": "yan", "what": "xyzzy, with no n for its key"}),
        ("reminder", {"user_id": "yan", "n": 1, "wat": "xyzzy"}),
        ("notify", {"users": ["yan", "bo"], "title": "for both", "unknown_key": 1}),
    ]:
        assert (await app.send(kind, payload))["status"] == "failed"

    await app.call("delete_user", "yan")
    await purged(app)

    assert "xyzzy" not in await app.dump()
    assert await app.column(STATUSES) == ["cancelled"] * 3 + ["failed"]


async def test_delete_user_takes_an_event_that_failed_by_killing_the_daemon(app, daemons):
    settings = {"sweeper": {"max_attempts": 2}}
    await app.call("set_user", "yan", {})
    event_id = await app.call("enqueue", "notify", {"user": "yan", "title": "xyzzy"})
    await app.execute("update tocsin.events set attempts = 1")
    async with connect(app.url) as blocker:
        await blocker.execute("begin")
        await block_page(blocker, "yan", event_id)
        daemon = await daemons.start(settings)
        await app.until(
            """select exists (select from pg_stat_activity
                where datname = current_database() and wait_event = 'transactionid')"""
        )
        await daemon.kill()
        await daemons.start(settings)
        await app.until("select status from tocsin.event_status", equals="failed")

    await app.call("delete_user", "yan")
    await purged(app)

    assert "xyzzy" not in await app.dump()


@pytest.mark.parametrize("user_id", ["ana", "bo"])
async def test_delete_user_takes_their_words_from_a_webhooks_error_page(
    app, sandbox, daemons, user_id
):
    await app.channel("general", ["ana", "bo"])
    endpoint = sandbox.webhooks.endpoint()
    fields = {"url": endpoint.url, "secret": endpoint.secret, "channel": "general"}
    await app.call("set_webhook", "hook", fields)
    sandbox.webhooks.inject(Answer(422, "cannot read xyzzy"))
    await daemons.start({"webhooks": {"max_attempts": 1}})
    await app.send("channel_message", message("xyzzy"))
    await app.delivered()

    await app.call("delete_user", user_id)
    await purged(app)

    assert "xyzzy" not in await app.dump()
    assert await app.column("select error from tocsin.delivery_attempts") == ["http_422"]


async def test_a_sensitive_kinds_key_still_works_but_is_not_kept(app, daemons):
    await app.call("set_user", "bo", {})
    await daemons.start(catalog=CATALOG.replace("dedup_key", "sensitive = true\ndedup_key"))
    payload = {"user_id": "bo", "n": "xyzzy", "what": "Hi"}
    counts = [(await app.send("reminder", payload))["in_app"]["duplicates"] for _ in range(2)]
    await purged(app)

    assert counts == [0, 1]
    assert "xyzzy" not in await app.dump()
