"""The daemon's memory while it sends the largest attachments."""

import asyncio
import json
import random
import tempfile
import time
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

import trio

from commands.sandbox import open_sandbox
from tests.benchmarks.population import Population
from tests.benchmarks.processes import peak_bytes, until
from tests.benchmarks.report import Figure, Result, expect
from tests.support.files import open_file_store

EMAILS = 16
WORKSPACES = 4
SIZE = 20 * 2**20
CATALOG = """
[[kinds.report.email]]
address = "to"
attachments = "files"
subject = "Your report"
text = "It is attached."
"""


async def attachments(rig):
    """A burst of 16 emails from four workspaces, each with a file of 20 MB that it must fetch."""
    results = []
    for provider in "resend", "smtp":
        [trials] = await rig.in_turns(partial(_burst, rig, provider))
        peaks, seconds = zip(*trials, strict=True)
        results += [
            Result(f"By {provider}", Figure("peak resident set", peaks, "MB"), at_most=200),
            Result(f"By {provider}", Figure("time, most of it the stand-in's", seconds, "s")),
        ]
    return results


async def _burst(rig, provider):
    count, content, whole = rig.scaled(EMAILS), random.Random(1).randbytes(SIZE), []
    with tempfile.TemporaryDirectory() as directory:
        (catalog := Path(directory, "catalog.toml")).write_text(CATALOG)
        async with stand_ins(Path(directory, "sandbox")) as (sandbox, store):
            stand_in, file = getattr(sandbox, provider), store.put("report.pdf", content)
            stand_in.on_arrival = lambda email: whole.append(
                email.attachments[0].content == content
            )
            settings = sandbox.configuration(email=provider) | {"catalog": catalog}
            settings["outbound"]["timeout"] = 60  # One stand-in reads them all, on one thread.
            async with rig.trial(Population(), **settings) as trial:
                payloads = [
                    {"to": f"{n}@example.org", "workspace": f"w{n % WORKSPACES}", "files": [file]}
                    for n in range(count)
                ]
                started = time.monotonic()
                await trial.connection.execute(
                    "select tocsin.enqueue('report', p) from unnest($1::jsonb[]) p",
                    list(map(json.dumps, payloads)),
                )

                async def has_ended():
                    trial.daemon.check_alive()
                    ended = "select count(finished_at) from tocsin.deliveries"
                    return await trial.connection.fetchval(ended) == count

                await until("the emails to be sent", has_ended, 0.5)
                expect("emails that arrived whole", whole, [True] * count)
                return peak_bytes(trial.daemon.process.pid) / 1e6, time.monotonic() - started


@asynccontextmanager
async def stand_ins(directory):
    """They need Trio, so they get a thread."""
    loop = asyncio.get_running_loop()
    started = loop.create_future()

    async def serve():
        async with open_sandbox(directory, keep=1) as sandbox, open_file_store(sandbox) as store:
            stop = trio.Event()
            stopper = partial(trio.lowlevel.current_trio_token().run_sync_soon, stop.set)
            loop.call_soon_threadsafe(started.set_result, (sandbox, store, stopper))
            await stop.wait()

    serving = asyncio.create_task(asyncio.to_thread(trio.run, serve))
    sandbox, store, stopper = await started
    try:
        yield sandbox, store
    finally:
        stopper()
        await serving
