"""What `delete_user` could miss: each case ends with a look at everything that pg_dump writes."""

import time

import asyncpg
import pytest

from actors.purger.actor import Purger
from actors.rules.parsing.addresses import address_hash
from supervision.drain import Drain
from tests.support.api import API_KEY, TOKEN_SECRET, Client, as_user
from tests.support.batches import person, ripen, settled, subjects
from tests.support.daemon import tocsin
from tests.support.database import connect
from tests.support.maintenance import finish
from tests.support.traffic import purged, subscribe

ZED, ADDRESS, PHONE = "user-7731", "zebedee@example.org", "+14155550123"
CATALOG = """
[kinds.letter]
dedup_key = "letter:{{ to }}:{{ n }}"
email = [{ address = "to", subject = "Dear {{ to }}", text = "{{ words }}" }]

[kinds.reset]
sensitive = true
email = [{ address = "to", subject = "Reset", text = "{{ words }}" }]

[kinds.note]
email = [{ user = "user_id", subject = "Note", text = "Hello" }]

[kinds.reminder]
in_app = [{ users = "to", batch = {}, title = "For {{ recipient.name }}" }]

[[kinds.reminder.email]]
users = "to"
delay = 60
unless_read = true
subject = "Dear {{ recipient.name }}"
text = "Hello"

[kinds.meeting]
email = [
    { address = "to", subject = "Tomorrow", text = "Hello" },
    { address = "host", subject = "Tomorrow", text = "Hello" },
]
sms = [{ phone = "phone", text = "Tomorrow" }]

[kinds.offer]
expires_after = 3600
email = [{ address = "to", delay = 60, subject = "Dear {{ to }}", text = "{{ words }}" }]
"""
LATER = "select tocsin.enqueue($1, $2, $3, now() + interval '1 day')"
COME_DUE = "update tocsin.events set due_at = now(), run_at = now() where status = 'pending'"


def letter(to=ADDRESS, n=1):
    return {"to": to, "n": n, "words": "xyzzy"}


async def left(app, *more):
    """Which of Zed's traces are still stored, once the purger has finished."""
    await purged(app)
    await app.until("select not exists (select from tocsin.overlapped_deletions)")
    await purged(app)
    await app.until("select not exists (select from tocsin.erased_addresses)")
    dump = (await app.dump()).lower()
    traces = (ZED, "zebedee", "xyzzy", str(address_hash(ADDRESS)), *more)
    return [each for each in traces if each in dump]


def addresses(sandbox):
    return sorted(each.address for each in [*sandbox.resend.accepted, *sandbox.twilio.accepted])


async def test_only_mail_that_was_due_goes_to_their_address(app, sandbox, daemons):
    await daemons.start(catalog=CATALOG)
    await app.call("set_user", ZED, {"email": ADDRESS})
    reminder = await app.value(LATER, "letter", letter(), None)
    await app.send("offer", letter())  # Its email has a delay.
    async with app.transaction() as deleting:
        await deleting.call("delete_user", ZED)
        await deleting.value(LATER, "letter", letter(n=2), None)
        await deleting.call("enqueue", "reset", letter())

    assert await left(app) == []
    assert (await app.call("summary", reminder))["status"] == "cancelled"
    await app.execute(COME_DUE)
    await ripen(app)
    assert subjects(sandbox) == ["Reset"]

    # What the application enqueues afterwards is its own.
    await app.value(LATER, "letter", letter(n=3), None)
    await app.execute(COME_DUE)
    await app.delivered()
    assert subjects(sandbox) == ["Reset", f"Dear {ADDRESS}"]


@pytest.mark.parametrize("is_running", [True, False], ids=["daemon up", "daemon down"])
async def test_a_scheduled_event_still_reaches_the_others(app, sandbox, daemons, is_running):
    await app.call("set_user", ZED, {"email": ADDRESS, "phone": PHONE})
    meeting = {"to": ADDRESS, "phone": PHONE, "host": "ana@example.org"}
    await app.value(LATER, "meeting", meeting, None)
    await app.call("enqueue", "offer", letter())
    await app.value(LATER, "offer", letter(), None)
    await app.call("delete_user", ZED)
    if is_running:
        await daemons.start(catalog=CATALOG)
        await purged(app)

    await app.execute(COME_DUE)
    if not is_running:
        await daemons.start(catalog=CATALOG)
    await app.delivered()

    assert await left(app, PHONE) == []
    await ripen(app)
    assert addresses(sandbox) == ["ana@example.org"]


async def test_a_delay_that_ended_while_no_daemon_ran_sends_nothing(app, sandbox, daemons):
    daemon = await daemons.start(catalog=CATALOG)
    await app.call("set_user", ZED, {"email": ADDRESS})
    await app.send("offer", letter())
    await app.send("offer", letter("ana@example.org"))
    await daemon.stop()
    await app.call("delete_user", ZED)
    await app.execute("update tocsin.batches set ready_at = now(), due_at = now()")

    await daemons.start(catalog=CATALOG)
    await settled(app)

    assert addresses(sandbox) == ["ana@example.org"]


@pytest.mark.parametrize("by_release_1_0", [False, True])
async def test_mail_to_a_previous_address_is_erased(app, daemons, by_release_1_0):
    await daemons.start(catalog=CATALOG)
    await app.call("set_user", ZED, {"email": " Zebedee@Example.org"})
    if by_release_1_0:
        await app.send("note", {"user_id": ZED})
    await app.send("letter", letter())
    await app.send("letter", {"to": "ana@example.org", "n": 1, "words": "stays"})
    await app.delivered()
    for email in "second@example.org", None:
        await app.call("set_user", ZED, {"email": email})
    if by_release_1_0:
        await app.execute("update tocsin.user_records set past_addresses = null")

    await app.call("delete_user", ZED)

    assert await left(app, "stays") == ["stays"]


async def test_an_address_is_found_in_the_form_that_it_was_mailed(app, daemons):
    await daemons.start(catalog=CATALOG)
    await app.call("set_user", ZED, {"email": "zebedee@Bücher.example.org"})
    await app.send("letter", letter("zebedee@bücher.example.org"))
    await app.delivered()
    assert "xn--bcher" in await app.dump()

    await app.call("delete_user", ZED)
    assert await left(app) == []


async def test_sensitive_retracted_and_failed_mail_lose_their_address(app, daemons):
    await daemons.start(catalog=CATALOG)
    await app.call("set_user", ZED, {"email": ADDRESS})
    await app.send("reset", letter())
    await app.send("letter", letter())
    assert (await app.send("letter", {"to": ADDRESS, "n": 2}))["status"] == "failed"
    await app.delivered()
    await app.call("retract", f"letter:{ADDRESS}:1")
    await purged(app)

    await app.call("delete_user", ZED)
    assert await left(app) == []


async def test_text_that_left_a_batch_unsent_is_erased(app, sandbox, daemons):
    await daemons.start(catalog=CATALOG)
    await person(app, "ana")
    await app.call("set_user", ZED, {"name": "Zebedee", "email": ADDRESS})
    await app.send("reminder", {"to": ["ana", ZED]})
    await app.send("reminder", {"to": ["ana", ZED]})
    await app.send("offer", letter())
    await app.call("mark_read", ZED)
    expire = "update tocsin.batch_members set expires_at = now() where "
    await app.execute(expire + "expires_at is not null")
    await ripen(app)
    await app.until("select count(*) from tocsin.batch_members where recipient <> 'ana'", equals=2)
    assert {each.subject for each in sandbox.resend.accepted} == {"Dear Ana"}

    await app.call("delete_user", ZED)
    assert await left(app, "dear ana") == ["dear ana"]


async def test_mail_that_was_skipped_or_sent_again_leaves_no_key_or_text(app, sandbox, daemons):
    await daemons.start(catalog=CATALOG)
    await app.call("set_user", ZED, {"email": ADDRESS})
    await app.send("letter", letter())
    await app.delivered()
    await app.execute("update tocsin.deliveries set status = 'failed'")
    for _ in "sent again", "a duplicate":
        await app.send("letter", letter())
        await app.delivered()
    await app.value(LATER, "letter", letter(), None)

    await app.call("delete_user", ZED)
    await purged(app)
    # An erased address is not remembered, so this needs another reason not to go.
    await app.execute(
        "insert into tocsin.suppressions values ($1, 'bounced')", address_hash(ADDRESS)
    )
    await app.execute(COME_DUE)
    await app.until("select bool_and(finished_at is not null) from tocsin.events")
    await app.call("restore_address", ADDRESS)

    assert (await left(app), len(sandbox.resend.accepted)) == ([], 2)


async def test_the_key_of_an_event_that_was_retracted_earlier_is_erased(app, daemons):
    for user in ZED, "ana":
        await app.call("set_user", user, {})
    await app.call("enqueue", "notify", {"user": ZED, "title": "Hi"}, f"unsent:{ZED}")
    await app.call("retract", f"unsent:{ZED}")
    cancelled = await app.call("enqueue", "notify", {"user": ZED, "title": "Hi"}, f"cancel:{ZED}")
    await tocsin("cancel", "--event", str(cancelled), "--config", daemons.configure())
    await daemons.start()
    for user in ZED, "ana":
        await app.send("notify", {"user": user, "title": "Hi"}, dedup_key=f"sent:{user}")
        await app.value(LATER, "notify", {"user": user, "title": "Hi"}, f"later:{user}")
        await app.until("select not bool_or(needs_label) from tocsin.events where run_at > now()")
        for key in "sent", "later":
            await app.call("retract", f"{key}:{user}")
    await purged(app)
    keys = "select dedup_key from tocsin.event_status where dedup_key is not null order by id"
    assert len(await app.column(keys)) == 6

    await app.call("delete_user", ZED)

    assert await left(app) == []
    assert await app.column(keys) == ["sent:ana", "later:ana"]


async def test_the_key_of_a_retracted_letter_that_was_never_sent_is_erased(app, sandbox, daemons):
    """Its skip names no user, and the address is not the one in their profile."""
    await app.call("set_user", ZED, {})
    suppress = "insert into tocsin.suppressions values ($1, 'bounce')"
    await app.execute(suppress, address_hash(ADDRESS))
    await daemons.start(catalog=CATALOG)
    await app.send("letter", letter(), dedup_key=f"letter:{ZED}")
    assert await app.column("select user_id from tocsin.skipped") == [None]
    await app.call("retract", f"letter:{ZED}")
    await purged(app)

    await app.call("delete_user", ZED)

    await purged(app)
    assert await app.column("select dedup_key from tocsin.events") == [None]


@pytest.mark.parametrize("commits_last", [False, True])
async def test_what_is_written_beside_an_uncommitted_deletion_goes_too(
    app, sandbox, daemons, commits_last
):
    await daemons.start()
    await app.channel("room-5512", [ZED, "ana"])
    hook = sandbox.webhooks.endpoint()
    async with connect(app.url) as writer:
        async with app.transaction() as deleting:
            await deleting.call("delete_user", ZED)
            await deleting.call("delete_channel", "room-5512")
            await writer.execute("begin")
            await subscribe(writer, sandbox, ZED)
            await writer.call("set_member", "general", ZED)
            await writer.call("add_to_group", "staff", ZED)
            await writer.call("set_user", ZED, {"name": "Zebedee"}, "acme")
            await writer.call("set_member", "room-5512", "bo")
            fields = {"url": hook.url, "secret": hook.secret, "channel": "room-5512"}
            await writer.call("set_webhook", "hook", fields)
            if not commits_last:
                await writer.execute("commit")
        if commits_last:
            await purged(app)
            await writer.execute("commit")

    assert await left(app, "room-5512") == []


@pytest.mark.parametrize("deletion", [("delete_user", ZED), ("delete_channel", "general")])
async def test_a_snapshot_from_before_the_deletion_cannot_add_to_it(app, deletion):
    await app.channel("general", [])
    await app.call("set_user", ZED, {})
    async with connect(app.url) as old:
        await old.execute("begin isolation level repeatable read; select 1")
        await app.call(*deletion)
        with pytest.raises(asyncpg.SerializationError):
            await old.call("set_member", "general", ZED)


async def test_only_the_application_brings_back_a_deleted_user(app, sandbox, daemons):
    http = {"listen": "127.0.0.1:0", "api_key": API_KEY, "user_token_secret": TOKEN_SECRET}
    daemon = await daemons.start({"http": http})
    device = sandbox.web_push.subscribe().to_json()
    creating = [
        ("PUT", "/v1/me/devices", device),
        ("PATCH", "/v1/me/preferences", {"push": False}),
        ("PATCH", "/v1/me/preferences", {"timezone": "UTC"}),
        ("PATCH", "/v1/me/preferences?workspace=acme", {"push": False}),
    ]
    others = [
        ("PATCH", "/v1/me/channels/general", {"level": "none"}),
        ("POST", "/v1/me/inbox/read", {}),
        ("DELETE", "/v1/me/devices", {"endpoint": device["endpoint"]}),
    ]

    async def statuses(requests):
        fresh = as_user(ZED, iat=time.time())
        return [
            (await client.request(method, path, json=body, headers=fresh)).status_code
            for method, path, body in requests
        ]

    async with Client(daemon.url) as client:
        assert await statuses(creating) == [200] * 4  # The application has never made this user.
        await app.call("delete_user", ZED)
        assert await statuses(creating + others) == [403] * 4 + [404, 200, 204]
        assert await left(app) == []

        assert (await client.put(f"/v1/users/{ZED}/devices", json=device)).status_code == 200
        assert await statuses(creating) == [200] * 4


async def test_the_purger_leaves_no_note_about_them_for_the_releaser(app, database):
    for user in ZED, "ana":
        await app.call("set_user", user, {"timezone": "Europe/Paris"})
    await app.call("delete_user", ZED)

    purger = Purger(database, 1, Drain())
    for job in purger.jobs * 3:  # A tombstone may lay others, and each is dropped later.
        await finish(job)

    assert await left(app) == []
    assert await app.column("select user_id from tocsin.hold_reviews") == ["ana"]


async def test_a_deletion_that_commits_during_a_users_request_is_not_undone(app):
    await app.call("set_user", ZED, {})
    async with connect(app.url) as request:
        await request.execute("begin; set local search_path = tocsin")
        await request.call("act_as_user", ZED)
        await app.call("delete_user", ZED)
        with pytest.raises(asyncpg.NoDataFoundError):
            await request.call("set_preferences", ZED, {"push": False})
