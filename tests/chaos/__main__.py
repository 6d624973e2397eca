"""`./dev chaos [--seed N] [--minutes M]`"""

import random
import shutil
import sys
import tempfile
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
def main(seed, minutes):
    """Run three daemons through mixed traffic and faults, then audit what everybody got."""
    directory = Path(tempfile.mkdtemp(prefix="tocsin-chaos-"))
    click.echo(f"Seed {seed}. The logs and the database stay in {directory} if the run fails.")
    with (directory / "daemons.log").open("w", buffering=1) as log, redirect_stderr(log):
        report = bridge.run(partial(run_chaos, directory, seed=seed, seconds=minutes * 60))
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
