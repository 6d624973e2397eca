"""What batches, delays and digests cost, beside events that use none of them."""

import asyncio
import json
import tempfile
import time
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from statistics import median

from tests.benchmarks.population import Population
from tests.benchmarks.processes import until
from tests.benchmarks.pushes import IDLE_PROBES, PROBE_EVERY
from tests.benchmarks.report import Result, expect, milliseconds

PEOPLE = 100_000
LONG_BATCH = 10_000
SAMPLES = 30
CATALOG = """
[categories.digested]
default = { email = "daily" }

[[kinds.ordinary.in_app]]
group = "everyone"
title = "{{ text }}"

[[kinds.counted.in_app]]
group = "everyone"
batch = {}
title = "{{ batch.count }}: {{ text }}"

[[kinds.mailed.email]]
group = "everyone"
subject = "{{ text }}"
text = "{{ text }}"

[[kinds.delayed.email]]
group = "everyone"
delay = 3600
subject = "{{ text }}"
text = "{{ text }}"

[[kinds.gathered.email]]
group = "everyone"
batch = { window = 3600 }
subject = "{{ batch.count }}"
text = "{{ text }}"

[[kinds.comment.in_app]]
user = "to"
batch = {}
title = "{{ batch.count }}: {{ text }}"

[[kinds.comment.email]]
user = "to"
batch = { window = 3600 }
subject = "{{ batch.count }}"
text = "{% for each in batch.events %}{{ each.text }}{% endfor %}"
"""
ADDRESSES = "update tocsin.user_records set email = id || '@example.org'"


@asynccontextmanager
async def _trial(rig, people, mail_rate=0.001):
    """nginx stands in for Resend too. At the usual `mail_rate`, mail stays queued."""
    base_url = f"{rig.push_service.origin}/resend"
    resend = {"api_key": "re_bench", "base_url": base_url, "rate": mail_rate}
    with tempfile.TemporaryDirectory() as directory:
        catalog = Path(directory, "catalog.toml")
        catalog.write_text(CATALOG)  # noqa: ASYNC240
        email = {"from": "bench@example.org", "resend": resend}
        async with rig.trial(people, catalog=catalog, email=email) as trial:
            await trial.connection.execute(ADDRESSES)
            await trial.connection.execute("vacuum analyze tocsin.user_records")
            yield trial


async def _time(trial, kind, **payload):
    """From the commit until the event is done."""
    connection, fields = trial.connection, json.dumps({"text": "The release is out."} | payload)
    event_id = await connection.fetchval("select tocsin.enqueue($1, $2)", kind, fields)
    started, status = time.time(), "select status from tocsin.event_status where id = $1"

    async def has_ended():
        return await connection.fetchval(status, event_id) not in ("pending", "processing")

    await until(f"the {kind} event", has_ended, every=0.001 if "to" in payload else 0.02)
    took = time.time() - started
    expect(f"the {kind} event", await connection.fetchval(status, event_id), "done")
    return took


async def batches(rig):
    """One event to 100,000 people without devices, until it is done: one that opens their batches,
    a second that joins them, and a delayed one, each beside an ordinary event by the same medium.
    Then the time of one event for one person, early and late in a long batch.
    """
    people = Population(members=rig.scaled(PEOPLE), service=None)

    async def run(*kinds):
        async with _trial(rig, people) as trial:
            return [await _time(trial, kind) for kind in kinds]

    runs = await rig.in_turns(
        partial(run, "ordinary"),
        partial(run, "counted", "counted"),
        partial(run, "mailed"),
        partial(run, "gathered", "gathered"),
        partial(run, "delayed"),
    )
    [plain], [opens, joins], [mailed], [gathers, gathers_more], [delayed] = (
        zip(*each, strict=True) for each in runs
    )
    [lives] = await rig.in_turns(partial(_long_batch, rig))
    early, late = zip(*lives, strict=True)
    rows, mail = milliseconds("ordinary rows", plain), milliseconds("ordinary email", mailed)
    return [
        Result("Opening counted rows", milliseconds("the first event", opens), rows, at_most=3),
        Result("Replacing counted rows", milliseconds("the second", joins), rows, at_most=3),
        Result("Opening email batches", milliseconds("the first event", gathers), mail, at_most=3),
        Result("Joining email batches", milliseconds("the second", gathers_more), mail, at_most=3),
        Result("Delaying email", milliseconds("a delayed event", delayed), mail, at_most=3),
        Result(
            "Late in a long batch",
            milliseconds(f"from the {rig.scaled(LONG_BATCH):,}th event", late),
            milliseconds("from the 10th", early),
            at_most=1.5,
        ),
    ]


async def _long_batch(rig):
    async def sample():
        return median([await _time(trial, "comment", to="ana") for _ in range(SAMPLES)])

    async def fill(count):
        await trial.connection.execute(
            """select tocsin.enqueue('comment', '{"to": "ana", "text": "The release is out."}')
            from generate_series(1, $1)""",
            count - 1,
        )
        await _time(trial, "comment", to="ana")

    async with _trial(rig, Population(service=None)) as trial:
        await fill(9)
        early = await sample()
        await fill(rest := max(1, rig.scaled(LONG_BATCH) - 10 - SAMPLES))
        late = await sample()
        counts = await trial.connection.fetch("select count from tocsin.inbox")
        expect("the row's count", [row[0] for row in counts], [9 + rest + 2 * SAMPLES])
    return early, late


async def digests(rig):
    """100,000 daily digests come due together, and are mailed at Resend's default rate. A direct
    message every 50 ms is timed from its commit to its push: first on an idle daemon, then until
    every digest has been queued.
    """
    people = Population(members=rig.scaled(PEOPLE), friends=2000, members_have_devices=False)
    [runs] = await rig.in_turns(partial(_release_digests, rig, people))
    idle, busy, took = zip(*runs, strict=True)
    whole = milliseconds(f"releasing {people.members:,} digests", took)
    usual = milliseconds("while idle", map(median, idle))
    return [
        Result(
            "The slowest direct message", milliseconds("worst", map(max, busy)), whole, at_most=0.05
        ),
        Result("The median one", milliseconds("during the digests", map(median, busy)), usual),
    ]


async def _release_digests(rig, people):
    friends, committed = people.friend_ids, {}

    async def send_next():
        if len(committed) < len(friends):
            friend = friends[len(committed)]
            committed[friend] = await trial.send(friend)
        await asyncio.sleep(PROBE_EVERY)

    async with _trial(rig, people, mail_rate=10) as trial:
        ask = trial.connection.fetchval
        await ask(
            """insert into tocsin.group_members
            select 'members', id from tocsin.users where id like 'member-%'"""
        )
        await ask(
            """select tocsin.enqueue('notify',
            '{"group": "members", "category": "digested", "title": "The release is out."}')"""
        )
        await trial.fanned_out(people.members)
        for _ in range(IDLE_PROBES):
            await send_next()
        await ask(
            "update tocsin.batches set ready_at = ready_at - interval '1 day', due_at = now()"
        )
        started = time.time()
        while await ask("select max(due_at) is not null from tocsin.batches where priority = 3"):
            await send_next()
        took = time.time() - started
        await rig.push_service.wait_for(len(committed), trial.daemon.check_alive)
        accepted = rig.push_service.accepted(list(committed), "HTTP/2.0")
        queued = await ask("select count(*) from tocsin.delivery_status where medium = 'email'")
        expect("digests", queued, people.members)

    waits = {at: accepted[friend] - at for friend, at in committed.items()}
    idle = [wait for at, wait in waits.items() if at < started]
    return idle, [wait for at, wait in waits.items() if at >= started], took
