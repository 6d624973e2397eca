"""What an earlier release stored opens whole, and the work that it left is finished.

Only its own tables are touched, and only before the upgrade. Afterwards everything is asked
through the public views, the HTTP API and the stand-ins.
"""

import re
from collections import Counter
from difflib import unified_diff
from types import SimpleNamespace

import httpx
import trio

from commands.sandbox import Answer, Hang, LoseReply
from storage.connection.migrate import migrate
from storage.connection.programs import find_programs
from tests.support.api import Client
from tests.support.database import connect
from tests.support.traffic import (
    SOMEONE_IS_BLOCKED,
    block_page,
    crowd,
    message,
    quiet_now,
    subscribe,
)
from tests.upgrade.release import HTTP, IS_FINISHED, view_columns

AN_HOUR_LATER = {"retry_base": 3600, "retry_cap": 3600}
SETTINGS = {
    "app_url": "https://app.example.org",
    "fanout": {"page_size": 5},
    "push": AN_HOUR_LATER,
    "webhooks": AN_HOUR_LATER,
    "email": AN_HOUR_LATER | {"unread_after": 3600},
    "http": HTTP,
}
CATALOG = """
[kinds."order.shipped"]
category = "orders"
dedup_key = "order:{{ order }}"
[[kinds."order.shipped".in_app]]
user = "buyer"
title = "Order {{ order }} has shipped"
"""
PEOPLE = ["sleeper", "waker", "absent", "recent", "retried", "cut_off", "dead", "buyer", "erased"]
BATCH = ["first", "second", "third"]
CROWD = 12
# Spares the test from waiting. `recent` keeps a digest that is not yet due.
TIME_PASSES = """
    update tocsin.events set due_at = now(), run_at = now() where run_at is not null;
    update tocsin.deliveries set due_at = now() where status = 'pending' and attempts > 0;
    update tocsin.deliveries set touched_at = now() - interval '1 day' where status = 'sending'"""
DIGEST_IS_DUE = {
    "1.0": "update tocsin.holds set due_at = now() where user_id = 'absent'",
    "1.1": "update tocsin.batches set due_at = now(), ready_at = now() where recipient = 'absent'",
}
PURGE_FLAG = {"1.0": "has_remains", "1.1": "needs_purge"}
# Where the purger stands between cancelling an event and deleting its rows.
HALF_PURGED = """
    update tocsin.events set status = 'cancelled', {} = true, payload = '{{}}'
    where dedup_key = 'half-purged'"""


async def introduce_people(app, sandbox):
    """Returns the user of each push endpoint."""
    for user in ["ana", "reader", *PEOPLE, *BATCH]:
        fields = {"name": user, "handle": user, "email": f"{user}@example.org", "timezone": "UTC"}
        await app.call("set_user", user, fields)
    await app.call("set_preferences", "ana", {"highlight_words": ["launch"], "push": False})
    await app.call("set_preferences", "ana", {"categories": {"orders": False}}, "acme")
    await app.call("set_channel", "general", {"name": "general", "workspace": "acme"})
    await crowd(app, CROWD)
    await app.call("set_member", "general", "ana", {"level": "mentions", "is_muted": True})
    with_devices = ["sleeper", "waker", "retried", "cut_off", "dead"]
    return {(await subscribe(app, sandbox, user)).endpoint: user for user in with_devices}


async def leave_held(app):
    for user in "sleeper", "waker":
        await app.call("set_preferences", user, quiet_now("hold"))
    await app.send("notify", {"user": "sleeper", "title": "At midnight"})
    await app.send("notify", {"user": "sleeper", "title": "At one", "email": True})
    await app.send("notify", {"user": "waker", "title": "At dawn"})
    for user in "absent", "recent":
        await app.channel(f"dm-{user}", ["ana", user], is_dm=True)
        for text in "Lunch?", "Dinner?":
            await app.send("dm_message", message(text, f"{user} {text}", channel=f"dm-{user}"))


async def leave_retrying(app, sandbox, endpoint_of):
    sandbox.web_push.inject(Answer(503), address=endpoint_of["retried"], times=1)
    sandbox.web_push.inject(Answer(410), address=endpoint_of["dead"], times=1)
    await app.send("notify", {"users": ["retried", "dead"], "title": "Try again"})
    hook = sandbox.webhooks.endpoint()
    await app.call(
        "set_webhook", "erp", {"url": hook.url, "secret": hook.secret, "kinds": ["order.shipped"]}
    )
    sandbox.webhooks.inject(Answer(503), times=1)
    await app.send("order.shipped", {"order": 1, "buyer": "buyer"})
    # Resend has sent these, but the daemon does not know.
    sandbox.resend.inject(LoseReply())
    await app.send("notify", {"users": BATCH, "title": "In a batch", "email": True})
    await app.until(
        "select count(*) from tocsin.delivery_attempts where outcome <> 'sent'",
        equals=3 + len(BATCH),
    )
    sandbox.resend.clear_faults()
    sandbox.resend.replays = 0


async def kill_in_mid_work(app, sandbox, daemon, endpoint_of):
    """With one push in flight, and one event between two pages."""
    sandbox.web_push.inject(hang := Hang(), address=endpoint_of["cut_off"], times=1)
    await app.send("notify", {"user": "cut_off", "title": "In flight"})
    await hang.wait_for(1)
    later = "select tocsin.enqueue('channel_message', $1, run_at => now() + interval '1 day')"
    event = await app.value(later, message("To the crowd", "paged"))
    async with connect(app.url) as blocker:
        await blocker.execute("begin")
        await block_page(blocker, f"u{CROWD:05}", event)
        await app.execute("update tocsin.events set due_at = now() where id = $1", event)
        await app.until(SOMEONE_IS_BLOCKED)
        await daemon.kill()
    assert 0 < (await app.call("summary", event))["in_app"]["inserted"] < CROWD


async def fill(app, sandbox, daemons, release):
    """Has the release leave every sort of unfinished work. Returns what its users still hold."""
    users = await introduce_people(app, sandbox)
    endpoint_of = {user: endpoint for endpoint, user in users.items()}
    daemon = await release.start(daemons, SETTINGS, catalog=CATALOG)

    async with Client(daemon.url) as api, api.follow("reader") as stream:
        news = {"user": "reader", "title": "Seen", "category": "news", "email": True}
        await app.send("notify", news | {"data": {"n": 1}, "url": "/news"})
        cursor = (await stream.expect("notification")).id
    [email] = await sandbox.resend.wait_for(1)
    [link] = re.findall("<(https://.*?)>", email.json["headers"]["List-Unsubscribe"])
    await app.call("mark_read", "reader")
    await app.send("notify", {"user": "reader", "title": "Missed"})
    await app.send("no.such.kind", {})
    await app.send("notify", {"user": "buyer", "title": "A slip"}, dedup_key="retracted")
    await app.send("notify", {"user": "buyer", "title": "A blunder"}, dedup_key="half-purged")
    await app.send("notify", {"user": "erased", "title": "Private"})
    await app.execute(
        "select tocsin.enqueue('order.shipped', $1, run_at => now() + interval '1 day')",
        {"order": 2, "buyer": "buyer"},
    )
    await leave_held(app)
    await leave_retrying(app, sandbox, endpoint_of)
    await kill_in_mid_work(app, sandbox, daemon, endpoint_of)
    if release.version != "1.0":  # Spares the migration from waiting to be sure that it is dead.
        await app.execute("update tocsin.daemons set heard_at = now() - interval '1 minute'")

    await app.call("enqueue", "order.shipped", {"order": 3, "buyer": "buyer"})
    await app.call("set_preferences", "waker", {"quiet_hours": None})
    await app.call("retract", "retracted")
    await app.call("delete_user", "erased")
    await app.execute(HALF_PURGED.format(PURGE_FLAG[release.version]))
    await app.execute(DIGEST_IS_DUE[release.version])
    await app.execute(TIME_PASSES)
    assert await app.value("select count(*) from tocsin.email_batches") >= 1
    return SimpleNamespace(users=users, cursor=cursor, unsubscribe=httpx.URL(link).path)


async def rows_of(app, views):
    return {
        view: await app.column(
            f"select row({', '.join(name for name, *_ in columns)})::text from tocsin.{view}"
            " order by 1"
        )
        for view, columns in views.items()
    }


async def definitions(url):
    command = [find_programs(None) / "pg_dump", "--schema-only", "--schema=tocsin", url]
    text = (await trio.run_process(command, capture_stdout=True)).stdout.decode()
    return [line for line in text.splitlines() if not line.startswith("\\")]


async def until_erased(app, *words):
    with trio.fail_after(30):
        while any(word in dump for dump in [await app.dump()] for word in words):  # noqa: ASYNC110
            await trio.sleep(0.1)


async def test_a_database_that_a_release_filled_opens_whole_and_its_work_is_finished(
    app, sandbox, daemons, release, cluster, empty_database_url
):
    role = f"shop_{release.version[-1]}"
    await app.execute(f"create role {role} login; select tocsin.grant_access('{role}')")
    left = await fill(app, sandbox, daemons, release)
    views = await view_columns(app)
    before = await rows_of(app, views)
    assert {view for view, rows in before.items() if not rows} <= {"outbox", "workspaces"}

    await migrate(app.url)

    await migrate(empty_database_url)
    async with connect(empty_database_url) as fresh:
        await fresh.call("grant_access", role)
    schemas = await definitions(empty_database_url), await definitions(app.url)
    assert not (difference := "\n".join(unified_diff(*schemas, "fresh", "upgraded"))), difference

    name = await app.value("select current_database()")
    async with connect(cluster.url_for(name, user=role)) as shop:
        # An event that was being paged is handed back, so its attempt and its status start anew.
        [paged] = [row for row in before["event_status"] if "processing" in row]
        before["event_status"][before["event_status"].index(paged)] = paged.replace(
            ",1,,processing,", ",0,,pending,"
        )
        assert await rows_of(shop, views) == before

        daemon = await daemons.start(SETTINGS, catalog=CATALOG)
        await shop.call("set_preferences", "sleeper", {"quiet_hours": None})
        await sandbox.web_push.wait_for(4, timeout=30)
        await sandbox.resend.wait_for(3 + len(BATCH), timeout=30)
        await shop.until(IS_FINISHED)
        await check_what_was_finished(shop, sandbox, left)
        await until_erased(app, "A slip", "A blunder", "Private", "erased@")
        await check_what_users_held(shop, daemon, left)


async def check_what_was_finished(app, sandbox, left):
    pushes = [
        (left.users[push.address], push.json["notification"]["title"])
        for push in sandbox.web_push.accepted
    ]
    assert sorted(pushes) == [
        ("cut_off", "In flight"),
        ("retried", "Try again"),
        ("sleeper", "2 notifications during your quiet hours"),
        ("waker", "At dawn"),
    ]
    emails = [(each.address.partition("@")[0], each.subject) for each in sandbox.resend.accepted]
    assert sorted(emails) == [
        ("absent", "2 unread messages"),
        ("first", "In a batch"),
        ("reader", "Seen"),
        ("second", "In a batch"),
        ("sleeper", "At one"),
        ("third", "In a batch"),
    ]
    assert sandbox.resend.replays == 1
    assert [each.reason for each in sandbox.resend.refused if not each.injected] == []
    assert sorted(call.json["data"]["order"] for call in sandbox.webhooks.accepted) == [1, 2, 3]
    assert await app.column(
        "select title from tocsin.inbox where user_id = 'buyer' order by 1"
    ) == [f"Order {number} has shipped" for number in (1, 2, 3)]
    paged = await app.column("select user_id from tocsin.inbox where message_id = 'paged'")
    assert list(Counter(paged).values()) == [1] * CROWD
    assert await app.column(
        "select user_id from tocsin.delivery_status where status <> 'sent'"
    ) == ["dead"]
    repeat = await app.send("order.shipped", {"order": 1, "buyer": "buyer"})
    assert repeat["in_app"]["duplicates"] == 1


async def check_what_users_held(app, daemon, left):
    async with Client(daemon.url) as api:
        async with api.follow("reader", after=left.cursor) as stream:
            missed = {event.name: event.data for event in [await stream.next() for _ in range(2)]}
        assert missed.keys() == {"read", "notification"}
        assert missed["notification"]["title"] == "Missed"
        reply = await api.post(left.unsubscribe, data={"List-Unsubscribe": "One-Click"})
        assert reply.status_code == 200
    for category, queued in ("news", 0), ("billing", 1):
        mail = {"user": "reader", "title": "More", "category": category, "email": True}
        assert (await app.send("notify", mail))["email"]["queued"] == queued
