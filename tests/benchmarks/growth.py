"""How the daemon's costs grow with its load, and what it costs with none."""

import asyncio
import time
from functools import partial

from attrs import evolve

from actors.sweeper.settings import SweeperSettings
from commands.wiring.pools import DEDICATED
from storage.connection.pool import KEPT_OPEN
from tests.benchmarks.fanout import MEMBERS, time_fanout
from tests.benchmarks.population import Population
from tests.benchmarks.processes import cpu_seconds, resident_bytes, until
from tests.benchmarks.pushes import time_pushes
from tests.benchmarks.report import Figure, Result, milliseconds

BACKLOG = 1_000
HISTORY = 10_000
BACKENDS = """
select array_agg(pid) from pg_stat_activity
where datname = current_database() and backend_type = 'client backend' and pid <> pg_backend_pid()
"""


async def members(rig):
    """Fan-out to 100,000 members without devices, against 10,000."""
    people = Population(members=rig.scaled(MEMBERS / 10), service=None)
    return await _tenfold(rig, time_fanout, people, "members", "members")


async def backlog(rig):
    """Pushing 10,000 direct messages that are all due at once, against 1,000."""
    people = Population(friends=rig.scaled(BACKLOG))
    return await _tenfold(rig, time_pushes, people, "friends", "messages waiting")


async def history(rig):
    """Pushing 500 direct messages and a broadcast to 500, after 100,000 past messages against
    10,000. Each of those has its event, inbox row, delivery and attempt. The work is the same, so
    a ratio well above 1 deserves a look even though it meets the target.
    """
    return await _tenfold(rig, time_pushes, _with_history(rig), "history", "past messages")


def _with_history(rig):
    return Population(members=rig.scaled(500), friends=rig.scaled(500), history=rig.scaled(HISTORY))


async def _tenfold(rig, measure, people, field, noun):
    size = getattr(people, field)
    large, small = await rig.in_turns(
        partial(measure, rig, evolve(people, **{field: 10 * size})), partial(measure, rig, people)
    )
    figures = milliseconds(f"{10 * size:,} {noun}", large), milliseconds(f"{size:,} {noun}", small)
    return [Result(f"Ten times the {noun}", *figures, at_most=12)]


async def idle(rig):
    """Processor time and memory with nothing to do, after some work. Each run spans one sweep."""
    people = _with_history(rig)
    window = max(1, SweeperSettings().interval * min(1, rig.scale))
    async with rig.trial(people) as trial:
        await trial.send("general", *people.friend_ids)
        await trial.pushed(people.member_ids + people.friend_ids)

        async def is_idle():
            return len(await trial.connection.fetchval(BACKENDS)) <= DEDICATED + KEPT_OPEN

        await until("the daemon to close the connections that it has no use for", is_idle)
        [runs] = await rig.in_turns(partial(_percent_used, trial, window))
        resident = resident_bytes(trial.daemon.process.pid) / 1e6
    daemon, database = zip(*runs, strict=True)
    unit = "% of a core"
    return [
        Result("The daemon", Figure(f"over {window:g} s", daemon, unit), at_most=1),
        Result("Its connections to PostgreSQL", Figure(f"over {window:g} s", database, unit)),
        Result("Memory", Figure("the daemon and any workers", [resident], "MB"), at_most=130),
    ]


async def _percent_used(trial, window):
    groups = [trial.daemon.process.pid], await trial.connection.fetchval(BACKENDS)
    started = time.monotonic()
    before = {pid: cpu_seconds(pid) for group in groups for pid in group}
    await asyncio.sleep(window)
    took = time.monotonic() - started
    return [100 * sum(cpu_seconds(pid) - before[pid] for pid in group) / took for group in groups]
