"""Each way of not sending, or not yet, is named alike by a dry run, `explain` and the console."""

import html
import json
import re

import httpx

from actors.reports.reasons import REASONS
from actors.rules.policy.timing import WEEKDAYS
from tests.operator.browsing import HTTP, KEY
from tests.sms.support import number
from tests.support.batches import person, ripen, settled

CATALOG = """
[kinds.asked]
category = "asks"
sender = "by"
channel = "issue:1"
throttle = { limit = 1, per = 3600 }
[[kinds.asked.in_app]]
users = "to"
title = "Asked"
[[kinds.asked.email]]
users = "to"
subject = "Asked"
text = "Please look."
[[kinds.asked.sms]]
users = "to"
text = "Asked"

[[kinds.nudged.in_app]]
users = "to"
push = false
title = "Nudged"
[[kinds.nudged.email]]
users = "to"
delay = 600
unless_read = true
subject = "Nudged"
text = "Please look."
[[kinds.nudged.sms]]
users = "to"
batch = { key = "all" }
unless_read = true
text = "{{ batch.count }} nudges"
"""
# Each user is named for the reason that their preferences give.
WANTS = {
    "category_off": {"categories": {"asks": False}},
    "push_off": {"media": {"asks": {"push": False}}},
    "email_off": {"media": {"asks": {"email": False}}},
    "sms_off": {"media": {"asks": {"sms": False}}},
    "in_digest": {"media": {"asks": {"email": "daily"}}},
    "self": {},
    "muted": {},
    "channel_off": {},
    "throttled": {},
}
HOLDS = {
    "paused": "held while they have paused notifications, until 2999-01-01",
    "quiet_hours": "held for their quiet hours, until",
}


async def people(app, sandbox, wants):
    for index, (user, chosen) in enumerate(wants.items()):
        await person(app, user, sandbox, **chosen)
        await app.call("set_user", user, {"phone": number(index)})


async def console(daemon, **query):
    async with httpx.AsyncClient(auth=("", KEY), trust_env=False, timeout=60) as client:
        page = await client.get(f"{daemon.url}/console", params=query)
    return html.unescape(re.sub("<[^>]*>", " ", page.raise_for_status().text))


async def rehearsed(daemon, kind, payload):
    done = await daemon.command("send", kind, json.dumps(payload), "--dry-run", "--json")
    return json.loads(done.stdout)["prospects"]


async def explained(daemon, event):
    return json.loads((await daemon.command("explain", event["id"], "--json")).stdout)["recipients"]


async def skips(app, event):
    query = "select user_id, reason from tocsin.skips where event_id = $1"
    return set(await app.tuples(query, event["id"]))


async def test_each_reason_is_in_skips_a_dry_run_explain_and_the_console(app, sandbox, daemons):
    await people(app, sandbox, WANTS)
    await app.call("set_member", "issue:1", "muted", {"is_muted": True})
    await app.call("set_member", "issue:1", "channel_off", {"level": "none"})
    daemon = await daemons.start(HTTP, catalog=CATALOG)
    await app.send("asked", {"to": ["throttled"]})
    payload, expected = {"to": list(WANTS), "by": "self"}, {(each, each) for each in WANTS}

    prospects = await rehearsed(daemon, "asked", payload)
    event = await app.send("asked", payload)
    await settled(app)

    assert {(each["user_id"], each["reason"]) for each in prospects if each["reason"]} == expected
    assert await skips(app, event) == expected
    assert expected == {
        (who["user_id"], reason)
        for who in await explained(daemon, event)
        for reason in [who["reason"], *(each["reason"] for each in who["stopped"])]
        if reason
    }
    for query in {"event": event["id"]}, {"view": "skips"}:
        page = await console(daemon, **query)
        assert [reason for reason in WANTS if REASONS[reason] not in page] == [], query


async def test_each_wait_is_foreseen_and_explained(app, sandbox, daemons):
    wants = {
        "paused": {"paused_until": "2999-01-01T00:00:00Z"},
        "quiet_hours": {"quiet_hours": {"days": WEEKDAYS, "mode": "hold"}},
        "active": {},
    }
    await people(app, sandbox, wants)
    daemon = await daemons.start(HTTP | {"push": {"active_delay": 600}}, catalog=CATALOG)
    await settled(app)
    payload = {"to": list(wants)}

    await app.call("mark_active", "active")
    prospects = await rehearsed(daemon, "asked", payload)
    await app.call("mark_active", "active")
    event = await app.send("asked", payload)

    notes = {(each["user_id"], each["medium"]): each["note"] for each in prospects}
    said = {
        (who["user_id"], each["medium"]): each["explanation"]
        for who in await explained(daemon, event)
        for each in who["held"] + who["deliveries"]
    }
    page = await console(daemon, event=event["id"])
    for reason, words in HOLDS.items():
        for medium in "push", "email", "sms":
            assert re.search(rf"held until \d{{4}}-.* UTC: {reason}", notes[reason, medium])
            assert words in said[reason, medium]
        assert page.count(words) == 3
    for text in notes["active", "push"], said["active", "push"], page:
        assert "as they are active" in text

    await daemon.command("drain")
    await app.execute(
        """update tocsin.deliveries set due_at = now(), created_at = now() - interval '2 days'
        where status = 'pending' and user_id = 'paused'"""
    )
    backlog = (await daemon.status())["backlog"]["email"]
    assert (backlog["retrying"], backlog["oldest_age"] < 3600) == (0, True)


async def test_what_waits_and_is_then_archived_says_so(app, sandbox, daemons):
    await people(app, sandbox, {"ana": {}})
    daemon = await daemons.start(HTTP, catalog=CATALOG)

    prospects = {
        each["medium"]: each for each in await rehearsed(daemon, "nudged", {"to": ["ana"]})
    }
    assert prospects["push"]["reason"] == "inbox_only"
    assert prospects["email"]["note"].startswith("delayed until")
    assert prospects["sms"]["note"].startswith("waits in the batch for 'all'")

    event = await app.send("nudged", {"to": ["ana"]})
    await app.call("archive", "ana")
    await ripen(app)

    assert await skips(app, event) == {("ana", "inbox_only"), ("ana", "already_read")}
    [who] = await explained(daemon, event)
    assert {each["medium"]: each["reason"] for each in who["stopped"]} == {
        "push": "inbox_only",
        "email": "already_read",
        "sms": "already_read",
    }
    page = await console(daemon, user="ana")
    assert all(
        each in page for each in ("archived", REASONS["inbox_only"], REASONS["already_read"])
    )
