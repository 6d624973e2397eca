"""What a kind's `still` and its declared `fields` add to the cost of its events."""

import json
import time
from functools import partial

from tests.benchmarks.population import TEXT, Population
from tests.benchmarks.report import Figure, Result, rate

CATALOG = """
[[kinds.plain.in_app]]
user = "user"
title = "Booking {{ booking }}"

[kinds.asking]
still = "select from bookings where id = ($1->>'booking')::int and is_confirmed"
[[kinds.asking.in_app]]
user = "user"
title = "Booking {{ booking }}"

[kinds.declared.fields]
user = "id"
booking = "id"
start = "time"
items = [{ name = "text", price = "number", "note" = "text?" }]
[[kinds.declared.in_app]]
user = "user"
title = "Booking {{ booking }}"
"""
BOOKINGS = """create table bookings (id int primary key, is_confirmed boolean);
    insert into bookings select generate_series(1, 100000), true; analyze bookings"""
# The number of events, by the number of items in each one's payload.
EVENTS = {2: 2_000, 500: 100}


async def still(rig):
    """Events for one user each, from their commit to the last inbox row, with a `still` that looks
    up one of 100,000 rows by its key, and with none.
    """
    async with rig.trial(Population(), CATALOG) as trial:
        await trial.connection.execute(BOOKINGS)
        return [await _against_plain(rig, trial, "asking", "`still`", each) for each in EVENTS]


async def fields(rig):
    """Events for one user each, from their commit to the last inbox row, with declared fields and
    with none. Then one committed `enqueue` beside a drained daemon, with `tocsin.strict` too.
    """
    async with rig.trial(Population(), CATALOG) as trial:
        results = [await _against_plain(rig, trial, "declared", "fields", each) for each in EVENTS]
        await trial.daemon.drain()
        for items, events in EVENTS.items():
            cost = partial(_enqueue, trial.connection, _payload(items), rig.scaled(events / 4))
            plain, declared, strict = await rig.in_turns(
                partial(cost, "plain"), partial(cost, "declared"), partial(cost, "declared", "on")
            )
            title, baseline = f"enqueue of {items} items", Figure("with none", plain, "µs")
            results += [
                Result(title, Figure("with fields", declared, "µs"), baseline),
                Result(f"Strict {title}", Figure("with fields", strict, "µs"), baseline),
            ]
        return results


def _payload(items):
    lines = [{"name": TEXT[: 20 + number % 40], "price": number / 4} for number in range(items)]
    return {"user": "ana", "booking": 7, "start": "2030-01-31T08:00:00Z", "items": lines}


async def _against_plain(rig, trial, kind, feature, items):
    async def fan_out(kind, count):
        await trial.note_history()
        committed = await trial.enqueue(kind, _payload(items), count)
        return await trial.fanned_out(count) - committed

    count = rig.scaled(EVENTS[items])
    await fan_out(kind, 10)  # Opens the daemon's connections.
    ours, plain = await rig.in_turns(*(partial(fan_out, each, count) for each in (kind, "plain")))
    figures = rate(f"with {feature}", count, ours), rate("with none", count, plain)
    return Result(f"{count:,} events of {items} items", *figures)


async def _enqueue(connection, payload, count, kind, strict="off"):
    await connection.execute(f"set tocsin.strict = {strict}")
    text, started = json.dumps(payload), time.perf_counter()
    for _ in range(count):
        await connection.execute("select tocsin.enqueue($1, $2)", kind, text)
    return 1e6 * (time.perf_counter() - started) / count
