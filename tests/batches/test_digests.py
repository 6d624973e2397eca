"""Daily and weekly digests, through the real daemon."""

from datetime import UTC, datetime, timedelta

from actors.rules.policy.timing import WEEKDAYS
from tests.support.batches import WAITING, person, reasons, ripen, settled, subjects

CATALOG = """
[categories.likes]
label = { en = "Likes <3", fr = "J’aime" }
default = { email = "daily" }

[categories.news]
default = { email = "weekly" }
"""
DUE = "select due_at from tocsin.batches where is_open"


async def tell(app, title, category="likes", **extra):
    return await app.send("notify", {"user": "ana", "title": title, "category": category} | extra)


def in_two_hours():
    return (datetime.now(UTC) + timedelta(hours=2)).replace(second=0, microsecond=0)


async def test_each_workspace_has_one_digest_of_what_is_still_unread(app, sandbox, daemons):
    await person(app, "ana")
    await app.call("set_user", "ana", {"locale": "fr"})
    await daemons.start(catalog=CATALOG)
    await tell(app, "First <b>", email=True, body="Its body")
    read = await tell(app, "Seen")
    await tell(app, "Weekly", "news")
    await tell(app, "Elsewhere", workspace="acme")
    gone = await tell(app, "Nothing left", workspace="empty")
    await tell(app, "Not digested", "general")
    for each in read, gone:
        await app.call("mark_read", "ana", each["in_app"]["notification_ids"])

    await ripen(app)

    here, there = sorted(sandbox.resend.accepted, key=lambda each: "Elsewhere" in each.text)
    assert here.subject == "Votre résumé de la semaine\u00a0: 2 à lire"
    assert here.text.startswith("J’aime\n======\n\nFirst <b>\nIts body\n\nnews\n====\n\nWeekly\n")
    assert "First &lt;b&gt;" in here.html
    assert there.subject == "Votre résumé du jour\u00a0: 1 à lire"
    assert await reasons(app, "ana") == ["in_digest", "already_read", "already_read"]


async def test_it_says_how_many_it_left_out_of_each_category(app, sandbox, daemons):
    await person(app, "ana")
    await daemons.start(catalog=CATALOG)
    await tell(app, "The only news", "news")
    await app.execute(
        """select tocsin.enqueue('notify', jsonb_build_object(
            'user', 'ana', 'category', 'likes', 'title', 'Like ' || n || '.'
        )) from generate_series(1, 70) n"""
    )
    await app.delivered()

    await ripen(app)

    [email] = sandbox.resend.accepted
    assert email.subject == "Your weekly digest: 71 unread"
    for part in email.text, email.html:
        assert [word in part for word in ("Like 70.", "Like 22.", "Like 21.")] == [
            True,
            True,
            False,
        ]
        assert "…and 21 more" in part
        assert "The only news" in part
    assert "Likes &lt;3" in email.html


async def test_weekly_items_stay_behind_when_only_the_daily_ones_are_due(app, sandbox, daemons):
    soon = in_two_hours()
    await person(
        app, "ana", digest={"at": f"{soon:%H:%M}", "day": WEEKDAYS[(soon.weekday() + 2) % 7]}
    )
    await daemons.start(catalog=CATALOG)
    await tell(app, "Weekly", "news")
    assert await app.value(DUE) == soon + timedelta(2)
    await tell(app, "Daily")
    assert await app.value(DUE) == soon

    await ripen(app, by="1 day")

    assert subjects(sandbox) == ["Your daily digest: 1 unread"]
    assert await app.value(DUE) == soon + timedelta(2)


async def test_it_follows_a_new_hour_or_zone_and_never_leaves_twice_in_a_day(app, sandbox, daemons):
    now = datetime.now(UTC).replace(second=0, microsecond=0)
    east = 12 - now.hour  # It is about noon there, so no hour below crosses midnight.

    async def choose(hour, offset=east):
        await app.call("set_user", "ana", {"timezone": f"{offset:+03}:00"})
        await app.call("set_preferences", "ana", {"digest": {"at": f"{hour}:00"}})
        await settled(app)
        return (await app.value(DUE) - now.replace(minute=0)) / timedelta(hours=1)

    await person(app, "ana")
    await daemons.start(catalog=CATALOG)
    await tell(app, "One")
    assert [await choose(15), await choose(15, east - 1), await choose(9)] == [3, 4, 21]
    assert subjects(sandbox) == []

    await ripen(app, by="1 day")  # As if it had been due this morning, with the daemon down.
    await tell(app, "Two")

    assert await choose(18) == 30
    assert subjects(sandbox) == ["Your daily digest: 1 unread"]


async def test_after_downtime_it_leaves_once_from_any_number_of_daemons(app, sandbox, daemons):
    await person(app, "ana")
    daemon = await daemons.start(catalog=CATALOG)
    for title in "One", "Two":
        await tell(app, title)
    await daemon.kill()
    await app.execute(
        "update tocsin.batches set ready_at = ready_at - '5 days'::interval, due_at = now()"
    )

    for _ in range(2):
        await daemons.start(catalog=CATALOG)
    await settled(app)

    assert subjects(sandbox) == ["Your daily digest: 2 unread"]
    assert await app.value(WAITING) == 0
