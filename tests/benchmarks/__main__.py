"""Measures the real daemon beside baselines from the same run. Linux only.

    ./dev bench                             everything
    ./dev bench push fanout                 some, by name
    ./dev bench push --scale 0.1 --runs 1   a quick look; the targets are for full size

Every trial gets a fresh copy of its database and a new daemon, with the default configuration.
PostgreSQL is private, on this checkout's disk, with fsync on. The push service is nginx on
loopback. Each figure is the median of the runs, followed by its range; contenders take turns.
Work that was lost or repeated ends the run with status 1. A missed target is only reported.

With `--profile DIR`, each trial leaves there its costliest statements, from pg_stat_statements,
and, if py-spy is on PATH, the daemon's stacks in the collapsed form that flame graph tools read.
Both slow the daemon, so take no figures from such a run.
"""

import argparse
import asyncio
import inspect
import os
import platform
import sys
import time
from pathlib import Path

from tests.benchmarks import (
    attachments,
    batches,
    campaign,
    commits,
    console,
    enqueue,
    erasure,
    export,
    fairness,
    fanout,
    growth,
    inboxes,
    kinds,
    providers,
    pushes,
    replies,
    report,
    routes,
    streams,
    text,
    webhooks,
    weight,
)
from tests.benchmarks.rig import open_rig

BENCHMARKS = {
    "push": pushes.broadcast,
    "fanout": fanout.fanout,
    "enqueue": enqueue.enqueue,
    "commits": commits.commits,
    "wakers": commits.wakers,
    "weight": weight.weight,
    "latency": pushes.latency,
    "direct": pushes.direct,
    "slow": pushes.slow_provider,
    "webhooks": webhooks.webhooks,
    "members": growth.members,
    "backlog": growth.backlog,
    "history": growth.history,
    "floods": fairness.floods,
    "thread": fairness.thread,
    "erasure": erasure.erasure,
    "idle": growth.idle,
    "http": routes.http,
    "streams": streams.streams,
    "text": text.text,
    "long-message": inboxes.long_message,
    "slow-readers": inboxes.slow_readers,
    "unread": inboxes.unread,
    "batches": batches.batches,
    "digests": batches.digests,
    "attachments": attachments.attachments,
    "providers": providers.providers,
    "hourly-limit": campaign.hourly_limit,
    "console": console.console,
    "replies": replies.replies,
    "still": kinds.still,
    "fields": kinds.fields,
    "export": export.export,
}


def parse_arguments():
    parser = argparse.ArgumentParser(
        prog="./dev bench", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument("--scale", type=float, default=1, metavar="F", help="multiplies sizes")
    parser.add_argument("--runs", type=int, default=3, metavar="N", help="3 unless given")
    parser.add_argument("--profile", type=Path, metavar="DIR", help="where profiles go")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in BENCHMARKS]:
        parser.error(f"there is no benchmark {unknown[0]!r}; choose from {', '.join(BENCHMARKS)}")
    if not (arguments.scale > 0 and arguments.runs > 0):
        parser.error("--scale and --runs must be above 0")
    return arguments


async def run(rig, names):
    missed = []
    for name in names:
        print(f"\n{name}: {inspect.getdoc(BENCHMARKS[name])}\n", flush=True)
        started = time.monotonic()
        rig.peaks.clear()
        results = [*await BENCHMARKS[name](rig), report.peak_memory(rig.peaks)]
        print(*(result.render() for result in results), sep="\n")
        print(f"  (took {time.monotonic() - started:.0f} s)", flush=True)
        missed += [f"{name}: {result.title}" for result in results if result.missed]
    print("\nTargets missed:" if missed else "\nNo target was missed.", *missed, sep="\n  ")


def main():
    arguments = parse_arguments()
    try:
        with open_rig(arguments.scale, arguments.runs, arguments.profile) as rig:
            print(
                f"{os.cpu_count()} cores at load {os.getloadavg()[0]:.1f}, "
                f"Python {platform.python_version()}, PostgreSQL {rig.postgres_version}; "
                f"scale {rig.scale:g}, median of {rig.runs}"
            )
            asyncio.run(run(rig, arguments.names or BENCHMARKS))
    except report.BenchmarkError as error:
        sys.exit(f"bench: {error}")


if __name__ == "__main__":
    main()
