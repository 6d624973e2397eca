"""Calls to one healthy webhook."""

import json
import sys
from functools import partial

from commands.sandbox.messaging.webhooks import new_secret
from tests.benchmarks.peers import IN_FLIGHT
from tests.benchmarks.population import TEXT, Population
from tests.benchmarks.processes import output_of
from tests.benchmarks.report import Result, rate
from tests.support.daemon import ROOT, clean_environment

CALLS, LARGE_CALLS = 5_000, 500
# Just under the size at which a call takes a second slot. The emoji makes Python's text widest.
LARGE_TEXT = "🎉" + "x" * 125_000


async def webhooks(rig):
    """Events for one webhook that answers after 50 ms, from their commit to its last answer.
    The peer is aiohttp with 100 in flight on a warmed-up pool. It signs each call, and stores none.
    """
    results = []
    for title, count, text, targets in [
        ("Small calls", rig.scaled(CALLS), TEXT, {"at_least": 0.5, "aim": 0.8}),
        ("Calls of 125 KB", rig.scaled(LARGE_CALLS), LARGE_TEXT, {}),
    ]:
        payload = {"user": "ana", "title": "Hello", "data": {"text": text}}
        ours, theirs = await rig.in_turns(
            partial(_tocsin, rig, payload, count), partial(_aiohttp, rig, payload, count)
        )
        figures = rate(f"Tocsin, {count:,} calls", count, ours), rate("aiohttp", count, theirs)
        results.append(Result(title, *figures, **targets))
    return results


async def _tocsin(rig, payload, count):
    receiver = rig.push_service
    fields = {"url": f"{receiver.origin}/webhook/", "secret": new_secret()}
    async with rig.trial(Population()) as trial:
        await trial.connection.execute("select tocsin.set_webhook('w', $1)", json.dumps(fields))
        committed = await trial.enqueue("notify", payload, count)
        await receiver.wait_for(count, trial.daemon.check_alive)
        await trial.delivered(count)
    return receiver.last_accepted(count) - committed


async def _aiohttp(rig, payload, count):
    receiver = rig.push_service
    job = {
        "origin": receiver.origin,
        "ca_file": str(receiver.ca_file),
        "in_flight": IN_FLIGHT,
        "secret": new_secret(),
        "body": json.dumps({"type": "notify", "data": payload}),
        "count": count,
    }
    receiver.forget()
    command = sys.executable, "-m", "tests.benchmarks.peers.webhook_loop"
    given = json.dumps(job).encode()
    started = await output_of(*command, given=given, cwd=ROOT, env=clean_environment())
    await receiver.wait_for(count)
    return receiver.last_accepted(count) - float(started)
