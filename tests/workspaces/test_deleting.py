"""`delete_workspace`, through the real daemon."""

from base64 import b64encode

from tests.support.api import Client
from tests.support.batches import HTTP, WAITING, person, subjects
from tests.support.database import connect
from tests.support.traffic import block_page, crowd, message, purged, quiet_now

CATALOG = """
[[kinds.liked.in_app]]
user = "user"
batch = { key = "{{ what }}", window = 300 }
title = "{{ batch.count }} like {{ what }}"

[[kinds.liked.email]]
user = "user"
batch = { key = "{{ what }}", window = 300 }
subject = "{{ batch.count }} like {{ what }}"
text = "Hello"

[[kinds.billed.email]]
user = "user"
attachments = "files"
subject = "Your bill"
text = "Hello"
"""
TOMORROW = "select tocsin.enqueue($1, $2, run_at => now() + interval '1 day')"
TITLES = "select title from tocsin.inbox order by id"


async def furnish(app, sandbox, workspace, word):
    """Gives a workspace one of everything, with `word` in each."""
    room, where = f"{word}-room", {"workspace": workspace}
    await app.call("set_workspace", workspace, {"name": word})
    await app.channel(room, ["ana", "bo"], **where)
    await app.call("set_user", "bo", {"name": word}, **where)
    await app.call("set_preferences", "cy", quiet_now("hold"), **where)
    hook = sandbox.webhooks.endpoint()
    await app.call(
        "set_webhook", f"hook{len(word)}", {"url": hook.url, "secret": hook.secret, "channel": room}
    )
    await app.send("channel_message", message(word, f"m{len(word)}", channel=room))
    await app.send("notify", {"user": "cy", "title": word, "email": True} | where, dedup_key=word)
    for _ in range(2):
        await app.send("liked", {"user": "bo", "what": word} | where)
    files = [{"filename": f"{word}.txt", "content": b64encode(word.encode()).decode()}]
    await app.send("billed", {"user": "cy", "files": files} | where)
    assert (await app.send("unknown", {"what": word} | where))["status"] == "failed"
    await app.value(TOMORROW, "liked", {"user": "bo", "what": word} | where)
    await app.value(TOMORROW, "channel_message", message(word, f"n{len(word)}", channel=room))
    reply = {
        "parent_id": f"m{len(word)}",
        "message_id": f"r{len(word)}",
        "sender": "bo",
        "text": word,
    }
    await app.value(TOMORROW, "thread_reply", reply)


async def test_it_leaves_nothing_of_the_workspace_and_all_of_another(app, sandbox, daemons):
    await person(app, "bo")
    await person(app, "cy", sandbox)
    daemon = await daemons.start(HTTP, catalog=CATALOG)
    await furnish(app, sandbox, "tenant-5512", "marmalade")
    await furnish(app, sandbox, "other", "nougat")
    await sandbox.webhooks.wait_for(2)
    await daemon.ask("drain")

    async with Client(daemon.url) as client:
        assert (await client.delete("/v1/workspaces/tenant-5512")).status_code == 204
        assert (await client.get("/v1/users/bo/inbox")).json()["unread"] == 2
    kept = ["Ana in #nougat-room", "nougat", "2 like nougat"]
    assert await app.column(TITLES) == kept

    await daemon.ask("resume")
    await purged(app)
    await app.execute(
        "update tocsin.batches set ready_at = now(), due_at = now() where due_at > now()"
    )
    await sandbox.resend.wait_for(1)
    await app.until(WAITING, equals=1)

    dump = await app.dump()
    left = [line for line in dump.splitlines() if "marmalade" in line or "tenant-5512" in line]
    assert not left, "\n".join(left)
    assert await app.column(TITLES) == kept
    assert subjects(sandbox) == ["2 like nougat"]
    assert await app.column("select content from tocsin.attachments") == [b"nougat"]
    assert await app.column("select id from tocsin.webhook_status") == ["hook6"]


async def test_it_stops_a_page_in_flight_and_spares_what_comes_after(app, daemons, database_url):
    await app.call("set_channel", "general", {"workspace": 7})
    await crowd(app, 50)
    campaign = {"group": "everyone", "title": "Old", "workspace": 7}
    event_id = await app.call("enqueue", "notify", campaign)
    async with connect(database_url) as blocker:
        await blocker.execute("begin")
        await block_page(blocker, "u00025", event_id)
        await daemons.start({"fanout": {"page_size": 10}})
        await app.until("select count(*) from tocsin.inbox", equals=20)

        async with app.transaction() as again:
            await again.call("delete_workspace", "7")
            await again.call("set_workspace", "7", {"name": "Again"})
            await again.call(
                "enqueue", "notify", {"user": "u00001", "title": "New", "workspace": 7}
            )
        assert "Old" not in await app.column(TITLES)
        await blocker.execute("rollback")
    await app.delivered()
    await purged(app)

    assert await app.column(TITLES) == ["New"]
    assert await app.value("select count(*) from tocsin.notifications") == 1
    assert await app.column("select name from tocsin.workspaces") == ["Again"]


async def test_a_workspace_id_that_is_too_long_fails_only_its_event(app, daemons):
    await daemons.start()
    too_long = await app.value("select string_agg(md5(n::text), '') from generate_series(1, 200) n")
    summary = await app.send("notify", {"user": "ana", "title": "Hi", "workspace": too_long})
    assert (summary["status"], "'workspace'" in summary["error"]) == ("failed", True)
