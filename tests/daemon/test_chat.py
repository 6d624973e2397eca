"""Chat events, through the real daemon."""

import asyncpg
import pytest

from tests.support.traffic import crowd, message, notified, quiet_now, skipped, subscribe


def reply(message_id, sender, parent_id="m1", text="re", **extra):
    return {
        "parent_id": parent_id,
        "message_id": message_id,
        "sender": sender,
        "text": text,
    } | extra


def reaction(sender="bo", message_id="m1", **extra):
    return {"message_id": message_id, "sender": sender, "reaction": "🎉"} | extra


async def test_a_message_becomes_inbox_rows_and_a_push(app, sandbox, daemons):
    await app.channel("general", ["ana", "bo", "cy"], workspace="acme")
    await subscribe(app, sandbox, "bo")
    await daemons.start()

    summary = await app.send("channel_message", message(url="/m/1", data={"thread": 7}))

    [push] = await sandbox.web_push.wait_for(1)
    [row] = await app.rows("select * from tocsin.inbox where user_id = 'bo'")
    assert (
        row.items()
        >= {
            "type": "channel_message",
            "category": "messages",
            "workspace": "acme",
            "channel": "general",
            "message_id": "m1",
            "sender": "ana",
            "read_at": None,
            "title": "Ana in #general",
            "body": "hello",
            "url": "/m/1",
            "data": {"thread": 7},
        }.items()
    )
    notification = push.json["notification"]
    assert (notification["title"], notification["body"]) == ("Ana in #general", "hello")
    assert notification["data"] == {
        "id": row["id"],
        "event_id": summary["id"],
        "user_id": "bo",
        "type": "channel_message",
        "url": "/m/1",
        "thread": 7,
    }
    assert summary["in_app"] == {
        "recipients": 3,
        "inserted": 2,
        "duplicates": 0,
        "skipped": 1,
        "notification_ids": await app.column("select id from tocsin.inbox order by id"),
    }
    assert await app.tuples("select user_id, reason from tocsin.skips order by 1") == [
        ("ana", "self"),
        ("cy", "no_device"),
    ]
    await app.delivered()
    assert await app.tuples("select medium, status, attempts from tocsin.delivery_status") == [
        ("web", "sent", 1)
    ]


async def test_a_rolled_back_enqueue_sends_nothing(app, daemons):
    await app.channel("general", ["ana", "bo"])
    await daemons.start()

    async def enqueue_then_fail():
        async with app.transaction() as other:
            await other.call("enqueue", "channel_message", message("undone"))
            await other.execute("select 1 / 0")

    with pytest.raises(asyncpg.DivisionByZeroError):
        await enqueue_then_fail()
    await app.send("channel_message", message("kept", "m2"))

    assert await app.column("select body from tocsin.inbox") == ["kept"]


async def test_everyone_who_is_skipped_has_their_reason_recorded(app, sandbox, daemons):
    people = [
        "ana",
        "bot",
        "off",
        "none",
        "picky",
        "muted",
        "napping",
        "rested",
        "asleep",
        "lost",
        "silent",
        "fine",
    ]
    await app.channel("general", people, workspace="acme")
    await app.call("set_user", "bot", {"is_bot": True})
    await app.call("set_preferences", "off", {"categories": {"messages": False}}, "acme")
    await app.call("set_member", "general", "none", {"level": "none"})
    await app.call("set_member", "general", "picky", {"level": "mentions"})
    await app.call("set_member", "general", "muted", {"is_muted": True})
    await app.call("set_member", "general", "napping", {"muted_until": "2999-01-01T00:00Z"})
    await app.call("set_member", "general", "rested", {"muted_until": "2001-01-01T00:00Z"})
    for user, zone in ("asleep", "UTC"), ("lost", "Mars/Olympus"):
        await app.call("set_user", user, {"timezone": zone})
        await app.call("set_preferences", user, quiet_now())
    await app.call("set_preferences", "silent", {"push": False})
    await subscribe(app, sandbox, "silent")
    await app.call("set_user", "outsider", {})
    await daemons.start({"fanout": {"page_size": 5}})

    summary = await app.send("channel_message", message(mentions=["outsider", "ghost"]))

    assert await skipped(app, summary) == {
        "ghost": "unknown_user",
        "outsider": "not_member",
        "ana": "self",
        "bot": "bot",
        "off": "category_off",
        "none": "channel_off",
        "picky": "mentions_only",
        "muted": "muted",
        "napping": "muted",
        "asleep": "quiet_hours",
        "silent": "push_off",
    }
    assert set(await notified(app, summary)) == {"rested", "lost", "silent", "fine"}
    assert await app.value("select count(*) from tocsin.delivery_status") == 0


async def test_mentions_and_highlights_replace_the_ordinary_row(app, daemons):
    await app.channel("general", ["ana", "bo", "cy", "di", "ed", "fi"], workspace="acme")
    await app.call("set_user", "cy", {"handle": "Émile"}, "acme")
    await app.call("set_user", "fi", {"handle": "fiona"}, "acme")
    await app.call("set_user", "ana", {"name": "Ana at Acme"}, "acme")
    await app.call("set_user", "cy", {"locale": "fr-CA"})
    await app.call("set_member", "general", "bo", {"level": "mentions"})
    for user in "bo", "di":
        await app.call("set_preferences", user, {"highlight_words": ["on call"]})
    await daemons.start()

    text = "@BO and @émile are On Call; not `@ed`, x@ed or @fi"
    summary = await app.send("channel_message", message(text))

    assert await notified(app, summary) == {
        "bo": "mention",
        "cy": "mention",
        "di": "keyword",
        "ed": "channel_message",
        "fi": "channel_message",
    }
    title = await app.value("select title from tocsin.inbox where user_id = 'cy'")
    assert title == "Ana at Acme vous a mentionné dans #general"


async def test_at_channel_mentions_every_member_once(app, daemons):
    await app.channel("general", ["ana", "bo"])
    await crowd(app, 30)
    await daemons.start({"fanout": {"page_size": 7}})

    summary = await app.send("channel_message", message("@channel and @bo"))

    assert list((await notified(app, summary)).values()) == ["mention"] * 31
    assert summary["in_app"]["recipients"] == 32


@pytest.mark.parametrize("members", [0, 9, 10, 11, 300])
async def test_a_channel_of_any_size_is_paged_whole(app, daemons, members):
    await app.call("set_channel", "general", {})
    await crowd(app, members)
    await daemons.start({"fanout": {"page_size": 10}})

    summary = await app.send("channel_message", message())

    assert len(await notified(app, summary)) == summary["in_app"]["inserted"] == members
    assert await app.value("select attempts from tocsin.event_status") == 1


async def test_a_summary_counts_everyone_and_lists_the_first_thousand(app, daemons):
    await crowd(app, 1001)
    await daemons.start()

    in_app = (await app.send("channel_message", message()))["in_app"]

    ids = await app.column("select id from tocsin.inbox order by id")
    assert in_app["inserted"] == len(ids) == 1001
    assert in_app["notification_ids"] == ids[:1000]


async def test_a_direct_message_names_only_its_sender(app, daemons):
    await app.channel("7", ["1", "2"], is_dm=True)
    await app.call("set_user", "1", {"name": "Ana\r\nBcc: x"})
    await daemons.start()

    await app.send("dm_message", {"channel": 7, "message_id": 1, "sender": 1, "text": "hi"})

    assert await app.tuples("select user_id, type, title from tocsin.inbox") == [
        ("2", "dm_message", "Ana Bcc: x")
    ]


async def test_a_reply_reaches_the_thread_even_when_it_overtakes_its_parent(app, daemons):
    await app.channel("general", ["ana", "bo", "cy", "di", "ed", "fi", "gone"])
    await daemons.start()
    await app.execute(
        "select tocsin.enqueue('channel_message', $1, run_at => now() + interval '1 day')",
        message(),
    )
    await app.call("enqueue", "thread_reply", reply("r1", "bo"))
    await app.call("enqueue", "thread_reply", reply("r2", "gone"))
    await app.call("remove_member", "general", "gone")

    summary = await app.send("thread_reply", reply("r3", "cy", text="@ed", participants=["di"]))

    assert await notified(app, summary) == {
        **dict.fromkeys(["ana", "bo", "di"], "thread_reply"),
        "ed": "mention",
    }
    assert await skipped(app, summary) == {"gone": "not_member"}
    assert await app.column("select distinct channel from tocsin.inbox") == ["general"]


async def test_a_reaction_to_a_reply_finds_its_channel_before_the_reply_has_run(app, daemons):
    await app.channel("general", ["ana", "bo", "cy"])
    await app.call("enqueue", "channel_message", message())
    await app.execute(
        "select tocsin.enqueue('thread_reply', $1, run_at => now() + interval '1 day')",
        reply("r1", "bo"),
    )
    await daemons.start()

    summary = await app.send("reaction", reaction("cy", "r1", text="@ana"))

    assert await notified(app, summary) == {"ana": "reaction", "bo": "reaction"}


async def test_reactions_can_go_to_the_author_alone(app, daemons):
    await app.channel("general", ["ana", "bo", "cy"])
    await daemons.start({"fanout": {"reactions": "author"}})
    await app.send("channel_message", message())

    known = await app.send("reaction", reaction())
    unseen = await app.send(
        "reaction", reaction("bo", "old", channel="general", message_sender="cy")
    )

    assert await notified(app, known) == {"ana": "reaction"}
    assert await notified(app, unseen) == {"cy": "reaction"}


async def test_what_can_never_be_sent_fails_at_once_with_its_cause(app, daemons):
    await app.channel("general", ["ana", "bo"])
    await daemons.start()
    deep = {}
    for _ in range(70):
        deep = {"a": deep}

    for kind, payload, cause in [
        ("chanel_message", {}, "channel_message"),
        ("channel_message", message(channel="nowhere"), "unknown channel 'nowhere'"),
        ("thread_reply", reply("r1", "bo", "unseen"), "unknown message 'unseen'"),
        ("message_edited", {"message_id": "unseen", "text": ""}, "unknown message"),
        ("channel_message", message(mentions="bo"), "'mentions' must be a list"),
        ("channel_message", message(data=[1]), "'data' must be an object"),
        ("channel_message", message(url=1), "'url' must be text"),
        ("channel_message", message(data=deep), "nested more than 64"),
    ]:
        summary = await app.send(kind, payload)
        assert summary["status"] == "failed"
        assert cause in summary["error"]

    assert await app.column("select distinct attempts from tocsin.event_status") == [1]
    assert await app.value("select count(*) from tocsin.inbox") == 0


async def test_one_key_notifies_each_user_once_even_on_two_daemons(app, daemons):
    await app.channel("general", ["ana"])
    await crowd(app, 40)
    for _ in range(2):
        await daemons.start({"fanout": {"page_size": 10}})

    ids = await app.column(
        "select tocsin.enqueue('channel_message', $1) from generate_series(1, 6)", message()
    )
    summaries = [(await app.finished(id_))["in_app"] for id_ in ids]

    assert [(each["inserted"], each["duplicates"]) for each in summaries] == [(40, 0)] + [
        (0, 40)
    ] * 5
    await app.call("set_member", "general", "late")
    assert await notified(app, await app.send("channel_message", message())) == {
        "late": "channel_message"
    }


async def test_events_that_wait_on_one_key_follow_each_other_without_a_poll(app, daemons):
    await crowd(app, 30)
    await daemons.start({"poll_interval": 600})

    await app.execute(
        """select tocsin.enqueue(
            'notify', jsonb_build_object('user', user_id, 'title', 'Hi'), 'welcome'
        ) from tocsin.members"""
    )

    await app.until("select count(*) from tocsin.inbox", equals=30)


async def test_polling_is_enough_without_wakeups(app, daemons):
    await app.channel("general", ["ana", "bo"])
    await daemons.start()
    heard = []
    await app.listen("tocsin", heard)

    await app.execute("set tocsin.wakeup = off")
    assert (await app.send("channel_message", message()))["in_app"]["inserted"] == 1
    assert not [payload for payload in heard if payload.startswith("events")]

    await app.execute("reset tocsin.wakeup")  # It now reads '', which means on.
    await app.send("channel_message", message(message_id="m2"))
    assert [payload for payload in heard if payload.startswith("events")]


async def test_a_scheduled_event_waits_for_its_time(app, daemons):
    await app.channel("general", ["ana", "bo"])
    await daemons.start()
    schedule = "select tocsin.enqueue('channel_message', $1, run_at => now() + $2::text::interval)"
    later = await app.value(schedule, message("later", "m1"), "1 day")
    soon = await app.value(schedule, message("soon", "m2"), "0.5 seconds")

    await app.finished(soon)

    assert await app.value(
        "select finished_at >= run_at from tocsin.event_status where id = $1", soon
    )
    assert (await app.call("summary", later))["status"] == "pending"


async def test_a_very_long_message_is_whole_in_the_inbox_and_cut_in_the_push(app, sandbox, daemons):
    await app.channel("general", ["ana", "bo"])
    await subscribe(app, sandbox, "bo")
    await daemons.start()
    text = "é👍" * 100_000

    await app.send("channel_message", message(text, data={"small": 1, "large": "x" * 9000}))

    [push] = await sandbox.web_push.wait_for(1)
    assert text.startswith(push.json["notification"]["body"].removesuffix("…"))
    assert push.json["notification"]["data"]["small"] == 1
    assert await app.value("select body from tocsin.inbox") == text


async def test_mark_read_takes_ids_a_channel_a_workspace_or_all(app, daemons):
    for channel, workspace in ("a", "acme"), ("b", "acme"), ("c", "other"), ("d", "other"):
        await app.channel(channel, ["ana", "bo", "cy"], workspace=workspace)
    await daemons.start()
    for channel in "abcd":
        await app.send("channel_message", message(message_id=channel, channel=channel))
    unread = "select channel from tocsin.inbox where user_id = 'bo' and read_at is null order by 1"
    in_c = await app.column("select id from tocsin.inbox where channel = 'c'")

    assert await app.call("mark_read", "bo", []) == 0
    assert await app.call("mark_read", "bo", in_c) == 1
    await app.call("mark_read", "bo", channel="a")
    assert await app.column(unread) == ["b", "d"]
    await app.call("mark_read", "bo", workspace="acme")
    assert await app.column(unread) == ["d"]
    await app.call("mark_read", "bo")
    assert await app.column("select user_id from tocsin.inbox where read_at is null") == ["cy"] * 4


async def test_a_mute_can_last_for_ever(app, daemons):
    times = {"bo": "infinity", "cy": "9999-12-31T23:59:59-05:00", "di": "-infinity"}
    await app.channel("general", ["ana", *times])
    for user_id, until in times.items():
        await app.call("set_member", "general", user_id, {"muted_until": until})
    await daemons.start()

    summary = await app.send("channel_message", message())

    assert await skipped(app, summary) == {"ana": "self", "bo": "muted", "cy": "muted"}


@pytest.mark.parametrize("time", ["to_timestamp(1798000000000)", "'infinity'", "'0044-03-15 BC'"])
async def test_a_time_that_no_driver_could_read_is_refused(app, time):
    with pytest.raises(asyncpg.InvalidParameterValueError, match="run_at must be between"):
        await app.execute(
            f"select tocsin.enqueue('channel_message', $1, run_at => {time})", message()
        )


async def test_a_key_passes_on_without_a_poll_when_its_events_came_due_out_of_order(app, daemons):
    await app.call("set_user", "ana", {})
    repeat = """select tocsin.enqueue('notify', '{"user": "ana", "title": "Hi"}', 'key')"""
    ids = [await app.value(repeat) for _ in range(20)]
    await app.execute("update tocsin.events set due_at = now() - make_interval(mins => id::int)")

    await daemons.start({"poll_interval": 600})

    assert (await app.finished(ids[0]))["in_app"]["duplicates"] == 1
