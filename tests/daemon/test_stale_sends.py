"""A push goes stale `push.ttl` after it was due, and a text a day after."""

import itertools
from datetime import UTC, datetime, timedelta

from commands.sandbox import faults
from tests.sms.support import number
from tests.support.batches import person, pushes, reasons, settled, subjects
from tests.support.traffic import quiet_now

CATALOG = "".join(
    f"""
[kinds.{kind}]
{keys}

[[kinds.{kind}.in_app]]
user = "to"
title = "{{{{ to }}}}"
{waits}

[[kinds.{kind}.sms]]
user = "to"
text = "{{{{ to }}}}"
{waits}

[[kinds.{kind}.email]]
user = "to"
subject = "{{{{ to }}}}"
text = "Hello"
"""
    for kind, keys, waits in [
        ("plain", "", ""),
        ("lasting", "expires_after = 604800", ""),
        ("delayed", "", "delay = 108000"),
        ("batched", "", "batch = { window = 3600 }"),
    ]
)
HOUR = timedelta(hours=1)
NUMBERS = itertools.count()


async def reachable(app, sandbox, user, **preferences):
    await person(app, user, sandbox, **preferences)
    await app.call("set_user", user, {"phone": number(next(NUMBERS))})


async def happened(app, hours_ago, kind, user):
    event_id = await app.call("enqueue", kind, {"to": user})
    await pass_time(app, hours_ago, event_id)


async def pass_time(app, hours, event_id=None):
    """Call it while no daemon runs."""
    earlier = "update tocsin.events set created_at = created_at - $1::interval"
    await app.execute(f"{earlier} where (id = $2) is not false", hours * HOUR, event_id)
    if event_id is None:
        await app.execute("update tocsin.batches set due_at = due_at - $1::interval", hours * HOUR)
        await app.execute(
            """update tocsin.deliveries
            set due_at = due_at - $1::interval, stale_at = stale_at - $1::interval""",
            hours * HOUR,
        )


def hours_left(sandbox):
    """Of each push, by its title."""
    arrived = sandbox.web_push.accepted
    return {each.json["notification"]["title"]: round(each.ttl / 3600) for each in arrived}


def texts(sandbox):
    return sorted(each.body for each in sandbox.twilio.accepted)


async def expired(app):
    query = """select user_id from tocsin.skips where reason = 'expired' union
        select user_id from tocsin.delivery_status where status = 'cancelled' and error = 'expired'
        order by 1"""
    return await app.column(query)


async def test_after_an_outage_only_what_is_still_fresh_is_pushed_or_texted(app, sandbox, daemons):
    now = datetime.now(UTC)
    cases = {
        "fresh": ("plain", 10, {}),
        "old": ("plain", 25, {}),
        "lasting": ("lasting", 48, {}),
        "delayed": ("delayed", 48, {}),
        "old_delayed": ("delayed", 55, {}),
        "old_batched": ("batched", 48, {}),
        "paused": ("plain", 48, {"paused_until": (now - 2 * HOUR).isoformat()}),
        "old_and_now_quiet": ("plain", 36, quiet_now("hold")),
    }
    for user, (kind, hours_ago, preferences) in cases.items():
        await reachable(app, sandbox, user, **preferences)
        await happened(app, hours_ago, kind, user)

    await daemons.start(catalog=CATALOG)
    await app.until("select not exists (select from tocsin.events where finished_at is null)")
    await app.until("select not exists (select from tocsin.batches where due_at is not null)")
    # One email waits for the end of quiet hours.
    await app.until("select count(*) from tocsin.deliveries where finished_at is null", equals=1)

    assert await app.value("select count(*) from tocsin.inbox") == len(cases)
    assert hours_left(sandbox) == {"fresh": 14, "lasting": 24, "delayed": 6, "paused": 22}
    assert texts(sandbox) == ["delayed", "fresh", "lasting", "paused"]
    assert sorted(subjects(sandbox)) == sorted(cases.keys() - {"old_and_now_quiet"})
    assert await expired(app) == sorted(user for user in cases if user.startswith("old"))


async def test_what_has_waited_counts_from_the_end_of_its_wait(app, sandbox, daemons):
    daemon = await daemons.start(catalog=CATALOG)
    for user, kind in ("delayed", "delayed"), ("old", "batched"):
        await reachable(app, sandbox, user)
        await app.send(kind, {"to": user})
    await settled(app)
    await app.send("batched", {"to": "old"})
    await settled(app)
    await daemon.stop()

    await pass_time(app, 40)
    await daemons.start(catalog=CATALOG)
    await settled(app)

    assert [push["title"] for push in pushes(sandbox)] == ["old", "delayed"]
    assert (hours_left(sandbox)["delayed"], texts(sandbox)) == (14, ["delayed"])
    assert await reasons(app, "old") == ["expired"] * 2


async def test_a_text_that_a_pause_overtakes_has_a_day_from_its_end(app, sandbox, daemons):
    await reachable(app, sandbox, "ana")
    sandbox.twilio.inject(faults.Answer(503))
    daemon = await daemons.start({"sms": {"max_attempts": 1000}}, catalog=CATALOG)
    await app.send("plain", {"to": "ana"})
    until = datetime.now(UTC) + 72 * HOUR
    await app.call("set_preferences", "ana", {"paused_until": until.isoformat()})
    state = "select status || ' ' || error from tocsin.delivery_status where medium = 'sms'"
    # The review of their new preferences may bring the text forward, to be put off once more.
    await app.until(
        """select error = 'paused' and due_at > now() + interval '1 day'
            and not exists (select from tocsin.hold_reviews)
        from tocsin.deliveries where medium = 'sms' and status = 'pending'"""
    )
    await daemon.stop()

    await pass_time(app, 95)
    assert await app.value(state) == "pending paused"
    await pass_time(app, 2)
    assert await app.value(state) == "cancelled expired"


async def test_a_text_over_the_hourly_limit_has_a_day_from_its_turn(app, sandbox, daemons):
    await reachable(app, sandbox, "ana")
    daemon = await daemons.start({"sms": {"hourly_limit": 1}}, catalog=CATALOG)
    await app.send("plain", {"to": "ana"})
    await app.delivered()
    await app.send("plain", {"to": "ana"})
    state = """select status || ' ' || error from tocsin.delivery_status
        where medium = 'sms' order by id desc limit 1"""
    await app.until(state, equals="pending hourly_limit")
    await daemon.stop()

    await pass_time(app, 24.5)
    assert await app.value(state) == "pending hourly_limit"
    await pass_time(app, 1)
    assert await app.value(state) == "cancelled expired"


async def test_retries_do_not_keep_a_push_fresh(app, sandbox, daemons):
    await reachable(app, sandbox, "ana")
    sandbox.web_push.inject(faults.Answer(503))
    daemon = await daemons.start({"push": {"ttl": 1, "max_attempts": 1000}}, catalog=CATALOG)

    await app.send("plain", {"to": "ana"})
    await app.delivered()

    assert (await expired(app), texts(sandbox)) == (["ana"], ["ana"])
    assert "expired" in (await daemon.command("explain", "--user", "ana")).stdout


async def test_quiet_hours_longer_than_the_ttl_lose_no_push(app, sandbox, daemons):
    await reachable(app, sandbox, "ana", **quiet_now("hold"))
    daemon = await daemons.start({"push": {"ttl": 600}}, catalog=CATALOG)
    await app.send("plain", {"to": "ana"})
    await daemon.stop()
    await pass_time(app, 1)

    await daemons.start({"push": {"ttl": 600}}, catalog=CATALOG)
    await app.call("set_preferences", "ana", {"quiet_hours": None})
    await settled(app)

    [push] = sandbox.web_push.accepted
    assert 570 < push.ttl <= 600
    assert texts(sandbox) == ["ana"]


async def test_a_text_goes_stale_and_is_erased_while_its_provider_is_paused(app, sandbox, daemons):
    secret = """kinds.code.sensitive = true
        kinds.code.sms = [{ user = "to", text = "{{ code }}" }]"""
    await reachable(app, sandbox, "ana")
    sandbox.twilio.inject(faults.Answer(401))
    await daemons.start({"sweeper": {"interval": 0.1}}, catalog=secret)
    await app.send("code", {"to": "ana", "code": "first"})
    await app.until("select count(error) from tocsin.deliveries", equals=1)
    for code in "xyzzy", "plugh":
        await app.send("code", {"to": "ana", "code": code})

    await app.execute("update tocsin.deliveries set stale_at = now() where event_id = 2")

    await app.until("select not holds_secret from tocsin.events where id = 2")
    dump = await app.dump()
    assert ("xyzzy" in dump, "plugh" in dump) == (False, True)
