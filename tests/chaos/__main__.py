"""`./dev chaos [--seed N] [--minutes M] [--notifications N] [--faults N] [--workspaces N]`"""

import random
import shutil
import sys
import tempfile
import time
from contextlib import redirect_stderr
from functools import partial
from pathlib import Path

import click

from supervision import bridge
from tests.chaos.run import run_chaos

MOST_PROBLEMS_SHOWN = 50


@click.command()
@click.option("--seed", type=int, default=lambda: random.randrange(10**6), show_default="random")
@click.option("--minutes", type=click.FloatRange(min=0), default=10, show_default=True)
@click.option(
    "--notifications",
    type=click.IntRange(min=1),
    default=100_000,
    show_default=True,
    help="Inbox rows that broadcasts add, spread over those minutes.",
)
@click.option("--faults", type=click.IntRange(min=0), default=0, help="Go on until this many.")
@click.option(
    "--workspaces",
    type=click.IntRange(1, 25),
    default=3,
    show_default=True,
    help="Tenants that use the same names, beside one that has no workspace.",
)
def main(seed, minutes, **size):
    """Run three daemons through mixed traffic and faults, then audit what everybody got."""

    def tell(line):
        click.echo(f"{time.monotonic() - began:>7.0f} s  {line}")

    began = time.monotonic()
    directory = Path(tempfile.mkdtemp(prefix="tocsin-chaos-"))
    click.echo(f"Seed {seed}. The logs and the database stay in {directory} if the run fails.")
    with (directory / "daemons.log").open("w", buffering=1) as log, redirect_stderr(log):
        size["seconds"] = minutes * 60
        report = bridge.run(partial(run_chaos, directory, seed=seed, tell=tell, **size))
    tell("audited")
    for name, count in report.counts.items():
        click.echo(f"{count:>9,}  {name}")
    for problem in report.problems[:MOST_PROBLEMS_SHOWN]:
        click.echo(problem)
    if report.problems:
        sys.exit(f"The audit found {len(report.problems)} problems.")
    shutil.rmtree(directory)
    click.echo("The audit found nothing wrong.")


if __name__ == "__main__":
    main()
