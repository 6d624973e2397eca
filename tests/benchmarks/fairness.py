"""What one workspace's load costs a critical event, and another workspace."""

import json
import time
from datetime import timedelta
from functools import partial
from tempfile import NamedTemporaryFile

from tests.benchmarks.population import Population
from tests.benchmarks.processes import until
from tests.benchmarks.report import Result, expect, milliseconds
from tests.support.floods import CATALOG, FLOOD, NEIGHBOURS, RESET

PEOPLE = Population(service=None)
# Each is run at this size and at ten times it.
FLOODS = [
    ("single-user events", 3_000, "invoice", None),
    ("events scheduled for next month", 10_000, "invoice", timedelta(days=30)),
    ("events whose group takes 0.25 s", 50, "report", None),
]
THREAD = 60_000
# The population's channel `small` makes way for the neighbour's.
# The plans that poll for an end are made while `events` is empty.
SETUP = """
set enable_seqscan = off;
delete from tocsin.channel_records where id = 'small';
select tocsin.set_user('bo', '{}'), tocsin.set_channel('small', '{"workspace": "small"}');
select tocsin.set_member('small', 'ana'), tocsin.set_member('small', 'bo')
"""
IS_BUSY = """select (select true from tocsin.events where status = 'processing' limit 1)
    or (select true from tocsin.events where status = 'pending' and needs_label limit 1)
    or (select true from tocsin.events where status = 'pending' and not needs_label
        and size_class = 'direct' and partition = tocsin.partition_of('big')
        and due_at <= now() limit 1)
    or (select true from tocsin.events where status = 'pending' and not needs_label
        and size_class = 'channel' limit 1)"""
REPLIES = """
insert into tocsin.events (
    kind, payload, weight, needs_label, size_class, due_at, status, finished_at,
    message_id, parent_id, channel, sender, workspace
)
select 'thread_reply', '{}', 1, false, 'direct', now(), 'done', now(), n, 'm', 'small', 'ana',
    'small'
from generate_series(1, $1) n
"""


async def floods(rig):
    """A critical event, and another workspace's, enqueued just after one workspace's flood. Each
    is timed until it is in an inbox, against the time that the daemon is busy with the flood.
    """
    results = []
    for noun, usual, kind, delay in FLOODS:
        for count in rig.scaled(usual), rig.scaled(10 * usual):
            [runs] = await rig.in_turns(partial(_time_flood, rig, count, kind, delay))
            idle, critical, neighbour, flood = zip(*runs, strict=True)
            whole = milliseconds(f"{count:,} {noun}", flood)
            target = 0.1 if count > rig.scaled(usual) else None
            waited = milliseconds("a critical event", critical)
            results += [
                Result("Critical, behind a flood", waited, whole, at_most=target),
                Result("The same, against no flood", waited, milliseconds("when idle", idle)),
                Result(
                    "Another workspace, behind a flood",
                    milliseconds("its ordinary event", neighbour),
                    whole,
                    at_most=target,
                ),
            ]
    return results


async def _time_flood(rig, count, kind, delay):
    with NamedTemporaryFile(buffering=0) as catalog:
        catalog.write(CATALOG.encode())
        async with rig.trial(PEOPLE, catalog=catalog.name) as trial:
            await trial.connection.execute(SETUP)
            await _time_event(trial, *RESET)  # Opens the daemon's connections.
            idle = await _time_event(trial, *RESET)
            await trial.connection.execute(FLOOD, count, kind, delay)
            started = time.monotonic()
            critical = await _time_event(trial, *RESET)
            neighbour = await _time_event(trial, *NEIGHBOURS[1])

            async def has_ended():
                return not await trial.connection.fetchval(IS_BUSY)

            await until("the flood to end", has_ended, 0.05)
            return idle, critical, neighbour, time.monotonic() - started


async def thread(rig):
    """A reply in a thread of 600,000, against one in a thread of 60,000."""
    sizes = rig.scaled(10 * THREAD), rig.scaled(THREAD)
    runs = await rig.in_turns(*(partial(_time_reply, rig, size) for size in sizes))
    figures = [milliseconds(f"{n:,} replies", took) for n, took in zip(sizes, runs, strict=True)]
    return [Result("Ten times the replies", *figures, at_most=2)]


async def _time_reply(rig, replies):
    async with rig.trial(PEOPLE) as trial:
        await trial.connection.execute(SETUP)
        await trial.connection.execute(REPLIES, replies)
        await _time_event(trial, *NEIGHBOURS[2])
        return await _time_event(trial, *NEIGHBOURS[3])


async def _time_event(trial, kind, payload):
    ask = trial.connection.fetchval
    started = time.monotonic()
    event_id = await ask("select tocsin.enqueue($1, $2)", kind, json.dumps(payload))

    async def has_finished():
        trial.daemon.check_alive()
        return await ask("select finished_at from tocsin.events where id = $1", event_id)

    await until(f"the {kind} to finish", has_finished, 0.002)
    took = time.monotonic() - started
    expect("error", await ask("select error from tocsin.events where id = $1", event_id), None)
    return took
