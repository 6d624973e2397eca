"""What Tocsin adds to the application's database."""

import asyncio
import io
import tempfile
from contextlib import redirect_stderr
from pathlib import Path

from commands.sandbox import open_sandbox
from supervision import bridge
from tests.benchmarks.processes import peak_bytes
from tests.benchmarks.report import Figure, Result
from tests.support.daemon import merged, open_daemons
from tests.support.database import administer, connect, install
from tests.support.weight import KINDS, weigh


async def weight(rig):
    """The WAL bytes, row versions and statements for each notification, from `enqueue` until it is
    delivered. Commits and full-page images are not in the bytes. The statements include the polls
    and heartbeats of that time. `--scale` and `--runs` do not apply.
    """
    results = []
    for name, kind in KINDS.items():
        with redirect_stderr(io.StringIO()):  # The tests' daemons print their logs.
            found = await asyncio.to_thread(bridge.run, _weigh, rig, kind)
        totals = [
            ("WAL bytes", found.wal_bytes),
            ("Row versions", found.inserts + found.updates),
            ("Statements", found.statements),
        ]
        results += [
            Result(title, Figure(name, [counts.total() / kind.count], "each"))
            for title, counts in totals
        ]
    return sorted(results, key=lambda result: result.title, reverse=True)


async def _weigh(rig, kind):
    url = rig.cluster.url_for("weighed")
    await administer(rig.cluster, "create database weighed template migrated")
    await install(url)
    with tempfile.TemporaryDirectory() as folder:
        async with open_sandbox(Path(folder, "sandbox")) as sandbox, connect(url) as app:
            settings = merged(sandbox.configuration(email="resend"), {"database_url": url})
            async with open_daemons(Path(folder), settings) as daemons:
                found = await weigh(kind, rig.cluster, app, sandbox, daemons)
                rig.peaks.append(peak_bytes(daemons.started[0].process.pid))
    await administer(rig.cluster, "drop database weighed with (force)")
    return found
