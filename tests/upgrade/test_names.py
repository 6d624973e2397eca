"""The names that an earlier release stored keep their meaning, now inside their workspaces."""

from storage.connection.migrate import migrate
from tests.support.traffic import message, notified, purged, skipped
from tests.upgrade.release import IS_FINISHED, from_release, with_steps_before

A, B = {"workspace": "a"}, {"workspace": "b"}
INVOICE = {"user": "ana", "title": "Invoice", "email": True}
CATALOG = """
[kinds.alert]
throttle = { key = "disk", limit = 1, per = 3600 }
[[kinds.alert.in_app]]
user = "user"
title = "Alert"

[kinds.comment]
channel = "issue:1"
[[kinds.comment.in_app]]
user = "user"
title = "Comment"
"""


def reply(parent, sender="bo"):
    return {"parent_id": parent, "message_id": f"re {parent}", "sender": sender, "text": "Yes"}


async def test_keys_messages_groups_and_people_carry_over(app, sandbox, daemons, release):
    await app.channel("general", ["ana", "bo", "gone"])
    await app.call("set_user", "ana", {"email": "ana@example.org"})
    await app.call("set_user", "named", {"name": "Named"}, "a")
    await app.call("set_preferences", "chooser", {"push": False}, "a")
    await app.call("add_to_group", "admins", "bo")
    old = await release.start(daemons, {})
    await app.send("channel_message", message(message_id="pruned"))
    await app.execute("update tocsin.events set finished_at = now() - interval '1 year'")
    await app.until("select count(*) from tocsin.event_status", equals=0)
    await app.send("channel_message", message(message_id="unplaced"))
    await app.call("set_channel", "general", A)
    await app.send("channel_message", message(message_id="kept"))
    await app.call("remove_member", "general", "gone")
    await app.send("notify", INVOICE | A, dedup_key="invoice:1")
    await app.until(IS_FINISHED)
    await old.stop()
    waiting = await app.call("enqueue", "thread_reply", reply("kept"))

    await migrate(app.url)

    await daemons.start()
    assert await notified(app, await app.finished(waiting)) == {"ana": "thread_reply"}
    for parent in "pruned", "unplaced":
        summary = await app.send("thread_reply", reply(parent) | A)
        assert await notified(app, summary) == {"ana": "thread_reply"}
    await app.send("message_edited", {"message_id": "kept", "text": "Edited"})
    texts = await app.tuples("select user_id, body from tocsin.inbox where message_id = 'kept'")
    assert dict(texts) == {"bo": "Edited", "gone": "hello"}

    repeats = [await app.send("notify", INVOICE | each, dedup_key="invoice:1") for each in (A, B)]
    assert [(each["in_app"]["inserted"], each["email"]["queued"]) for each in repeats] == [
        (0, 0),
        (1, 1),
    ]
    await app.call("retract", "invoice:1", "a")
    await purged(app)
    assert await app.column("select workspace from tocsin.inbox where title = 'Invoice'") == ["b"]

    for group, people in ("everyone", {"ana", "bo", "named"}), ("admins", {"bo"}):
        summary = await app.send("notify", {"group": group, "title": "Hi"} | A)
        assert (await notified(app, summary)).keys() == people


@from_release("1.1")
async def test_throttles_and_mutes_carry_over(app, daemons, release):
    await app.call("set_member", "issue:1", "ana", {"is_muted": True})
    old = await release.start(daemons, {}, catalog=CATALOG)
    await app.send("alert", {"user": "ana"} | A)
    await old.stop()

    await migrate(app.url)

    await daemons.start(catalog=CATALOG)
    for kind, place, reasons in [
        ("alert", A, {"ana": "throttled"}),
        ("alert", B, {}),
        ("comment", A, {"ana": "muted"}),
    ]:
        assert await skipped(app, await app.send(kind, {"user": "ana"} | place)) == reasons


async def test_a_retraction_with_no_workspace_misses_nothing(app, daemons, release):
    hello = {"user": "ana", "title": "Hello"}
    await app.channel("general", ["ana", "bo"], **A)
    reaction = {"message_id": "kept", "sender": "bo", "reaction": "+1"}
    await app.call("enqueue", "channel_message", message(message_id="kept"))
    await app.call("enqueue", "reaction", reaction)
    await app.call("retract", "reaction:kept:bo:+1")
    await app.call("enqueue", "notify", hello | A, "again")
    await app.call("retract", "again")
    old = await release.start(daemons, {})
    await app.send("channel_message", message(message_id="edited"))
    await app.until("select count(*) from tocsin.events where status = 'cancelled'", equals=2)
    await old.stop()
    await app.call("enqueue", "message_edited", {"message_id": "edited", "text": "Edited"})
    await app.call("enqueue", "channel_message", message(message_id="meanwhile"))
    await app.call("enqueue", "notify", hello | A, "meanwhile")

    calls = {"place_events": "select retract('message:meanwhile'), retract('meanwhile')"}
    await migrate(app.url, with_steps_before(lambda step: calls.get(step.name)))
    await app.call("retract", "message:edited")
    await daemons.start()
    await app.send("reaction", reaction)
    await app.send("notify", hello | A, dedup_key="again")
    for key in "reaction:kept:bo:+1", "again":
        await app.call("retract", key)

    await purged(app)
    await app.until(IS_FINISHED)
    left = await app.tuples("select type, message_id from tocsin.inbox")
    assert left == [("channel_message", "kept")]
