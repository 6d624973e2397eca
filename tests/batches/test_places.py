"""Where counted rows and digests meet the archive and snoozes, and where texts meet the grid."""

from datetime import UTC, datetime, timedelta

from tests.sms.support import number
from tests.support.batches import person, pushes, reasons, ripen, rows, settled

CATALOG = """
[categories.likes]
default = { sms = false }
[categories.bills]
locked = true

[kinds.liked]
category = "likes"
dedup_key = "like:{{ n }}"
[[kinds.liked.in_app]]
user = "to"
batch = {}
title = "Likes{% for each in batch.events %} {{ each.n }}{% endfor %}"
[[kinds.liked.sms]]
user = "to"
batch = {}
unless_read = true
text = "Likes{% for each in batch.events %} {{ each.n }}{% endfor %}"

[kinds.billed]
category = "bills"
[[kinds.billed.sms]]
user = "to"
text = "Billed"
"""
LATER = datetime.now(UTC) + timedelta(days=1)


async def like(app, *numbers, to="ana", **more):
    for n in numbers:
        await app.send("liked", {"to": to, "n": n, **more})
        await settled(app)  # Or the first push might tell of the second like too.
    return await app.column("select max(id) from tocsin.inbox where user_id = $1", to)


async def end_snoozes(app):
    snoozed = "snoozed_until is not null"
    await app.execute(f"update tocsin.notifications set snoozed_until = now() where {snoozed}")
    await app.until(f"select not exists (select from tocsin.inbox where {snoozed})")


async def test_a_row_off_the_list_is_not_joined_and_one_that_is_back_is(app, daemons):
    await person(app, "ana")
    await daemons.start(catalog=CATALOG)
    await app.call("archive", "ana", await like(app, 1, 2))
    await app.call("snooze", "ana", await like(app, 3), LATER)
    await end_snoozes(app)
    await app.call("snooze", "ana", await like(app, 4), LATER)
    await like(app, 5)
    assert await rows(app, "ana") == [
        ("Likes 5", 1, True),
        ("Likes 3 4", 2, False),
        ("Likes 1 2", 2, False),
    ]

    for n in 2, 4:
        await app.call("retract", f"like:{n}")
    await app.until("select count(*) from tocsin.inbox where count = 1", equals=3)
    assert await app.tuples(
        """select title, archived_at is not null, snoozed_until is not null
        from tocsin.inbox order by id"""
    ) == [("Likes 1", True, False), ("Likes 3", False, True), ("Likes 5", False, False)]

    await end_snoozes(app)
    await like(app, 6)
    assert await rows(app, "ana") == [
        ("Likes 5 6", 2, True),
        ("Likes 3", 1, True),
        ("Likes 1", 1, False),
    ]


async def test_what_follows_a_counted_row_follows_it_into_a_snooze_and_back(app, sandbox, daemons):
    for index, user in enumerate(("away", "back")):
        await person(app, user, sandbox, media={"likes": {"email": "daily", "sms": True}})
        await app.call("set_user", user, {"phone": number(index)})
    await daemons.start(catalog=CATALOG)
    await app.call("snooze", "back", await like(app, 1, 2, to="back"), LATER)
    await end_snoozes(app)
    await app.call("snooze", "away", await like(app, 3, 4, to="away"), LATER)

    await ripen(app)

    [digest], [text] = sandbox.resend.accepted, sandbox.twilio.accepted
    assert (digest.address, digest.subject) == ("back@example.org", "Your daily digest: 1 unread")
    assert "Likes 1 2" in digest.text
    assert text.body == "Likes 1 2"
    assert [each["title"] for each in pushes(sandbox)] == ["Likes 1", "Likes 3", "Likes 1 2"]
    row = await app.value("select id from tocsin.inbox where user_id = 'back'")
    assert pushes(sandbox)[-1]["data"]["id"] == row
    assert await reasons(app, "away") == ["already_read"] * 2


async def test_a_text_obeys_each_layer_of_the_grid_and_again_when_it_is_due(app, sandbox, daemons):
    wants = {
        "default": {},
        "chose": {"media": {"likes": {"sms": True}, "bills": {"sms": False}}},
        "tenant": {},
        "regretted": {"media": {"likes": {"sms": True}}},
        "never": {"sms": False, "media": {"likes": {"sms": True}}},
    }
    await app.call("set_workspace", "acme", {"defaults": {"media": {"likes": {"sms": True}}}})
    await daemons.start(catalog=CATALOG)
    for index, (user, chosen) in enumerate(wants.items()):
        await person(app, user, **chosen)
        await app.call("set_user", user, {"phone": number(index)})
        await like(app, index, to=user, workspace="acme" if user == "tenant" else None)
    await app.call("set_preferences", "regretted", {"media": {"likes": {"sms": None}}})
    for user in "chose", "never":
        await app.send("billed", {"to": user})

    await ripen(app)

    assert sorted((each.address, each.body) for each in sandbox.twilio.accepted) == [
        (number(1), "Billed"),
        (number(1), "Likes 1"),
        (number(2), "Likes 2"),
    ]
    stopped = {user: await reasons(app, user) for user in ("default", "regretted", "never")}
    assert stopped == {"default": ["sms_off"], "regretted": ["sms_off"], "never": ["sms_off"] * 2}
