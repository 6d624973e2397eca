"""Whether waking the daemon makes the application's commits take turns."""

from functools import partial

from tests.benchmarks.enqueue import PLAIN_OUTBOX, STATEMENTS, pgbench
from tests.benchmarks.population import SMALL_CHANNEL, Population
from tests.benchmarks.report import Figure, Result, expect

CLIENTS = 8, 32
SECONDS = 5
# With wake-ups off, the clients have the cores to themselves until the daemon next polls.
WARM_UP = 1
# Each friend has one inbox row, for one client to change.
PEOPLE = Population(
    members=SMALL_CHANNEL, friends=max(CLIENTS), history=max(CLIENTS), members_have_devices=False
)
FRIEND = "'friend-' || lpad(:client_id::text, 7, '0')"
EVENTS = "count(*) from tocsin.events"
# Not a count of rows, since a user's changes give way to one when there are over a thousand.
CHANGES = "coalesce(max(id), 0) from tocsin.inbox_changes"
# With the tally that each run of the script adds to, and how much.
ENQUEUE = STATEMENTS["tocsin.events"], EVENTS, 1
INSERT = STATEMENTS["plain_outbox"], "count(*) from plain_outbox", 1
OTHERS = {
    "enqueue of an event that needs a label": (
        """select tocsin.enqueue(
            'notify', '{"user": "member-0000000", "title": "Hello"}', run_at => now()
        )""",
        EVENTS,
        1,
    ),
    "retract": ("select tocsin.retract(:id::text)", None, 0),  # The purger removes its rows.
    "mark_read and mark_unread": (
        f"""select tocsin.mark_read({FRIEND});
        select tocsin.mark_unread(
            {FRIEND}, array(select id from tocsin.notifications where user_id = {FRIEND})
        )""",
        CHANGES,
        2,
    ),
}


async def commits(rig):
    """Committed `enqueue` calls from 8 and 32 pgbench clients, for 5 seconds, against the same with
    wake-ups off and a plain insert. A daemon fans the messages out on the same cores meanwhile,
    each to 10 members. It has nothing to do during the plain insert.
    """
    results = []
    for clients in CLIENTS:
        cases = (ENQUEUE, "on"), (ENQUEUE, "off"), (INSERT, "off")
        samples = await rig.in_turns(*(partial(_rate, rig, clients, *each) for each in cases))
        on, off, plain = _figures(samples, "enqueue", "with wake-ups off", "a plain insert")
        results += [
            Result(f"{clients} clients, against wake-ups off", on, off, at_least=0.85),
            Result(f"{clients} clients: the cost in plain inserts", plain, on),
        ]
    return results


async def wakers(rig):
    """As `commits`, for a call of each other topic of wake-ups."""
    results = []
    for name, work in OTHERS.items():
        for clients in CLIENTS:
            cases = (partial(_rate, rig, clients, work, wakeup) for wakeup in ("on", "off"))
            on, off = _figures(await rig.in_turns(*cases), name, "with wake-ups off")
            results.append(Result(f"{clients} clients", on, off, at_least=0.85))
    return results


def _figures(samples, *labels):
    return [Figure(label, found, "a second") for label, found in zip(labels, samples, strict=True)]


async def _rate(rig, clients, work, wakeup):
    script, tally, added_each = work
    async with rig.trial(PEOPLE) as trial:
        await trial.connection.execute(PLAIN_OUTBOX)
        run = partial(pgbench, rig, trial, script, clients, wakeup, "--define=channel=small")
        await run(f"--time={WARM_UP}")
        total = partial(trial.connection.fetchval, f"select {tally}")
        before = await total() if tally else 0
        count, per_second = await run(f"--time={rig.scaled(SECONDS)}")
        if tally:
            expect(f"the rise in {tally}", await total() - before, count * added_each)
    return per_second
