"""Chat events, through the real daemon."""

INBOX = "select user_id, type from tocsin.inbox where event_id = $1 order by 1"
SKIPS = "select user_id, reason from tocsin.skips where event_id = $1 and reason <> 'no_device' order by 1"


def message(text="hello", message_id="m1", sender="ana", channel="general", **extra):
    return {"channel": channel, "message_id": message_id, "sender": sender, "text": text} | extra


async def test_a_message_becomes_inbox_rows_and_a_push(app, sandbox, daemons):
    await app.channel("general", ["ana", "bo", "cy"], workspace="acme")
    subscription = sandbox.web_push.subscribe()
    await app.call("register_device", "bo", subscription.to_json())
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
