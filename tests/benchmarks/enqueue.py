"""What `enqueue` costs the application."""

import re
from functools import partial

from tests.benchmarks.fanout import MEMBERS
from tests.benchmarks.population import SMALL_CHANNEL, TEXT, URL, Population
from tests.benchmarks.processes import output_of
from tests.benchmarks.report import Figure, Result, expect
from tests.support.daemon import clean_environment

# Transactions for each client, by the number of clients.
TRANSACTIONS = {1: 2_000, 8: 500}
# Two costs count as the same within this ratio, which is about the noise between trials.
SAME = 1.2

PLAIN_OUTBOX = """
create table plain_outbox (
    id bigint generated always as identity primary key, kind text not null, payload jsonb not null,
    created_at timestamptz not null default now()
)
"""
ARGUMENTS = f"""'channel_message', jsonb_build_object(
    'channel', :channel::text, 'message_id', :id::text, 'sender', 'ana',
    'text', '{TEXT}', 'url', '{URL}'
)"""
STATEMENTS = {
    "plain_outbox": f"insert into plain_outbox (kind, payload) values ({ARGUMENTS})",
    "tocsin.events": f"select tocsin.enqueue({ARGUMENTS})",
}


async def enqueue(rig):
    """One committed `enqueue` from pgbench, against an insert of the same payload into a table with
    only a primary key. The daemon is drained: it hears wake-ups, but no fan-out takes the cores.
    """
    people = Population(members=rig.scaled(MEMBERS), service=None)
    results = []
    async with rig.trial(people) as trial:
        await trial.daemon.drain()
        await trial.connection.execute(PLAIN_OUTBOX)
        for clients in TRANSACTIONS:
            results += await _compare(rig, trial, clients, people.members)
        started = "select count(*) from tocsin.event_status where status <> 'pending'"
        expect("events that the drained daemon took", await trial.connection.fetchval(started), 0)
    return results


async def _compare(rig, trial, clients, members):
    sizes = {"small": SMALL_CHANNEL, "general": members}
    cases = [(channel, wakeup) for wakeup in ("on", "off") for channel in sizes]
    cost = partial(_microseconds_each, rig, trial, clients)
    inserts, *samples = await rig.in_turns(
        partial(cost, "plain_outbox", "general", "off"),
        *(partial(cost, "tocsin.events", *case) for case in cases),
    )
    plain = Figure("a plain insert", inserts, "µs")
    figures = {
        (channel, wakeup): Figure(f"enqueue for {sizes[channel]:,} members", found, "µs")
        for (channel, wakeup), found in zip(cases, samples, strict=True)
    }
    results = []
    for wakeup in ("on", "off"):
        title = f"{clients} at a time, wake-ups {wakeup}"
        small, large = figures["small", wakeup], figures["general", wakeup]
        results += [
            Result(f"{title}: small channel", small, plain, at_most=2, aim=1.5),
            Result(f"{title}: large channel", large, plain, at_most=2, aim=1.5),
            Result(f"{title}: large against small", large, small, at_most=SAME),
        ]
    return results


async def _microseconds_each(rig, trial, clients, table, channel, wakeup):
    """How long a client waits for one transaction, on average."""
    count = f"select count(*) from {table}"
    before, each = await trial.connection.fetchval(count), rig.scaled(TRANSACTIONS[clients])
    script, options = STATEMENTS[table], [f"--transactions={each}", f"--define=channel={channel}"]
    _, per_second = await pgbench(rig, trial, script, clients, wakeup, *options)
    expect(f"new rows in {table}", await trial.connection.fetchval(count) - before, clients * each)
    return 1e6 * clients / per_second


async def pgbench(rig, trial, script, clients, wakeup, *options):
    """How many times the script ran, in all and in a second. It has a random `:id` each time."""
    printed = await output_of(
        rig.cluster.programs / "pgbench",
        *["--no-vacuum", "--protocol=prepared", "--file=-", f"--client={clients}"],
        *[*options, trial.url],
        given=f"\\set id random(1, {10**18})\n{script};\n".encode(),
        env=clean_environment(PGOPTIONS=f"-c tocsin.wakeup={wakeup}"),
    )
    count = int(re.search(r"actually processed: (\d+)", printed)[1])
    return count, float(re.search(r"tps = ([\d.]+)", printed)[1])
