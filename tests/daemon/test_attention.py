"""Held quiet hours, digests and edits, through the real daemon."""

from commands.sandbox import Answer, Error
from tests.support.traffic import crowd, message, notified, purged, quiet_now, skipped, subscribe

DIGESTS = {"email": {"unread_after": 3600}, "app_url": "https://app.example.org"}
RELEASED = "select not exists (select from tocsin.batches where due_at is not null)"


def edit(text, message_id="m1", **extra):
    return {"message_id": message_id, "text": text} | extra


async def sleeper(app, sandbox):
    """Bo, with one device, in quiet hours that hold."""
    await app.channel("general", ["ana", "bo"])
    await app.call("set_user", "bo", {"timezone": "UTC", "email": "bo@example.org"})
    await app.call("set_preferences", "bo", quiet_now("hold"))
    await subscribe(app, sandbox, "bo")


async def wake_up(app):
    await app.call("set_preferences", "bo", {"quiet_hours": None})
    await app.until(RELEASED)
    await app.until("select not exists (select from tocsin.hold_reviews)")
    await app.delivered()


async def correspondent(app):
    await app.channel("dm", ["ana", "bo"], is_dm=True)
    await app.channel("general", ["ana", "bo"])
    await app.call("set_user", "bo", {"email": "bo@example.org", "timezone": "UTC"})


async def dm(app, text, **extra):
    return await app.send("dm_message", message(text, message_id=text, channel="dm", **extra))


async def ripen_digest(app):
    await app.execute("update tocsin.batches set due_at = now() where due_at is not null")


async def test_held_pushes_become_one_summary_of_what_is_unread_and_allowed(app, sandbox, daemons):
    await sleeper(app, sandbox)
    for channel in "muted", "left", "rejoined":
        await app.channel(channel, ["ana", "bo"])
    for _ in range(2):
        await daemons.start()
    sent = {}
    for text in "one", "two", "read", "retracted", "muted", "left", "rejoined":
        channel = text if text in ("muted", "left", "rejoined") else "general"
        sent[text] = await app.send("channel_message", message(text, text, channel=channel))
    assert await app.value("select count(*) from tocsin.inbox") == 7
    assert await app.value("select count(*) from tocsin.delivery_status") == 0

    await app.call("mark_read", "bo", sent["read"]["in_app"]["notification_ids"])
    await app.call("retract", "message:retracted")
    await app.call("set_member", "muted", "bo", {"is_muted": True})
    await app.call("remove_member", "left", "bo")
    await app.call("remove_member", "rejoined", "bo")
    await app.call("set_member", "rejoined", "bo")
    await app.send("message_edited", edit("two, edited", "two"))
    await wake_up(app)

    [push] = [each.json["notification"] for each in sandbox.web_push.accepted]
    assert push["title"] == "2 notifications during your quiet hours"
    assert push["body"] == "Ana in #general: two, edited\nAna in #general: one"
    assert (push["data"]["type"], push["data"]["count"]) == ("summary", 2)
    reasons = [
        (await skipped(app, sent[text]))["bo"] for text in ("read", "muted", "left", "rejoined")
    ]
    assert reasons == ["already_read", "muted", "not_member", "not_member"]


async def test_a_hold_is_due_when_the_window_ends_and_waits_again_if_it_grew(app, sandbox, daemons):
    await sleeper(app, sandbox)
    await daemons.start()
    await app.send("channel_message", message())
    at_the_end = """select to_char(due_at at time zone 'UTC', 'HH24:MI') = quiet_hours ->> 'end'
        from tocsin.batches, tocsin.preferences"""
    assert await app.value(at_the_end)

    await app.execute("update tocsin.batches set due_at = now() - interval '5 minutes'")

    await app.until(at_the_end)
    assert await app.value("select count(*) from tocsin.delivery_status") == 0


async def test_a_single_held_push_and_a_held_email_go_out_as_they_are(app, sandbox, daemons):
    await sleeper(app, sandbox)
    await daemons.start()
    await app.send("notify", {"user": "bo", "title": "Invoice", "email": True, "data": {"n": 1}})
    assert await app.value(
        "select next_attempt_at > now() + interval '1 hour' from tocsin.delivery_status"
    )

    await wake_up(app)

    [push] = [each.json["notification"] for each in sandbox.web_push.accepted]
    assert (push["title"], push["data"]["type"], push["data"]["n"]) == ("Invoice", "notify", 1)
    assert [email.subject for email in sandbox.resend.accepted] == ["Invoice"]


async def test_a_held_email_is_checked_again_before_it_goes(app, sandbox, daemons):
    await sleeper(app, sandbox)
    await daemons.start()
    await app.send("notify", {"user": "bo", "title": "Invoice", "email": True})
    await app.execute("update tocsin.deliveries set due_at = now()")
    await app.until("select error from tocsin.delivery_status", equals="quiet_hours")

    await app.call("set_preferences", "bo", {"email": False, "push": False})
    await wake_up(app)

    assert await app.tuples("select status, error, attempts from tocsin.delivery_status") == [
        ("cancelled", "email_off", 0)
    ]
    assert not sandbox.resend.requests
    assert not sandbox.web_push.requests


async def test_unread_messages_become_one_digest_when_the_first_is_old_enough(
    app, sandbox, daemons
):
    await correspondent(app)
    for _ in range(2):
        await daemons.start(DIGESTS)
    await dm(app, "first", url="/dm/1")
    seen = await dm(app, "seen")
    await app.send("channel_message", message("@bo draft"))
    await app.send("channel_message", message("chatter", "m2"))
    await app.call("mark_read", "bo", seen["in_app"]["notification_ids"])
    await app.send("message_edited", edit("@bo <b>final</b>"))

    await ripen_digest(app)
    await app.until(RELEASED)
    await app.delivered()

    [email] = sandbox.resend.accepted
    assert email.subject == "2 unread messages"
    assert "first\nhttps://app.example.org/dm/1" in email.text
    assert "&lt;b&gt;final" in email.html
    assert not [word for word in ("seen", "draft", "chatter") if word in email.text]


async def test_the_digest_window_is_unread_after(app, sandbox, daemons):
    await correspondent(app)
    await daemons.start({"email": {"unread_after": 0.3}})

    await dm(app, "first")

    [email] = await sandbox.resend.wait_for(1)
    assert email.subject == "Unread: Ana"


async def test_a_digest_that_is_read_while_it_waits_to_be_sent_is_cancelled(app, sandbox, daemons):
    await correspondent(app)
    sandbox.resend.inject(Error("daily_quota_exceeded"))
    daemon = await daemons.start(DIGESTS)
    await dm(app, "first")
    await ripen_digest(app)
    await daemon.wait_for_log("provider paused")

    await app.call("mark_read", "bo")
    await app.delivered()

    assert await app.tuples("select status, error from tocsin.delivery_status") == [
        ("cancelled", "already_read")
    ]


async def test_many_users_get_one_digest_each_from_three_daemons(app, sandbox, daemons):
    await app.channel("general", ["ana"])
    await crowd(app, 60)
    await app.execute(
        """select tocsin.set_user(user_id, jsonb_build_object('email', user_id || '@example.org'))
        from tocsin.members"""
    )
    for _ in range(3):
        await daemons.start(DIGESTS | {"poll_interval": 0.02})
    for number in range(2):
        await app.send("channel_message", message("@channel", number))

    await app.execute("update tocsin.batches set due_at = now()")
    await app.until(RELEASED)

    assert await app.tuples(
        """select count(*), count(distinct user_id), min(size)
        from tocsin.deliveries d join tocsin.batches b on b.id = d.batch_id"""
    ) == [(60, 60, 2)]


async def test_an_edit_rewrites_rows_and_unsent_pushes_and_tells_only_the_newly_mentioned(
    app, sandbox, daemons
):
    await app.channel("general", ["ana", "bo", "cy", "di"])
    await subscribe(app, sandbox, "di")
    sandbox.web_push.inject(Answer(503, headers={"retry-after": "3600"}), times=1)
    await daemons.start()
    await app.send("channel_message", message("@bo teh plan", url="/m/1", data={"n": 1}))
    await app.until("select count(*) from tocsin.delivery_attempts", equals=1)

    added = await app.send("message_edited", edit("@bo @cy the plan"))
    removed = await app.send("message_edited", edit("the plan"))
    restored = await app.send("message_edited", edit("@cy the plan!"))
    await app.execute("update tocsin.deliveries set due_at = now()")

    assert await notified(app, added) == {"cy": "mention"}
    assert await notified(app, removed) == await notified(app, restored) == {}
    assert await app.tuples(
        "select distinct body, url, data, sender, channel from tocsin.inbox"
    ) == [("@cy the plan!", "/m/1", {"n": 1}, "ana", "general")]
    [push] = await sandbox.web_push.wait_for(1)
    assert push.json["notification"]["body"] == "@cy the plan!"

    await app.call("retract", "message:m1")
    await purged(app)
    assert "plan" not in await app.dump()


async def test_an_edit_waits_for_its_message_to_finish_paging(app, daemons):
    await app.channel("general", ["ana", "bo"])
    await crowd(app, 100)
    for _ in range(2):
        await daemons.start({"fanout": {"page_size": 5}})

    async with app.transaction() as other:
        await other.call("enqueue", "channel_message", message("old @bo"), "custom-key")
        await other.call("enqueue", "message_edited", edit("newer @bo"))
        last = await other.call("enqueue", "message_edited", edit("newest @channel"))
    summary = await app.finished(last)

    assert await app.column("select distinct body from tocsin.inbox") == ["newest @channel"]
    assert summary["in_app"]["inserted"] == 100


async def test_an_edit_of_a_scheduled_message_changes_what_will_go_out(app, daemons):
    await app.channel("general", ["ana", "bo", "cy"])
    await daemons.start()
    scheduled = await app.value(
        "select tocsin.enqueue('channel_message', $1, run_at => now() + interval '1 day')",
        message("old", mentions=["cy"]),
    )

    assert await notified(app, await app.send("message_edited", edit("new @bo"))) == {}
    await app.execute("update tocsin.events set due_at = now()")

    assert await notified(app, await app.finished(scheduled)) == {
        "bo": "mention",
        "cy": "channel_message",
    }
    assert await app.column("select distinct body from tocsin.inbox") == ["new @bo"]


async def test_a_held_email_keeps_waiting_when_the_mode_changes_and_follows_its_user(
    app, sandbox, daemons
):
    await sleeper(app, sandbox)
    await daemons.start()
    hello = {"user": "bo", "title": "Hello", "email": True}
    await app.send("notify", hello, dedup_key="hello")

    await app.call("set_preferences", "bo", {"quiet_hours": {"mode": "suppress"}})
    email = "select {} from tocsin.delivery_status where medium = 'email'"
    await app.until(email.format("error"), equals="quiet_hours")
    await app.call("set_user", "bo", {"email": "new@example.org"})
    await wake_up(app)

    assert [each.address for each in sandbox.resend.accepted] == ["new@example.org"]
    assert await app.value(email.format("address")) == "new@example.org"
    assert (await app.send("notify", hello, dedup_key="hello"))["email"]["queued"] == 0


async def test_a_digest_that_waits_for_quiet_hours_follows_them(app, sandbox, daemons):
    await correspondent(app)
    await app.call("set_preferences", "bo", quiet_now("hold"))
    await daemons.start(DIGESTS)
    await dm(app, "one")
    await ripen_digest(app)
    await app.until("select bool_and(due_at > now()) from tocsin.batches")

    await wake_up(app)

    assert len(sandbox.resend.accepted) == 1
