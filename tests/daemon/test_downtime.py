"""An event is judged at its own time, so downtime changes nothing but when it arrives."""

import random
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import trio

from storage.erasure import sweeps
from tests.support.batches import person, reasons, rows, settled

CATALOG = """
[kinds.alert]
throttle = { limit = 2, per = 3600, key = "{{ cast }}" }

[[kinds.alert.in_app]]
users = "first"
title = "alert {{ n }}"

[[kinds.alert.in_app]]
users = "rest"
title = "alert {{ n }}"

[[kinds.like.in_app]]
users = "to"
batch = { key = "{{ cast }}" }
title = "like {{ n }}"

[kinds.offer]
expires_after = 60

[[kinds.offer.in_app]]
users = "to"
title = "offer {{ n }}"

[kinds.nudge]
throttle = { limit = 1, per = 3600 }

[[kinds.nudge.in_app]]
user = "to"
title = "nudge {{ n }}"
"""
HOUR = timedelta(hours=1)
START = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0) - 48 * HOUR
PEOPLE = ["ana", "dropper", "holder", "muted"]
MUTED_UNTIL = START + 5 * HOUR
SEEDS = range(4)


class Step(NamedTuple):
    n: int
    kind: str
    to: list[str]
    key: str | None
    enqueued_at: datetime
    at: datetime
    is_undone: bool  # It is retracted before anything else happens.


def script_of(seed):
    """Hours of events. Gaps of whole half hours meet the rules' edges exactly."""
    choose, now, steps = random.Random(seed), START, []
    for n in range(40):
        now += choose.choice([0, 0, 1, 30, 30]) * timedelta(minutes=1)
        kind = choose.choice(["alert", "alert", "alert", "like", "offer", "channel_message"])
        is_undone = choose.random() < 0.15
        key = f"own{n}" if is_undone else f"key{choose.randrange(2)}" if kind == "offer" else None
        later = choose.choice([0, 0, 45.5]) * timedelta(minutes=1)
        to = PEOPLE if kind == "channel_message" else choose.sample(PEOPLE, choose.randint(2, 4))
        steps.append(Step(n, kind, to, key, now, now + later, is_undone))
    # A counted row keeps the date of an event that leaves it, so the last like is one that stays.
    return [*steps, Step(len(steps), "like", PEOPLE, None, now + HOUR, now + HOUR, False)]


def in_time(script):
    return sorted(script, key=lambda step: (step.at, step.n))


def model(script):
    """Each person's rows: what they say, their count and their date."""
    inboxes, alerts, keys = defaultdict(dict), defaultdict(list), set()
    for step in in_time(script):
        for user in [] if step.is_undone else step.to:
            is_quiet = user == "dropper" and 2 <= step.at.hour < 4
            is_muted = user == "muted" and step.kind == "channel_message" and step.at < MUTED_UNTIL
            if is_quiet or is_muted or (step.key and (user, step.key) in keys):
                continue
            keys.add((user, step.key))
            if step.kind == "alert":
                if sum(step.at - at < HOUR for at in alerts[user]) >= 2:
                    continue
                alerts[user].append(step.at)
            inboxes[user].setdefault("likes" if step.kind == "like" else step.n, []).append(step)
    return {
        (user, f"{newest.kind} {newest.n}", len(steps), newest.at)
        for user, inbox in inboxes.items()
        for steps in inbox.values()
        for newest in [max(steps)]
    }


class Cast:
    """People of their own, to whom one script happens."""

    def __init__(self, app, name):
        self.app = app
        self.name = name

    def own(self, text):
        return text and f"{self.name}-{text}"

    async def gather(self):
        night = {"start": "02:00", "end": "04:00"}
        hours = {"dropper": night | {"mode": "suppress"}, "holder": night}
        await self.app.channel(self.name, [self.own(user) for user in [*PEOPLE, "writer"]])
        for user in PEOPLE:
            await person(self.app, self.own(user), quiet_hours=hours.get(user))
        mute = {"muted_until": MUTED_UNTIL.isoformat()}
        await self.app.call("set_member", self.name, self.own("muted"), mute)

    async def enqueue(self, step):
        """It waits until `release` moves it into the past."""
        to = [self.own(user) for user in step.to]
        payload = {"cast": self.name, "n": step.n, "to": to, "first": to[:1], "rest": to[1:]}
        if step.kind == "channel_message":
            payload = {"channel": self.name, "sender": self.own("writer")}
            payload |= {"message_id": self.own(f"m{step.n}"), "text": f"{step.kind} {step.n}"}
        tomorrow = datetime.now(UTC) + 24 * HOUR
        return await self.app.call("enqueue", step.kind, payload, self.own(step.key), tomorrow)

    async def release(self, step, event_id):
        await self.app.execute(
            "update tocsin.events set created_at = $2, run_at = $3, due_at = $4 where id = $1",
            *(
                event_id,
                step.enqueued_at,
                None if step.at == step.enqueued_at else step.at,
                step.at,
            ),
        )

    async def play(self, script, is_running):
        await self.gather()
        ids = [await self.enqueue(step) for step in script]
        for step in in_time(script):
            await self.release(step, ids[step.n])
            if is_running:
                await self.app.finished(ids[step.n])
            if step.is_undone:
                await self.app.call("retract", self.own(step.key))

    async def inboxes(self):
        query = """select split_part(user_id, '-', 2), coalesce(nullif(body, ''), title), count,
            created_at from tocsin.inbox where starts_with(user_id, $1 || '-')"""
        return sorted(await self.app.tuples(query, self.name))


async def test_a_script_gives_the_same_inboxes_with_the_daemon_up_or_started_at_the_end(
    app, daemons
):
    for seed in SEEDS:
        await Cast(app, f"down{seed}").play(script_of(seed), is_running=False)
    await daemons.start({"poll_interval": 0.02}, catalog=CATALOG)
    await settled(app)
    async with trio.open_nursery() as nursery:
        for seed in SEEDS:
            nursery.start_soon(Cast(app, f"up{seed}").play, script_of(seed), True)
    await settled(app)
    await app.until("select not exists (select from tocsin.tombstones)")
    await app.until("select not exists (select from tocsin.events where needs_purge)")

    for seed in SEEDS:
        expected = sorted(model(script_of(seed)))
        assert await Cast(app, f"up{seed}").inboxes() == expected, seed
        assert await Cast(app, f"down{seed}").inboxes() == expected, seed
    met = set(await app.column("select reason from tocsin.skips"))
    assert met >= {"throttled", "quiet_hours", "muted", "duplicate"}


async def enqueue_at(app, moment, kind, payload):
    async with app.transaction() as other:
        event_id = await other.call("enqueue", kind, payload)
        await other.execute(
            "update tocsin.events set created_at = $2 where id = $1", event_id, moment
        )
    return event_id


async def test_a_count_that_ended_during_downtime_still_judges_what_came_before(
    app, database, daemons
):
    await person(app, "ana")
    daemon = await daemons.start(catalog=CATALOG)
    await app.send("nudge", {"to": "ana", "n": 1})
    await daemon.stop()
    second = await app.call("enqueue", "nudge", {"to": "ana", "n": 2})
    await app.execute("update tocsin.throttles set expires_at = now()")

    # The sweeper may get there before fan-out does.
    await sweeps.prune(database, "throttles", 0, 100)
    await daemons.start(catalog=CATALOG)
    await app.finished(second)

    assert await reasons(app, "ana") == ["throttled"]
    await app.execute("update tocsin.throttles set expires_at = now()")
    await app.until("select count(*) from tocsin.throttles", equals=0)


async def test_a_retracted_event_gives_up_its_place_in_a_throttle(app, daemons):
    await person(app, "ana")
    daemon = await daemons.start(catalog=CATALOG)
    await app.send("nudge", {"to": "ana", "n": 1}, dedup_key="assigned")
    await app.send("nudge", {"to": "ana", "n": 2})
    await app.call("retract", "assigned")

    dry_run = await daemon.command("send", "nudge", '{"to": "ana", "n": 3}', "--dry-run")
    await app.send("nudge", {"to": "ana", "n": 3}, dedup_key="assigned")
    await app.send("nudge", {"to": "ana", "n": 4})

    assert "nudge 3" in dry_run.stdout
    assert await rows(app, "ana") == [("nudge 3", 1, True)]
    assert await reasons(app, "ana") == ["throttled", "throttled"]


async def test_a_throttle_holds_for_events_that_are_judged_out_of_order(app, daemons):
    await person(app, "ana")
    await daemons.start(catalog=CATALOG)

    for n in 600, 0, 30, 570, 540, 60, 630:
        at = START + timedelta(minutes=n)
        await app.finished(await enqueue_at(app, at, "nudge", {"to": "ana", "n": n}))

    assert [title for title, *_ in await rows(app, "ana")] == [
        f"nudge {n}" for n in (60, 540, 0, 600)
    ]
