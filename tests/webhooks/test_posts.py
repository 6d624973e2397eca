"""Slack, Discord and Teams, through the daemon."""

import json

import asyncpg
import pytest

from commands.sandbox import Answer, Hang
from tests.support.api import Client
from tests.upgrade.release import HTTP, OPERATOR_KEY

FORMATS = ("slack", "discord", "teams")
CATALOG = """
[kinds."build.failed".post]
title = "Build {{ number }} failed"
body = "{{ log }}"
url = "/builds/{{ number }}"

[[kinds."invoice.paid".in_app]]
user = "user"
title = "Paid"

[kinds."code.sent"]
sensitive = true
in_app = [{ user = "user", title = "{{ code }}" }]
"""
SETTINGS = {"app_url": "https://app.example.org"}
ENDINGS = "select status, error from tocsin.delivery_status order by id"


async def open_room(app, sandbox, format_, name=None, **fields):
    room = getattr(sandbox, format_).room()
    await app.call("set_webhook", name or format_, {"url": room.url, "format": format_} | fields)
    return room


def said(number, text="Hello", **fields):
    return {"message_id": number, "channel": "general", "sender": "ana", "text": text} | fields


def shown(service, room):
    return [
        (each.title, each.body, each.link) for each in service.accepted if each.address == room.url
    ]


async def test_a_room_gets_its_messages_or_posts_and_nothing_personal(app, sandbox, daemons):
    await app.channel("general", ["ana", "bo"])
    await app.channel("ana-bo", ["ana", "bo"], is_dm=True)
    rooms = {
        (format_, channel): await open_room(
            app, sandbox, format_, f"{format_}-{channel}", channel=channel
        )
        for format_ in FORMATS
        for channel in ("general", "ana-bo", None)
    }
    signed = sandbox.webhooks.endpoint()
    await app.call("set_webhook", "audit", {"url": signed.url, "secret": signed.secret})
    daemon = await daemons.start(SETTINGS | {"fanout": {"markup": "markdown"}}, catalog=CATALOG)

    for kind, payload in [
        ("channel_message", said(1, "**Lunch**, @bo?", url="/c/1")),
        ("thread_reply", said(2, "Yes", parent_id=1, sender="bo")),
        ("reaction", said(1, sender="bo", reaction="+1")),
        ("dm_message", said(3, "Private")),
        ("channel_message", said(4, "Private", channel="ana-bo")),
        ("thread_reply", said(5, "Private", channel="ana-bo", parent_id=4)),
        ("message_edited", said(4, "Private", channel="ana-bo")),
        ("notify", {"user": "bo", "title": "Private"}),
        ("invoice.paid", {"user": "bo"}),
        ("code.sent", {"user": "bo", "code": "123456"}),
        ("build.failed", {"number": 7, "log": "2 tests failed"}),
    ]:
        assert (await app.send(kind, payload))["status"] == "done"
    await app.delivered()

    for format_ in FORMATS:
        service = getattr(sandbox, format_)
        assert shown(service, rooms[format_, "general"]) == [
            ("Ana in #general", "Lunch, @bo?", "https://app.example.org/c/1"),
            ("Bo replied to a thread in #general", "Yes", None),
        ]
        assert shown(service, rooms[format_, None]) == [
            ("Build 7 failed", "2 tests failed", "https://app.example.org/builds/7")
        ]
        assert (service.accepted_count, service.refused) == (3, [])
    assert sorted(call.json["type"] for call in sandbox.webhooks.accepted) == [
        "build.failed",
        "invoice.paid",
        "notify",
    ]

    build = json.dumps({"number": 8, "log": ""})
    found = json.loads(
        (await daemon.command("send", "build.failed", build, "--dry-run", "--json")).stdout
    )
    assert found["webhooks"] == ["audit", "discord-None", "slack-None", "teams-None"]


async def test_a_burst_keeps_its_order_and_each_services_pace(app, sandbox, daemons):
    await app.channel("general", ["ana"])
    for format_ in FORMATS:
        await open_room(app, sandbox, format_, channel="general")
    for number in range(28):
        await app.call("enqueue", "channel_message", said(number, str(number)))
    first = await daemons.start()
    await sandbox.teams.wait_for(25)
    await sandbox.discord.wait_for(7)
    await sandbox.slack.wait_for(3)
    for format_ in "slack", "discord":
        await app.call("delete_webhook", format_)
    assert await first.stop() == 0

    # Teams would accept the 26th and lose it, so a daemon that has just started must know too.
    await daemons.start()
    await app.until("select exists (select from tocsin.delivery_status where error = 'paced')")
    for format_ in FORMATS:
        service = getattr(sandbox, format_)
        assert [each.body for each in service.accepted] == list(
            map(str, range(service.request_count))
        )
    waiting = (
        "select attempts from tocsin.delivery_status where webhook_id = 'teams' and sent_at is null"
    )
    assert await app.column(waiting) == [0, 0, 0]


async def test_a_deleted_webhook_is_asked_once_and_its_url_shows_nowhere(app, sandbox, daemons):
    await app.channel("general", ["ana"])
    rooms = {each: await open_room(app, sandbox, each, channel="general") for each in FORMATS}
    hang = Hang()
    for format_, room in rooms.items():
        room.active = False
        echo = {"message": room.url, "error": {"code": "Busy", "message": room.url}}
        getattr(sandbox, format_).inject(Answer(500, echo), times=1)
        getattr(sandbox, format_).inject(hang)
    daemon = await daemons.start({"http": HTTP})
    events = [(await app.send("channel_message", said(number)))["id"] for number in range(12)]
    hang.release()
    await app.delivered()

    assert [getattr(sandbox, each).request_count for each in FORMATS] == [2, 2, 2]
    assert await app.tuples(
        "select id, format, url, deactivated_reason from tocsin.webhook_status order by id"
    ) == [
        ("discord", "discord", f"{sandbox.discord.url}/...", "unknown_webhook"),
        ("slack", "slack", f"{sandbox.slack.url}/...", "no_service"),
        ("teams", "teams", f"{sandbox.teams.url}/...", "WorkflowTriggerIsNotEnabled"),
    ]
    assert (await app.tuples(ENDINGS)).count(("cancelled", "webhook_disabled")) == 33
    assert len(daemon.logged("webhook switched off")) == 3

    doctor = (await daemon.command("doctor", check=False)).stdout
    assert "switched off: discord (unknown_webhook), slack (no_service)" in doctor
    seen = [doctor, daemon.logs, await daemon.status()]
    seen += [(await daemon.command("explain", events[0], "--json")).stdout]
    for view in await app.value("select tocsin.public_views()"):
        seen += await app.rows(f"select * from tocsin.{view}")
    async with Client(daemon.url) as api:
        for path in "/metrics", "/console", f"/console?event={events[0]}":
            reply = await api.request(
                "GET", path, headers={"Authorization": f"Bearer {OPERATOR_KEY}"}
            )
            seen.append(reply.raise_for_status().text)
    assert "http_500" in str(seen)
    assert [room.url for room in rooms.values() if room.url[-20:] in str(seen)] == []

    rooms["slack"].active = True
    await app.call("set_webhook", "slack", {})
    await app.send("channel_message", said("again", "Back"))
    assert [each.body for each in await sandbox.slack.wait_for(1)] == ["Back"]


async def test_what_is_queued_follows_edits_retractions_and_a_change_of_format(
    app, sandbox, daemons
):
    await app.channel("general", ["ana", "bo"])
    await open_room(app, sandbox, "discord", channel="general")
    signed = sandbox.webhooks.endpoint()
    fields = {"url": signed.url, "secret": signed.secret, "channel": "general"}
    await app.call("set_webhook", "changing", fields | {"kinds": ["dm_message"]})
    sandbox.webhooks.inject(Answer(503))
    sandbox.discord.inject(hang := Hang())
    await daemons.start({"webhooks": {"max_attempts": 1000}})
    await app.send("channel_message", said(1, "First"))
    await hang.wait_for(1)
    await app.send("channel_message", said(2, "Mistaken"))
    await app.send("channel_message", said(3, "Tpyo"))
    await app.send("dm_message", said(4, "Private"))
    await app.send("message_edited", said(3, "Typo"))
    await app.call("retract", "message:2")
    await open_room(app, sandbox, "slack", "changing")
    hang.release()
    await app.delivered()

    assert [each.body for each in sandbox.discord.accepted] == ["First", "Typo"]
    assert sandbox.slack.request_count == 0
    assert ("cancelled", "format_changed") in await app.tuples(ENDINGS)
    await app.call("delete_user", "ana")
    await app.until("select count(*) from tocsin.contents", equals=0)


async def test_set_webhook_needs_a_secret_only_for_the_standard_format(app):
    url, secret = "https://user:password@hooks.example.org/T1/B2/abc?sig=x", "whsec_" + "a" * 32
    stored = "select s.format, s.url, secrets from tocsin.webhooks, tocsin.webhook_status s"
    await app.call("set_webhook", "w", {"url": url, "secret": secret})
    assert await app.tuples(stored) == [("standard", url, [secret])]
    await app.call("set_webhook", "w", {"format": " Slack\n"})
    await app.call("set_webhook", "w", {"kinds": ["a"]})
    assert await app.tuples(stored) == [("slack", "https://hooks.example.org/...", [])]
    for fields, message in [
        ({"format": None}, 'needs "secret", unless'),
        ({"format": "irc"}, "one of standard, slack, discord, teams"),
    ]:
        with pytest.raises(asyncpg.PostgresError, match=message):
            await app.call("set_webhook", "w", fields)
