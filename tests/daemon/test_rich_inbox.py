"""Rows with a sender, an image and actions, their pushes, and the inbox's places, end to end."""

from datetime import UTC, datetime, timedelta

import trio

from storage.batches.rows import SQL
from tests.support.api import Client, as_user, assert_problem
from tests.support.batches import HTTP, person, pushes, reasons, ripen, rows, settled, subjects
from tests.support.traffic import expire_rows, message, purged, quiet_now

APP = "https://app.example.org"
SETTINGS = HTTP | {"app_url": APP, "push": {"badge": True}}
CATALOG = """
[kinds.liked]
sender = "by"
category = "likes"
channel = "album"
[[kinds.liked.in_app]]
user = "to"
batch = { window = 300 }
title = "{{ batch.count }} likes"
image = "/photos/{{ photo }}.png"
actions = [{ label = "See all {{ batch.count }}", url = "/likes" }]

[kinds.code]
sensitive = true
[[kinds.code.in_app]]
user = "to"
title = "Sign in"
image = "/qr/{{ secret }}"
actions = [{ label = "Go", url = "/in/{{ secret }}" }]
apns.thread_id = "{{ secret }}"

[[kinds.asked.in_app]]
user = "to"
title = "{{ title }}"
[[kinds.asked.email]]
user = "to"
delay = 600
unless_read = true
subject = "{{ title }}"
text = "Please answer."
"""
TRACK = [{"label": "Track", "url": "/track/7"}]
LATER = datetime.now(UTC) + timedelta(days=1)


async def notify(app, title, **fields):
    summary = await app.send("notify", {"user": "ana", "title": title, **fields})
    await settled(app)
    return summary["in_app"]["notification_ids"]


async def click(client, push):
    reply = await client.post(f"/v1/receipts/{push.json['receipt']}", headers={"Authorization": ""})
    assert reply.status_code == 204


async def test_a_rich_row_is_pushed_with_the_count_and_a_click_reads_it(app, sandbox, daemons):
    await person(app, "ana", sandbox)
    await app.call("register_device", "ana", {"platform": "ios", "token": sandbox.apns.register()})
    await app.call("set_user", "bo", {"name": "Bo", "avatar_url": "/bo.png"})
    daemon = await daemons.start(SETTINGS)
    await notify(app, "quiet", push=False)
    [row] = await notify(app, "rich", sender="bo", channel="c", image="/7.png", actions=TRACK)

    [web], [ios] = sandbox.web_push.accepted, sandbox.apns.accepted
    assert (web.json["app_badge"], ios.json["aps"]["badge"]) == (2, 2)
    assert web.json["notification"]["image"] == ios.json["image"] == f"{APP}/7.png"
    async with Client(daemon.url) as client, client.follow("ana") as events:
        listed = (await client.get("/v1/me/inbox?channel=c", headers=as_user("ana"))).json()
        [item] = listed["items"]
        sender = item["sender"], item["sender_name"], item["sender_avatar"]
        assert (sender, item["image"], item["actions"]) == (
            ("bo", "Bo", "/bo.png"),
            "/7.png",
            TRACK,
        )

        receipt = web.json["receipt"]
        other_row = receipt[:-1] + ("B" if receipt[-1] == "A" else "A")
        for damaged in other_row, receipt[:-4], "x", "%C3%A9":
            assert_problem(await client.post(f"/v1/receipts/{damaged}"), 404, "damaged")
        await click(client, web)
        assert (await events.expect("read")).data == {"ids": [row], "unread": 1}

        # The daemon ends a snooze by itself, and the receipt outlives the row's id.
        await app.call("snooze", "ana", [row], datetime.now(UTC) + timedelta(seconds=0.2))
        assert (await events.expect("retracted")).data["reason"] == "snoozed"
        heard = [await events.next() for _ in range(2)]
        event, gone = sorted(heard, key=lambda each: each.name)
        assert (gone.name, gone.data["ids"]) == ("retracted", [row])
        assert (event.data["title"], event.data["unread"]) == ("rich", 2)
        await click(client, web)
        assert (await events.expect("read")).data == {"ids": [event.data["id"]], "unread": 1}
        await app.call("mark_unread", "ana", [event.data["id"]])
        await settled(app)
        assert len(sandbox.web_push.accepted) == 1

        await app.call("delete_user", "ana")
        await click(client, web)


async def test_pushes_that_waited_are_rich_too_and_a_summary_reads_nothing(app, sandbox, daemons):
    await person(app, "ana", sandbox)
    daemon = await daemons.start(SETTINGS, catalog=CATALOG)
    for photo in 1, 2:
        await app.send("liked", {"to": "ana", "by": "bo", "photo": photo})
        await settled(app)
    await ripen(app)
    assert [(each["image"], each["actions"][0]["title"]) for each in pushes(sandbox)] == [
        (f"{APP}/photos/1.png", "See all 1"),
        (f"{APP}/photos/2.png", "See all 2"),
    ]
    async with Client(daemon.url) as client:
        await click(client, sandbox.web_push.accepted[0])
    assert await rows(app, "ana") == [("2 likes", 2, False)]

    await app.call("set_preferences", "ana", quiet_now("hold"))
    for title in "one", "two":
        await notify(app, title, image="/a.png")
    await app.call("set_preferences", "ana", {"quiet_hours": None})
    await ripen(app)
    summary = sandbox.web_push.accepted[-1].json
    assert (summary["notification"]["data"]["type"], summary["app_badge"]) == ("summary", 2)
    assert not {"receipt", "image"} & {*summary, *summary["notification"]}


async def test_filters_find_every_sort_of_row(app, daemons):
    await app.channel("general", ["ana", "bo"])
    await app.call("set_user", "ana", {"handle": "ana"})
    daemon = await daemons.start(SETTINGS, catalog=CATALOG)
    await app.send("channel_message", message("@ana", "m1", sender="bo"))
    await app.send("channel_message", message("mine", "m2"))
    await app.send("reaction", {"message_id": "m2", "sender": "bo", "reaction": "+1"})
    for by in "bo", "cy":
        await app.send("liked", {"to": "ana", "by": by, "photo": 1})
    await notify(app, "plain", category="own", channel="c")

    found = await app.tuples("select id, category, channel from tocsin.inbox where user_id = 'ana'")
    assert len(found) == 4
    async with Client(daemon.url) as client:
        for row, category, channel in found:
            only = {"category": category, "channel": channel}
            listed = (await client.get("/v1/users/ana/inbox", params=only)).json()
            assert [each["id"] for each in listed["items"]] == [row]


async def test_a_workspaces_device_learns_only_that_workspaces_count(app, sandbox, daemons):
    await person(app, "ana")
    daemon = await daemons.start(SETTINGS)
    async with Client(daemon.url) as client:
        device, limited = sandbox.web_push.subscribe(), as_user("ana", tocsin_workspace="acme")
        await client.put("/v1/me/devices", json=device.to_json(), headers=limited)
    for workspace in "globex", None, "acme":
        await notify(app, "news", workspace=workspace)
    assert [each.json["app_badge"] for each in sandbox.web_push.accepted] == [1]


async def test_a_workspaces_stream_hears_only_of_its_own_rows_going(app, daemons):
    await person(app, "ana")
    daemon = await daemons.start(SETTINGS, catalog=CATALOG)

    async def come_and_go(workspace):
        """Returns the ids that a row has had: replaced, woken from a snooze, and retracted."""
        like, ids = {"to": "ana", "photo": 1, "workspace": workspace}, []
        shown = "select id from tocsin.inbox where workspace = $1"
        for by in "bo", "cy":
            await app.send("liked", like | {"by": by}, dedup_key=f"{workspace} {by}")
            ids += await app.column(shown, workspace)
        await app.call("snooze", "ana", ids, datetime.now(UTC))
        await app.until(f"select ({shown}) <> $2", workspace, ids[-1])
        ids += await app.column(shown, workspace)
        for by in "bo", "cy":
            await app.call("retract", f"{workspace} {by}")
        await purged(app)
        [plain] = await notify(app, "plain", workspace=workspace)
        await app.call("delete_workspace", workspace)
        await purged(app)
        return {*ids, plain}

    limited, gone = {"tocsin_workspace": "acme"}, set()
    async with Client(daemon.url) as client, client.follow("ana", claims=limited) as events:
        await come_and_go("globex")
        own = await come_and_go("acme")
        await notify(app, "last", workspace="acme")
        while (event := await events.next()).data.get("title") != "last":
            gone.update(event.data.get("ids", ()))
    assert (gone, len(own)) == (own, 4)


async def test_an_old_inbox_comes_in_with_its_dates_and_no_push(app, sandbox, daemons):
    await person(app, "ana", sandbox, **quiet_now("suppress"))
    await daemons.start()
    await notify(app, "read", created_at="2020-01-02T03:00:00+01:00", read_at="2020-01-03")
    await app.call("set_preferences", "ana", {"quiet_hours": None})
    await notify(app, "unread", created_at="2021-01-01 00:00:00Z")
    assert await app.tuples("select created_at, read_at from tocsin.inbox order by id") == [
        (datetime(2020, 1, 2, 2, tzinfo=UTC), datetime(2020, 1, 3, tzinfo=UTC)),
        (datetime(2021, 1, 1, tzinfo=UTC), None),
    ]
    assert (pushes(sandbox), await reasons(app, "ana")) == ([], ["inbox_only"] * 2)


async def test_an_old_inbox_stays_out_of_the_next_digest(app, sandbox, daemons):
    await person(app, "ana", media={"general": {"email": "daily"}})
    await daemons.start(SETTINGS)
    await notify(app, "from years ago", created_at="2020-01-02")
    await notify(app, "from today")
    await ripen(app)
    [digest] = sandbox.resend.accepted
    assert "from today" in digest.text
    assert "years ago" not in digest.text


async def test_a_counted_row_that_comes_back_keeps_its_own_events(app, daemons):
    async def like(key):
        await app.send("liked", {"to": "ana", "by": "bo", "photo": 1}, dedup_key=key)

    await person(app, "ana")
    await daemons.start(SETTINGS, catalog=CATALOG)
    for key in "abc":
        await like(key)
    first = await app.column("select id from tocsin.inbox")
    await app.call("snooze", "ana", first, LATER)
    await like("d")
    await app.call("retract", "c")
    await purged(app)
    assert await rows(app, "ana") == [("1 likes", 1, True), ("2 likes", 2, False)]

    await app.call("mark_unread", "ana", first)
    await like("e")
    assert await rows(app, "ana") == [("2 likes", 2, True), ("2 likes", 2, True)]


async def test_a_row_that_is_marked_while_an_event_joins_it_is_not_counted_twice(app, daemons):
    await person(app, "ana")
    await daemons.start(SETTINGS, catalog=CATALOG)
    await app.send("liked", {"to": "ana", "by": "bo", "photo": 1})
    row = await app.column("select id from tocsin.inbox")
    batch = await app.column("select id from tocsin.batches where medium = 'in_app'")
    # It waits between taking its snapshot and locking the row.
    paused = SQL["take_unread"].replace("$1", "(select $1::bigint[] from pg_advisory_xact_lock(1))")
    taken = []

    async def take():
        async with app.transaction() as joining:
            await joining.execute("set local search_path = tocsin")
            taken.extend(await joining.value(paused, batch))

    async with trio.open_nursery() as nursery, app.transaction() as marking:
        await marking.execute("select pg_advisory_xact_lock(1)")
        nursery.start_soon(take)
        await app.until(
            """select exists (select from pg_stat_activity
            where wait_event = 'advisory' and datname = current_database())"""
        )
        await marking.call("mark_read", "ana", row)
        await marking.call("mark_unread", "ana", row)
    assert len(taken) + len(await rows(app, "ana")) == 1


async def test_mail_leaves_out_what_is_archived_or_snoozed(app, sandbox, daemons):
    await person(app, "ana")
    await person(app, "bo", media={"general": {"email": "daily"}})
    await daemons.start(SETTINGS, catalog=CATALOG)
    for user in "ana", "bo":
        ids = {}
        for title in "archived", "snoozed", "restored", "left":
            summary = await app.send("asked", {"to": user, "title": title})
            ids[title] = summary["in_app"]["notification_ids"]
        await app.call("archive", user, ids["archived"] + ids["restored"])
        await app.call("snooze", user, ids["snoozed"], LATER)
        await app.call("mark_unread", user, ids["restored"])
    await ripen(app)
    await ripen(app)

    assert await reasons(app, "ana") == ["already_read"] * 2
    assert len(subjects(sandbox)) == 3
    assert {"restored", "left"} < set(subjects(sandbox))
    [digest] = [each for each in sandbox.resend.accepted if each.address == "bo@example.org"]
    assert [title for title in ids if title in digest.text] == ["restored", "left"]


async def test_erasure_takes_images_actions_and_senders_along(app, sandbox, daemons):
    await person(app, "ana", sandbox)
    await person(app, "cy")
    await app.call("set_user", "bo", {"name": "Bo", "avatar_url": "/gone-avatar"})
    await daemons.start(SETTINGS, catalog=CATALOG)
    await app.send("code", {"to": "ana", "secret": "gone-secret"})
    [sent] = await notify(app, "from bo", sender="bo", image="/gone-sent")
    [in_channel] = await notify(app, "in a channel", channel="c", image="/gone-channel")
    [received] = await notify(app, "to cy", user="cy", actions=[{"label": "gone-cy", "url": "/"}])
    assert await notify(app, "to oneself", sender="ana") == []
    await app.call("archive", "ana", [sent])
    await app.call("snooze", "ana", [in_channel], LATER)
    await app.call("snooze", "cy", [received], LATER)
    assert pushes(sandbox)[0]["image"] == f"{APP}/qr/gone-secret"

    await app.call("delete_user", "bo")
    await app.call("delete_user", "cy")
    await app.call("delete_channel", "c")
    await purged(app)
    assert await app.tuples("select type, image from tocsin.inbox") == [("code", "/qr/gone-secret")]
    await expire_rows(app)
    assert "gone-" not in await app.dump()
