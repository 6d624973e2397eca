"""Which copy of a message its replies, reactions and edits belong to."""

from tests.support.traffic import message, notified, purged


def reply(message_id, sender, **extra):
    return {"parent_id": "m1", "message_id": message_id, "sender": sender, "text": "re"} | extra


async def test_a_message_that_is_retracted_and_sent_elsewhere_takes_its_followers_along(
    app, daemons
):
    await app.channel("general", ["ana", "bo", "cy"])
    await app.channel("private", ["ana", "bo"])
    await daemons.start()
    await app.send("channel_message", message())
    await app.call("retract", "message:m1")
    await app.send("channel_message", message(channel="private"))
    await purged(app)

    await app.send("message_edited", {"message_id": "m1", "text": "a secret about @cy"})
    await app.send("reaction", {"message_id": "m1", "sender": "bo", "reaction": "👀"})
    await app.send("thread_reply", reply("m2", "bo"))

    assert await app.tuples("select user_id, type, channel from tocsin.inbox order by id") == [
        ("bo", "channel_message", "private"),
        ("ana", "reaction", "private"),
        ("ana", "thread_reply", "private"),
    ]


async def test_a_copy_that_failed_gives_way_to_the_one_that_went_out(app, daemons):
    await app.channel("general", ["ana", "bo", "cy"])
    await daemons.start()
    assert (await app.send("channel_message", message(channel="genral")))["status"] == "failed"
    early = await app.send("thread_reply", reply("m2", "bo", channel="general"))
    await app.send("channel_message", message())

    late = await app.send("thread_reply", reply("m3", "cy"))
    edit = await app.send("message_edited", {"message_id": "m1", "text": "@cy"})

    assert await notified(app, early) == {"ana": "thread_reply"}
    assert await notified(app, late) == {"ana": "thread_reply", "bo": "thread_reply"}
    assert await notified(app, edit) == {"cy": "mention"}


async def test_a_scheduled_reply_joins_the_thread_when_it_goes_out(app, daemons):
    await app.channel("general", ["ana", "bo", "cy"])
    await daemons.start()
    await app.send("channel_message", message())
    scheduled = await app.value(
        "select tocsin.enqueue('thread_reply', $1, run_at => now() + interval '1 day')",
        reply("m2", "bo"),
    )

    assert (await notified(app, await app.send("thread_reply", reply("m3", "cy")))).keys() == {
        "ana"
    }
    await app.execute(
        "update tocsin.events set run_at = now(), due_at = now() where id = $1", scheduled
    )
    assert (await notified(app, await app.finished(scheduled))).keys() == {"ana", "cy"}
