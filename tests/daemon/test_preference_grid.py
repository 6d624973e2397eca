"""The grid of categories and media, its layers, and a kind's sender and channel."""

import re
from datetime import UTC, datetime, timedelta

import asyncpg
import pytest

from actors.rules.policy.timing import WEEKDAYS
from tests.support.api import Client, as_user
from tests.support.batches import HTTP, person, pushes, reasons, ripen, settled, subjects
from tests.support.traffic import purged

CATALOG = """
[categories.likes]
label = { en = "Likes", fr = "Mentions J’aime" }
description = "When someone likes your work"
default = { push = false, email = "Weekly" }

[categories.tips]
default = { enabled = false }

[categories.billing]
locked = true
default = { push = false }

[categories.mentions]
label = "Pings"
description = "When <you> are named"

[kinds.commented]
sender = "author.id"
channel = "issue:{{ issue }}"

[[kinds.commented.in_app]]
users = "to"
title = "Comment"

[kinds.announced]
sender = "author.id"
channel = "issue:{{ issue }}"

[[kinds.announced.in_app]]
group = "{{ group }}"
title = "Announcement"
"""


async def tell(app, category, user="ana", **extra):
    payload = {"user": user, "title": category, "category": category, "email": True} | extra
    await app.send("notify", payload)
    await settled(app)


async def preferences(client, **params):
    return (await client.get("/v1/me/preferences", headers=as_user("ana"), params=params)).json()


async def test_the_gate_and_the_api_layer_each_cell_alike(app, sandbox, daemons):
    await person(app, "ana", sandbox)
    daemon = await daemons.start(HTTP, catalog=CATALOG)

    async def is_pushed(workspace):
        before = len(pushes(sandbox))
        await tell(app, "likes", workspace=workspace)
        shown = (await preferences(client, workspace=workspace))["media"]["likes"]["push"]
        assert shown == (len(pushes(sandbox)) > before)
        return shown

    def push(is_on):
        return {"media": {"likes": {"push": is_on}}}

    async with Client(daemon.url) as client:
        assert not await is_pushed("acme")
        assert (
            await client.put("/v1/workspaces/acme", json={"defaults": push(True)})
        ).status_code == 204
        assert [await is_pushed("acme"), await is_pushed("other")] == [True, False]
        await app.call("set_preferences", "ana", push(False))
        assert not await is_pushed("acme")
        await app.call("set_preferences", "ana", push(True), workspace="acme")
        assert [await is_pushed("acme"), await is_pushed("other")] == [True, False]
        await app.call("set_preferences", "ana", {"push": False})
        await tell(app, "likes", workspace="acme")
    assert len(pushes(sandbox)) == 2
    assert await app.rows("select id, defaults from tocsin.workspaces") == [
        {"id": "acme", "defaults": push(True)}
    ]


async def test_a_category_can_be_off_by_default_or_locked(app, sandbox, daemons):
    await person(app, "ana", sandbox)
    daemon = await daemons.start(HTTP, catalog=CATALOG)
    await tell(app, "tips")
    everything_else = {"billing": {"push": True, "email": False}}
    await app.call(
        "set_preferences",
        "ana",
        {"categories": {"tips": True, "billing": False}, "media": everything_else},
    )
    await tell(app, "tips")
    await tell(app, "billing")

    assert await reasons(app, "ana") == ["category_off", "push_off"]
    assert subjects(sandbox) == ["tips", "billing"]
    assert ["/unsubscribe/" in each.text for each in sandbox.resend.accepted] == [True, False]
    async with Client(daemon.url) as client:
        shown = await preferences(client)
    assert shown["categories"]["billing"] is shown["labels"]["billing"]["locked"] is True
    assert shown["media"]["billing"] == {"push": False, "email": True, "sms": True}


async def test_the_api_has_what_a_screen_needs(app, daemons):
    await person(app, "ana", digest={"day": "Friday"}, paused_until="2999-01-01 02:00+02")
    await app.call("set_user", "ana", {"locale": "fr-CA"})
    daemon = await daemons.start(HTTP, catalog=CATALOG)
    await app.send("notify", {"user": "ana", "title": "Hi", "category": "never_declared"})

    async with Client(daemon.url) as client:
        shown = await preferences(client)

    assert shown["media"]["likes"] == {"push": False, "email": "weekly", "sms": True}
    assert shown["labels"]["likes"]["description"] == "When someone likes your work"
    assert {name: each["label"] for name, each in shown["labels"].items()} == {
        "messages": "Messages",
        "mentions": "Pings",
        "reactions": "Réactions",
        "general": "Général",
        "billing": "billing",
        "likes": "Mentions J’aime",
        "tips": "tips",
        "never_declared": "never_declared",
    }
    assert shown["categories"].keys() == shown["media"].keys() == shown["labels"].keys()
    assert shown["digest"] == {"at": "09:00", "day": "friday"}
    assert datetime.fromisoformat(shown["paused_until"]) == datetime(2999, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize("address", ["Ana@Example.org", "ana@bücher.example"])
async def test_an_unsubscribe_shows_as_its_cell_and_setting_the_cell_lifts_it(
    app, sandbox, daemons, address
):
    await person(app, "ana")
    await app.call("set_user", "ana", {"email": address})
    daemon = await daemons.start(HTTP, catalog=CATALOG)

    async def unsubscribe():
        path = re.search(r"/unsubscribe/\S+", sandbox.resend.accepted[-1].text)[0]
        return (await client.post(path)).text

    async def choose(category, cell):
        patch = {"media": {category: {"email": cell}}}
        return (await client.patch("/v1/me/preferences", json=patch, headers=as_user("ana"))).json()

    async with Client(daemon.url) as client:
        await tell(app, "mentions")
        page = await unsubscribe()
        assert ("“Pings”" in page, "When &lt;you&gt; are named" in page) == (True, True)
        assert (await preferences(client))["media"]["mentions"]["email"] is False
        await tell(app, "mentions")
        assert (await choose("mentions", True))["media"]["mentions"]["email"] is True
        await tell(app, "mentions")

        await tell(app, "likes")
        await ripen(app)
        await unsubscribe()
        assert (await preferences(client))["media"]["likes"]["email"] is False
        assert (await choose("likes", "daily"))["media"]["likes"]["email"] == "daily"

        await app.execute(
            """insert into tocsin.suppressions
            select distinct address_hash, 'bounce' from tocsin.deliveries"""
        )
        await choose("mentions", True)
        await tell(app, "mentions")

    assert subjects(sandbox) == ["mentions", "mentions", "Your weekly digest: 1 unread"]
    assert await reasons(app, "ana") == ["unsubscribed", "in_digest", "push_off", "suppressed"]


async def test_a_pause_holds_and_a_quiet_day_acts_as_its_mode_says(app, sandbox, daemons):
    now = datetime.now(UTC)
    days = [WEEKDAYS[(now + timedelta(n)).weekday()] for n in (0, 1)]
    await person(app, "ana", sandbox, paused_until=(now + timedelta(hours=1)).isoformat())
    await person(app, "bo", sandbox, quiet_hours={"days": days, "mode": "suppress"})
    await daemons.start()
    await app.send("notify", {"users": ["ana", "bo"], "title": "Hello", "email": True})

    assert await app.column("select user_id from tocsin.inbox") == ["ana"]
    assert await reasons(app, "bo") == ["quiet_hours"]
    assert await app.value("select next_attempt_at from tocsin.delivery_status") == now + timedelta(
        hours=1
    )

    await app.call("set_preferences", "ana", {"paused_until": None})
    await settled(app)
    assert ([push["title"] for push in pushes(sandbox)], subjects(sandbox)) == (
        ["Hello"],
        ["Hello"],
    )


async def test_fields_are_merged_cell_by_cell(app):
    async def after(**fields):
        await app.call("set_preferences", "ana", fields)
        return await app.value(f"select {next(iter(fields))} from tocsin.preferences")

    await after(media={"a": {"push": False, "email": " Daily"}, "b": {"sms": False}})
    assert await after(media={"a": {"push": None, "sms": True}, "b": None}) == {
        "a": {"email": "daily", "sms": True}
    }
    await after(digest={"at": "7:30"})
    assert await after(digest={"day": "SUNDAY"}) == {"at": "07:30", "day": "sunday"}
    await after(quiet_hours={"days": ["Saturday", "sunday", "saturday"]})
    assert await after(quiet_hours={"start": "22:00", "end": "07:00"}) == {
        "start": "22:00",
        "end": "07:00",
        "mode": "hold",
        "days": ["saturday", "sunday"],
    }
    assert "days" not in await after(quiet_hours={"days": None})


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"media": {"a": {"email": "hourly"}}}, '"daily" or "weekly"'),
        ({"media": {"a": {"push": "daily"}}}, '"push" in "a" in "media" must be of type boolean'),
        ({"media": {"a": {"fax": True}}}, 'unknown key "fax"'),
        ({"media": {"a": True}}, '"a" in "media" must be a JSON object'),
        ({"media": {str(n): {"push": True} for n in range(501)}}, "more than 500"),
        ({"digest": {"at": "9am"}}, 'digest needs "at"'),
        ({"digest": {"day": "funday"}}, '"day" must be one of monday'),
        ({"quiet_hours": {"days": ["sat"]}}, '"days" must be one of monday'),
        ({"paused_until": "soon"}, '"paused_until" must be a time'),
    ],
)
async def test_a_wrong_field_is_named(app, fields, named):
    with pytest.raises(asyncpg.InvalidParameterValueError, match=named):
        await app.call("set_preferences", "ana", fields)


async def test_a_workspace_takes_only_categories_and_media_as_defaults(app):
    await app.call("set_workspace", "acme", {"defaults": {"categories": {"a": False}}})
    await app.call("set_workspace", "acme", {"defaults": {"categories": {"b": True}}})
    await app.call("set_workspace", "acme", {})
    defaults = "select defaults from tocsin.workspaces"
    assert await app.value(defaults) == {"categories": {"a": False, "b": True}}
    with pytest.raises(asyncpg.InvalidParameterValueError, match='unknown key "push"'):
        await app.call("set_workspace", "acme", {"defaults": {"push": False}})
    await app.call("set_workspace", "acme", {"defaults": None})
    assert await app.value(defaults) is None


@pytest.mark.parametrize(
    ("kind", "group"), [("commented", None), ("announced", "watchers"), ("announced", "everyone")]
)
async def test_a_kinds_channel_heeds_its_members_and_reaches_others_too(
    app, sandbox, daemons, kind, group
):
    users = ["author", "muted", "off", "choosy", "outsider"]
    for user in users:
        await person(app, user)
        await app.call("add_to_group", "watchers", user)
    for user, fields in (
        ("muted", {"is_muted": True}),
        ("off", {"level": "none"}),
        ("choosy", {"level": "mentions"}),
    ):
        await app.call("set_member", "issue:1", user, fields)
    for name, channel in ("domain", None), ("chat", "issue:1"):
        hook = sandbox.webhooks.endpoint(name)
        await app.call(
            "set_webhook", name, {"url": hook.url, "secret": hook.secret, "channel": channel}
        )
    await daemons.start(catalog=CATALOG)

    await app.send(kind, {"to": users, "group": group, "issue": 1, "author": {"id": "author"}})

    assert await app.column("select user_id from tocsin.inbox order by 1") == ["choosy", "outsider"]
    assert [await reasons(app, user) for user in users[:3]] == [
        ["self"],
        ["muted"],
        ["channel_off"],
    ]
    assert await app.column("select webhook_id from tocsin.delivery_status") == ["domain"]


async def test_deleting_its_sender_or_channel_takes_an_event_back_even_before_it_runs(app, daemons):
    await person(app, "ana")
    await daemons.start(catalog=CATALOG)
    tomorrow = datetime.now(UTC) + timedelta(1)
    for run_at in None, tomorrow:
        await app.call(
            "enqueue", "commented", {"to": ["ana"], "issue": 1, "author": {"id": 7}}, run_at=run_at
        )
        await app.call("enqueue", "commented", {"to": ["ana"], "issue": 2}, run_at=run_at)
    await app.until("select count(*) from tocsin.inbox", equals=2)

    await app.call("delete_user", "7")
    await app.call("delete_channel", "issue:2")
    await app.send("commented", {"to": ["ana"], "issue": 2})
    await purged(app)

    assert await app.column("select status from tocsin.event_status order by id") == [
        "cancelled"
    ] * 4 + ["done"]
