"""From a commit to the push service."""

import asyncio
import sys
import time
from functools import partial
from statistics import median

from tests.benchmarks import peers
from tests.benchmarks.population import Population, message
from tests.benchmarks.report import BenchmarkError, Result, milliseconds, rate
from tests.benchmarks.rig import connected

BROADCAST = 10_000
DIRECT_MESSAGES = 5_000
PRODUCERS = 4
PROBE_EVERY = 0.05
IDLE_PROBES = 30
MOST_PROBES = 2_000


async def time_pushes(rig, population):
    """Seconds from one commit, of a message to `general` and to each friend, to the last push."""
    channels = (["general"] if population.members else []) + population.friend_ids
    async with rig.trial(population) as trial:
        committed = await trial.send(*channels)
        accepted = await trial.pushed(population.member_ids + population.friend_ids)
    return max(accepted.values()) - committed


async def broadcast(rig):
    """One message to 10,000 members with a web device each, from commit to the last push accepted.
    Each peer is one process with 100 in flight on a warmed-up HTTP/1.1 pool, and writes no inbox.
    The first is usually the best. The others send a quarter as many, to save time.
    """
    everyone = Population(members=rig.scaled(BROADCAST))
    users = everyone.member_ids
    few = users[: rig.scaled(BROADCAST / 4)]
    others = {
        "pywebpush, signing once": (partial(peers.pywebpush, sign_once=True), users),
        "pywebpush, signing each": (peers.pywebpush, few),
        "Procrastinate, 100 pushes a job": (partial(peers.procrastinate, per_job=100), few),
    }
    if peers.has_node():
        others["Node's web-push"] = peers.node, few
    else:
        print("  install node and npm to see web-push too", file=sys.stderr)
    ours, *theirs = await rig.in_turns(
        partial(time_pushes, rig, everyone),
        *(partial(peer, rig, to) for peer, to in others.values()),
    )
    tocsin = rate(f"Tocsin, {len(users):,} pushes", len(users), ours)
    rates = [
        rate(f"{name}, {len(to):,} pushes", len(to), took)
        for (name, (_, to)), took in zip(others.items(), theirs, strict=True)
    ]
    best, *rest = sorted(rates, key=lambda each: each.value, reverse=True)
    return [
        Result("Against the best peer", tocsin, best, at_least=1.75, aim=2),
        *(Result("Against another", tocsin, each) for each in rest),
    ]


async def direct(rig):
    """5,000 direct messages to as many people, from the first commit to the last push accepted.
    Procrastinate runs a job for each, 100 at a time in one worker. Its jobs carry the subscription,
    and are committed and analysed before its clock starts.
    """
    people = Population(friends=rig.scaled(DIRECT_MESSAGES))
    together, apart, theirs = await rig.in_turns(
        partial(time_pushes, rig, people),
        partial(_time_separate_commits, rig, people),
        partial(peers.procrastinate, rig, people.friend_ids, per_job=1),
    )
    baseline = rate("Procrastinate with pywebpush", people.friends, theirs)
    return [
        Result(
            title,
            rate(f"Tocsin, {people.friends:,} messages", people.friends, took),
            baseline,
            at_least=least,
            aim=8,
        )
        for title, took, least in [
            ("Enqueued in one transaction", together, 5),
            (f"Each in its own, from {PRODUCERS} clients, while the clock runs", apart, 3.4),
        ]
    ]


async def _time_separate_commits(rig, people):
    async def produce(url, friends):
        async with connected(url) as connection:
            started = time.time()
            for friend in friends:
                await connection.execute("select tocsin.enqueue($1, $2)", *message(friend))
        return started

    friends = people.friend_ids
    async with rig.trial(people) as trial:
        starts = await asyncio.gather(
            *(produce(trial.url, friends[n::PRODUCERS]) for n in range(PRODUCERS))
        )
        return max((await trial.pushed(friends)).values()) - min(starts)


async def slow_provider(rig):
    """The 10,000-push broadcast, to a service that takes 100 ms to answer and to an instant one."""
    size = rig.scaled(BROADCAST)
    slow, instant = await rig.in_turns(
        partial(time_pushes, rig, Population(members=size, service="slow")),
        partial(time_pushes, rig, Population(members=size)),
    )
    figures = rate("answers after 100 ms", size, slow), rate("answers at once", size, instant)
    return [Result(f"{size:,} pushes", *figures, at_least=0.7, aim=0.95)]


async def latency(rig):
    """A direct message every 50 ms, from its commit to its push: first to an idle daemon, then
    throughout the 10,000-push broadcast, to the same push service.
    """
    people = Population(members=rig.scaled(BROADCAST), friends=max(200, rig.scaled(MOST_PROBES)))
    [runs] = await rig.in_turns(partial(_probe, rig, people))
    idle, busy, took = zip(*runs, strict=True)
    whole = milliseconds(f"the broadcast, {people.members:,} pushes", took)
    worst = milliseconds(f"the worst of {min(map(len, busy))} or more", map(max, busy))
    during = milliseconds("during the broadcast", map(median, busy))
    alone = milliseconds(f"while idle, of {IDLE_PROBES}", map(median, idle))
    return [
        Result("The median", during, alone, at_most=3, aim=2),
        Result("The slowest during the broadcast", worst, whole, at_most=0.03, aim=0.01),
    ]


async def _probe(rig, people):
    friends, committed = people.friend_ids, {}

    async def send_next():
        if len(committed) == len(friends):
            raise BenchmarkError(f"the broadcast outlasted {len(friends)} direct messages")
        friend = friends[len(committed)]
        committed[friend] = await trial.send(friend)
        await asyncio.sleep(PROBE_EVERY)

    async with rig.trial(people) as trial:
        for _ in range(IDLE_PROBES):
            await send_next()
        await rig.push_service.wait_for(IDLE_PROBES, trial.daemon.check_alive)
        started = await trial.send("general")
        while rig.push_service.count(b"/member-") < people.members:
            await send_next()
        accepted = await trial.pushed([*people.member_ids, *committed])

    ended = max(accepted[member] for member in people.member_ids)
    idle = [accepted[friend] - at for friend, at in committed.items() if at < started]
    busy = [accepted[friend] - at for friend, at in committed.items() if started <= at < ended]
    return idle, busy, ended - started
