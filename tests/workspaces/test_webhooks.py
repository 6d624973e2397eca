"""A webhook that belongs to one workspace."""

import json

import asyncpg
import pytest

from actors.rules.errors import CatalogError
from tests.operator.test_doctor import doctor
from tests.support.catalog import parse_catalog
from tests.support.traffic import message

CATALOG = """
[kinds.built]
webhook = true
[kinds.built.post]
title = "Built in {{ workspace }}"
url = "builds/7"
"""
LIMITED = """
[kinds.invited.post]
title = "Invited with {{ token }}"
[kinds.paid]
webhook = ["order", "total", "absent"]
post = { title = "{{ brand.name }}: order {{ order }}" }
[kinds.refunded]
webhook = ["order"]
post = { title = "Refunded at a margin of {{ margin }}" }
"""
OWNERS = "select id, workspace from tocsin.webhook_status order by id"


async def test_it_gets_that_workspaces_events_alone_and_goes_with_it(app, sandbox, daemons):
    await app.call("set_workspace", "acme", {"app_url": "https://acme.example.org"})
    await app.channel("general", ["ana", "bo"], workspace="acme")
    hooks = {
        "acme": {"workspace": "acme"},
        "all": {},
        "its room": {"workspace": "acme", "channel": "general"},
        "not its room": {"workspace": 7, "channel": "general"},
        "seven": {"workspace": 7},
    }
    for name, fields in hooks.items():
        end = sandbox.webhooks.endpoint()
        await app.call("set_webhook", name, {"url": end.url, "secret": end.secret} | fields)
    room = {"url": sandbox.discord.room().url, "format": "discord", "workspace": "acme"}
    await app.call("set_webhook", "discord", room)
    daemon = await daemons.start(catalog=CATALOG)

    async def called(kind, payload):
        event = await app.send(kind, payload)
        query = "select webhook_id from tocsin.delivery_status where event_id = $1 order by 1"
        return await app.column(query, event["id"])

    assert await called("built", {"workspace": "acme"}) == ["acme", "all", "discord"]
    assert await called("built", {"workspace": "7"}) == ["all", "seven"]
    assert await called("notify", {"user": "ana", "title": "Hi"}) == ["all"]
    chat = message("Hi", 1, channel="general") | {"workspace": "acme"}
    assert await called("channel_message", chat) == ["its room"]
    await app.delivered()
    assert [(each.title, each.link) for each in sandbox.discord.accepted] == [
        ("Built in acme", "https://acme.example.org/builds/7")
    ]
    dry_run = await daemon.command("send", "built", '{"workspace": 7}', "--dry-run", "--json")
    assert json.loads(dry_run.stdout)["webhooks"] == ["all", "seven"]

    await app.call("set_webhook", "seven", {"kinds": ["built"]})
    await app.call("set_webhook", "discord", {"workspace": None})
    await app.call("delete_workspace", "acme")
    assert await app.tuples(OWNERS) == [
        ("all", None),
        ("discord", None),
        ("not its room", "7"),
        ("seven", "7"),
    ]


async def test_an_empty_workspace_does_not_stand_for_all(app):
    room = {"url": "https://hooks.example.org/1", "format": "slack"}
    with pytest.raises(asyncpg.InvalidParameterValueError, match="workspace"):
        await app.call("set_webhook", "room", room | {"workspace": ""})


async def test_it_gets_only_the_kinds_and_fields_that_are_offered(app, sandbox, daemons):
    acme = {"workspace": "acme"}
    await app.call("set_workspace", "acme", {"name": "Acme"})
    hooks = {"ours": {}, "theirs": acme, "named": acme | {"kinds": ["invited", "paid", "notify"]}}
    for name, fields in hooks.items():
        end = sandbox.webhooks.endpoint()
        await app.call("set_webhook", name, {"url": end.url, "secret": end.secret} | fields)
    for name, fields in ("our room", {}), ("their room", acme):
        room = {"url": sandbox.discord.room().url, "format": "discord"}
        await app.call("set_webhook", name, room | fields)
    daemon = await daemons.start(catalog=LIMITED)

    async def called(kind, payload):
        event = await app.send(kind, payload | acme)
        query = "select webhook_id from tocsin.delivery_status where event_id = $1 order by 1"
        names = await app.column(query, event["id"])
        dry = await daemon.command("send", kind, json.dumps(payload | acme), "--dry-run", "--json")
        assert json.loads(dry.stdout)["webhooks"] == names
        return set(names) - {"ours", "our room"}

    order = {"order": 7, "total": 12.5, "margin": 3}
    assert await called("invited", {"token": "t0ken"}) == {"named"}
    assert await called("notify", {"user": "ana", "title": "Private"}) == {"named"}
    assert await called("paid", order) == {"named", "theirs", "their room"}
    assert await called("refunded", order) == {"theirs"}
    await app.delivered()

    def sent(kind):
        bodies = [each.json for each in sandbox.webhooks.accepted]
        return sorted((each["data"] for each in bodies if each["type"] == kind), key=len)

    assert sent("paid") == [{"order": 7, "total": 12.5}] * 2 + [order | acme]
    assert sent("refunded") == [{"order": 7}, order | acme]
    assert sorted(each.title for each in sandbox.discord.accepted) == [
        *["Acme: order 7"] * 2,
        "Invited with t0ken",
        "Refunded at a margin of 3",
    ]
    said = (await doctor(daemons, catalog=LIMITED))[2]
    assert "the post of refunded uses margin" in said
    assert "gets only paid, refunded: their room, theirs" in said
    assert "gets nothing: their room, theirs" in (await doctor(daemons))[2]


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ('webhook = "order"', "a list of fields"),
        ("webhook = [1]", "a list of fields"),
        ('webhook = ["order.id"]', "top-level field"),
        ('webhook = ["order, total"]', "top-level field"),
        ("webhook = []\nsensitive = true", "calls no webhook"),
    ],
)
def test_a_mistaken_offer_is_refused(keys, problem):
    with pytest.raises(CatalogError, match=f"kinds.paid.webhook: .*{problem}"):
        parse_catalog(f"[kinds.paid]\n{keys}", "en")


async def test_a_dry_run_leaves_out_a_webhook_that_has_had_the_key(app, sandbox, daemons):
    async def register(name):
        end = sandbox.webhooks.endpoint()
        await app.call("set_webhook", name, {"url": end.url, "secret": end.secret})

    await register("early")
    daemon = await daemons.start(catalog=CATALOG)
    await app.call("enqueue", "built", {"workspace": "acme"}, "build:1")
    await sandbox.webhooks.wait_for(1)
    await register("late")

    for workspace, called in ("acme", ["late"]), ("bolt", ["early", "late"]):
        event = "built", json.dumps({"workspace": workspace}), "--dedup-key", "build:1"
        dry_run = await daemon.command("send", *event, "--dry-run", "--json")
        assert json.loads(dry_run.stdout)["webhooks"] == called
