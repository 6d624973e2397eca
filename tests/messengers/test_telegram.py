"""Connecting Telegram, blocking the bot, and keeping its token secret."""

import json

import httpx
from attrs import evolve

from commands.sandbox import Answer, Error, Reset
from tests.messengers.support import SETTLED, endings, showing
from tests.sms.support import HTTP
from tests.support.api import API_KEY, as_user

ALARM = 'kinds.alarm = { critical = true, in_app = [{ user = "user", title = "Fire" }] }'
CONTACTS = "select user_id, address, workspace, active from tocsin.contacts order by 1, 3"


async def test_a_link_works_once_for_a_short_time_and_in_private(app, daemons, sandbox):
    daemon, telegram = await daemons.start(HTTP), sandbox.telegram
    hook, own, other = f"{daemon.url}/v1/hooks/telegram", telegram.chat(), telegram.chat()

    async def link(user="ana", **claims):
        response = await http.post("/v1/me/contacts/telegram", headers=as_user(user, **claims))
        return response.json()["url"]

    async def press(chat, url):
        assert await telegram.press_start(hook, chat, url).post() == 200
        return await app.tuples(CONTACTS)

    async with httpx.AsyncClient(base_url=daemon.url, trust_env=False) as http:
        replaced, url = await link(), await link()
        forged = telegram.press_start(hook, other, url)
        assert await evolve(forged, headers={"content-type": "application/json"}).post() == 401
        assert await press(other, replaced) == []
        assert await press(telegram.chat("group"), url) == []
        assert await press(own, url) == (linked := [("ana", own.address, None, True)])
        assert await press(other, url) == linked

        url = await link()
        await app.execute("update tocsin.contact_links set created_at = now() - interval '11 min'")
        assert await press(other, url) == linked
        for ending in "revoke_tokens", "delete_user":
            url = await link(ending)
            await app.call(ending, ending)
            assert await press(other, url) == linked
        assert await press(other, await link(tocsin_workspace="acme")) == [
            ("ana", other.address, "acme", True),
            *linked,
        ]

        await app.send("notify", {"user": "ana", "title": "At Acme", "workspace": "acme"})
        await app.send("notify", {"user": "ana", "title": "Elsewhere", "workspace": "globex"})
        await showing(sandbox, [other], "At Acme")
        await showing(sandbox, [own], "Elsewhere")

        limited = as_user("ana", tocsin_workspace="acme")
        listed = (await http.get("/v1/me/contacts", headers=limited)).json()
        assert [each["address"] for each in listed["items"]] == [other.address]
        assert (await http.delete("/v1/me/contacts/telegram", headers=limited)).status_code == 204
        assert await app.tuples(CONTACTS) == linked
        assert (await http.post("/v1/me/contacts/slack", headers=limited)).status_code == 404
        chosen = {"json": {"address": int(other.address)}}
        assert (await http.put("/v1/me/contacts/telegram", headers=limited, **chosen)).is_error
        server = {"authorization": f"Bearer {API_KEY}"}
        await http.put("/v1/users/bo/contacts/telegram", headers=server, **chosen)
        assert (await app.tuples(CONTACTS))[-1] == ("bo", other.address, None, True)


async def test_blocks_moves_limits_and_faults(app, daemons, sandbox):
    telegram = sandbox.telegram
    chat, group = telegram.chat(), telegram.chat("group")
    await app.call("set_contact", "ana", "telegram", chat.address)
    await app.call("set_contact", "crew", "telegram", group.address)
    daemon = await daemons.start(HTTP, catalog=ALARM)
    hook, active = f"{daemon.url}/v1/hooks/telegram", "select bool_and(active) from tocsin.contacts"

    async def notify(title, user="ana"):
        event = await app.send("notify", {"user": user, "title": title})
        await app.until(SETTLED)
        return await app.tuples(
            "select status, error, attempts from tocsin.delivery_status where event_id = $1",
            event["id"],
        )

    chat.has_blocked = True  # Its update has not come.
    assert await notify("Refused") == [("failed", "blocked", 1)]
    assert await app.value(active) is False
    assert await notify("Not tried") == [("cancelled", "suppressed", 0)]
    await (block := telegram.block(hook, chat)).post()
    await telegram.block(hook, chat, is_blocked=False).post()
    await block.post()  # A repeat.
    assert await app.value(active) is True

    telegram.inject(Error("too_many_requests"), times=1)
    assert await notify("Patient") == [("sent", None, 1)]
    group.migrated_to = telegram.chat("supergroup")
    assert await notify("Moved", "crew") == [("sent", None, 1)]
    assert group.migrated_to.address in await app.column("select address from tocsin.contacts")

    telegram.inject(Reset(), times=1)
    telegram.inject(lambda request: Answer(502, f"No upstream for {request.path}"), times=1)
    assert await notify("Persistent") == [("sent", None, 3)]
    assert chat.texts == ["Patient", "Persistent"]
    told = await app.dump() + json.dumps([daemon.logs, await daemon.status()])
    assert "No upstream for" in told
    assert telegram.token.partition(":")[2] not in told

    telegram.inject(Error("too_many_requests"))
    alarm = await app.send("alarm", {"user": "ana"})
    await app.call("set_contact", "ana", "telegram", None)
    assert await endings(app, f"event_id = {alarm['id']}") == [
        ("telegram", "cancelled", "invalid_address")  # Although it is critical.
    ]
