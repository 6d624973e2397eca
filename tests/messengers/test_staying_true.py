"""A message that was sent to Slack or Telegram is changed, counted up and deleted."""

from commands.sandbox import Answer, Error, Hang
from tests.messengers.support import APP_URL, SETTLED, connect_both, endings, showing

CATALOG = """
[kinds.commented]
dedup_key = "comment:{{ n }}"

[[kinds.commented.in_app]]
users = "users"
batch = { key = "issue", window = 3600 }
title = "Comments: {{ batch.count }}."
"""
BOTH = ["sam", "tia"]


async def test_an_edit_changes_it_and_a_retraction_deletes_it(app, daemons, sandbox):
    chats = await connect_both(app, sandbox)
    await app.channel("general", ["ada", *BOTH])
    daemon = await daemons.start({"app_url": APP_URL, "fanout": {"markup": "markdown"}})
    message = {"channel": "general", "message_id": 1, "sender": "ada", "url": "/m/1"}

    sandbox.telegram.inject(hang := Hang(accept_first=True), times=1)
    first = await app.send("channel_message", message | {"text": "**Lunch** at 12?"})
    await hang.wait_for(timeout=30)
    await showing(sandbox, chats, f"Ada in #general\nLunch at 12?\n{APP_URL}/m/1")
    await app.send("message_edited", {"message_id": 1, "text": "Lunch at 1?"})
    hang.release()  # Telegram's was edited before its id was known.
    await showing(sandbox, chats, "Lunch at 1?")
    await app.until(SETTLED)
    explained = (await daemon.command("explain", first["id"])).stdout
    assert f"Slack to {chats[0].address}, to change or delete its message: sent" in explained

    await app.call("remove_member", "general", "tia")
    await app.send("message_edited", {"message_id": 1, "text": "Lunch at 2?"})
    await showing(sandbox, chats[:1], "Lunch at 2?")
    await app.call("retract", "message:1")
    await showing(sandbox, chats)
    assert [each.action for each in sandbox.telegram.accepted] == ["sent", "changed", "deleted"]
    assert await endings(app) == [("slack", "sent", None), ("telegram", "sent", None)]

    await app.send("notify", {"users": BOTH, "title": "Old news"}, dedup_key="old")
    await showing(sandbox, chats, "Old news")
    for chat in chats:
        chat.is_frozen = True
    await app.call("retract", "old")
    await app.until(
        "select count(*) from tocsin.delivery_status where status = 'cancelled'", equals=2
    )
    assert await endings(app, "status <> 'sent'") == [
        ("slack", "cancelled", "unchangeable"),
        ("telegram", "cancelled", "unchangeable"),
    ]
    assert (await daemon.status())["verdict"]["troubles"] == []


async def test_thirty_comments_are_one_message_that_counts_up_and_down(app, daemons, sandbox):
    chats = await connect_both(app, sandbox)
    await daemons.start(catalog=CATALOG)

    async def comment(*numbers):
        for number in numbers:
            await app.call("enqueue", "commented", {"users": BOTH, "n": number})

    await comment(1)
    await showing(sandbox, chats, "Comments: 1.")
    await comment(*range(2, 31))
    await showing(sandbox, chats, "Comments: 30.")
    await app.call("retract", "comment:1")
    await showing(sandbox, chats, "Comments: 29.")
    await app.until(SETTLED)
    assert sandbox.slack_api.refused == []  # It kept to one a second.

    # The window ends for Slack's message, and Telegram refuses to change its own.
    await app.execute(
        "update tocsin.deliveries set finished_at = finished_at - interval '2 hours'"
        " where medium = 'slack'"
    )
    chats[1].is_frozen = True
    await comment(31)
    await showing(sandbox, chats, "Comments: 29.", "Comments: 30.")
    chats[1].is_frozen = False
    async with app.transaction() as together:
        for number in range(2, 32):
            await together.call("retract", f"comment:{number}")
    await showing(sandbox, chats)

    assert [each for each in await endings(app) if each[1] == "failed"] == []


async def test_a_retraction_reaches_a_message_that_was_just_composed(app, daemons, sandbox):
    chat = sandbox.slack_api.team.member()
    await app.call("set_contact", "sam", "slack", chat.address)
    await daemons.start(catalog=CATALOG)
    await app.call("enqueue", "commented", {"users": ["sam"], "n": 1})
    await showing(sandbox, [chat], "Comments: 1.")
    await app.until(SETTLED)
    await app.execute("update tocsin.deliveries set finished_at = now() - interval '2 hours'")
    sandbox.slack_api.inject(hang := Hang(), times=1)
    await app.call("enqueue", "commented", {"users": ["sam"], "n": 2})
    await hang.wait_for(1)

    # As it is between reading the counted row and noting which row that was.
    noted = "update tocsin.deliveries set counted_in = $1 where status = 'sending'"
    row = await app.value("select counted_in from tocsin.deliveries where status = 'sending'")
    await app.execute(noted, None)
    await app.call("retract", "comment:1")
    await app.until("select count(*) from tocsin.batch_members where event_id = 1", equals=0)
    await app.execute(noted, row)
    hang.release()

    await endings(app)
    assert ["Comments: 1." in text for text in chat.texts] == [True, True]


async def test_what_quiet_hours_held_is_one_summary_that_stays_true(app, daemons, sandbox):
    chats = await connect_both(app, sandbox)
    await daemons.start()
    for user in BOTH:
        await app.call("set_preferences", user, {"paused_until": "2999-01-01T00:00:00Z"})
    for title in "Apples", "Pears":
        await app.send("notify", {"users": BOTH, "title": title}, dedup_key=title)
    await app.send("notify", {"users": BOTH, "title": "Quiet", "push": False})
    assert await app.value("select count(*) from tocsin.delivery_status") == 0

    for user in BOTH:
        await app.call("set_preferences", user, {"paused_until": None})
    await showing(sandbox, chats, "2 notifications during your quiet hours\nPears\nApples")
    await app.call("retract", "Apples")
    for stand_in in sandbox.slack_api, sandbox.telegram:
        await stand_in.wait_for(lambda each: each.action == "changed", timeout=30)

    assert [chat.texts for chat in chats] == [["Pears"], ["Pears"]]


async def test_a_long_wait_keeps_the_order_and_a_change_does_not_wait_for_ever(
    app, daemons, sandbox
):
    slack, telegram = await connect_both(app, sandbox)
    await daemons.start()
    await app.send("notify", {"user": "sam", "title": "Oops"}, dedup_key="oops")
    await showing(sandbox, [slack], "Oops")

    sandbox.slack_api.inject(Error("token_revoked"))
    await app.call("retract", "oops")
    revision = "from tocsin.delivery_status where revises is not null"
    await app.until(f"select bool_or(error ~ 'token_revoked') {revision}")
    await app.execute(
        "update tocsin.deliveries set stale_at = stale_at - interval '7 days', due_at = now()"
        " where revises is not null"
    )

    refusal = {"ok": False, "error_code": 429, "parameters": {"retry_after": 600}}
    sandbox.telegram.inject(Answer(429, refusal), times=1)
    await app.send("notify", {"user": "tia", "title": "First"})
    await app.until("select bool_or(error = 'rate_limited') from tocsin.deliveries")
    await app.send("notify", {"user": "tia", "title": "Second"})
    await app.until(
        "select bool_or(error = 'paced') from tocsin.deliveries where medium = 'telegram'"
    )
    assert telegram.texts == []
    await app.until(f"select bool_or(error = 'expired') {revision}")
