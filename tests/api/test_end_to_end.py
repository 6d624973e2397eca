"""The API of a real daemon process."""

import re
from contextlib import asynccontextmanager

import httpx

from tests.support.api import API_KEY, RESEND_SECRET, TOKEN_SECRET, Client, as_user, resend_hook

HTTP = {
    "http": {
        "listen": "127.0.0.1:0",
        "public_url": "https://notify.example.org",
        "api_key": API_KEY,
        "user_token_secret": TOKEN_SECRET,
    },
    "email": {"resend": {"webhook_secret": RESEND_SECRET}},
}


@asynccontextmanager
async def running(daemons):
    daemon = await daemons.start(HTTP)
    async with Client(daemon.url) as api:
        api.daemon = daemon
        yield api


async def send(api, kind, **payload):
    event = {"kind": kind, "payload": payload}
    response = await api.post("/v1/events?wait=true&timeout=30", json=event)
    assert response.status_code == 200, response.text
    return response.json()


async def test_a_message_is_sent_edited_read_and_retracted(daemons):
    async with running(daemons) as api, api.follow("bob") as events:
        for user in "ana", "bob":
            await api.put(f"/v1/channels/general/members/{user}")
        summary = await send(
            api, "channel_message", channel="general", message_id=1, sender="ana", text="Helo"
        )
        [row] = ids = summary["in_app"]["notification_ids"]
        first = (await events.expect("notification")).data
        assert (first["id"], first["body"], first["unread"]) == (row, "Helo", 1)

        await send(api, "message_edited", message_id=1, text="Hello")
        assert (await events.expect("notification")).data == first | {"body": "Hello"}

        await api.post("/v1/me/inbox/read", json={"channel": "general"}, headers=as_user("bob"))
        assert (await events.expect("read")).data == {"ids": ids, "unread": 0}

        await api.post("/v1/retract", json={"dedup_key": "message:1"})
        assert (await events.expect("retracted")).data == {"ids": ids, "unread": 0}

        failed = await send(api, "no.such.kind")
        assert failed["status"] == "failed"
        assert "no.such.kind" in failed["error"]


async def test_a_stream_hears_another_daemon_and_resumes_there(daemons, app):
    await app.call("set_user", "ana", {})
    async with running(daemons) as first, running(daemons) as second:
        await first.daemon.command("drain")
        assert (await first.get("/readyz")).status_code == 503
        async with first.follow("ana") as events:
            await send(first, "notify", user="ana", title="one")
            one = await events.expect("notification")
            assert await first.daemon.stop() == 0
            assert await events.next() is None
        await send(second, "notify", user="ana", title="two")
        async with second.follow("ana", after=one.id) as events:
            two = await events.expect("notification")
    assert [(e.data["title"], e.data["unread"]) for e in (one, two)] == [("one", 1), ("two", 2)]


async def test_unsubscribing_stops_a_category_and_a_bounce_stops_all(daemons, app, sandbox):
    async def mail(category):
        """How many emails were queued, and why any was not."""
        sent = await send(api, "notify", user="ana", title="Hi", category=category, email=True)
        reasons = await app.column(
            "select reason from tocsin.skips where event_id = $1", sent["id"]
        )
        return sent["email"]["queued"], set(reasons) - {"no_device"}

    async with running(daemons) as api:
        await api.put("/v1/users/ana", json={"email": "Ana@Example.org"})
        assert await mail("news") == (1, set())
        [email] = await sandbox.resend.wait_for(1)
        [link] = re.findall("<(https://.*?)>", email.json["headers"]["List-Unsubscribe"])
        path = httpx.URL(link).path

        assert "news" in (await api.get(path)).text
        assert await mail("news") == (1, set())
        assert (await api.post(path, data={"List-Unsubscribe": "One-Click"})).status_code == 200
        assert await mail("news") == (0, {"unsubscribed"})
        assert await mail("billing") == (1, set())

        bounce = {"to": email.json["to"], "bounce": {"type": "Permanent"}}
        await resend_hook(api, {"type": "email.bounced", "data": bounce})
        assert await mail("billing") == (0, {"suppressed"})
