"""`./dev upgrade [--rows N] [--from RELEASE]`"""

import shutil
import sys
import tempfile
from contextlib import redirect_stderr
from pathlib import Path

import click

from commands.sandbox import open_sandbox
from storage.connection.cluster import running_cluster
from supervision import bridge
from tests.support.daemon import QUICK, merged, open_daemons
from tests.support.database import connect
from tests.upgrade.in_use import LONGEST_WAIT, upgrade_in_use
from tests.upgrade.release import RELEASES, NoHistory, Release

PATIENCE = 3600


@click.command()
@click.option("--rows", type=click.IntRange(min=0), default=1_000_000, show_default=True)
@click.option("--from", "version", type=click.Choice(RELEASES), default="1.1", show_default=True)
def main(rows, version):
    """Upgrade an earlier release's database while an application goes on using it."""
    directory = Path(tempfile.mkdtemp(prefix="tocsin-upgrade-"))
    try:
        release = Release(directory / "release", version)
    except NoHistory as error:
        directory.rmdir()
        sys.exit(str(error))
    click.echo(f"The logs and the database stay in {directory} if the run fails.")
    with (
        (directory / "daemons.log").open("w", buffering=1) as log,
        redirect_stderr(log),
        running_cluster(directory / "postgres") as cluster,
    ):
        report = bridge.run(run, directory, cluster.url, release, rows)
    click.echo(f"{rows:>9,}  past events, each with an inbox row and a delivery")
    click.echo(f"{report.migration_seconds:>9.1f}  seconds to migrate")
    click.echo(f"{report.calls:>9,}  calls by the application, for {len(report.orders):,} events")
    click.echo(f"{report.slowest_call * 1000:>9,.0f}  ms for the slowest")
    if report.slowest_call > LONGEST_WAIT:
        report.problems.append(f"a call took over {LONGEST_WAIT:g} s")
    if report.problems:
        sys.exit("\n".join(report.problems))
    shutil.rmtree(directory)
    click.echo("No call failed, and nothing was lost or doubled.")


async def run(directory, url, release, rows):
    await release.migrate(url)
    async with open_sandbox(directory / "sandbox") as sandbox, connect(url) as app:
        settings = merged(sandbox.configuration(email="resend"), QUICK, {"database_url": url})
        async with open_daemons(directory, settings) as daemons:
            return await upgrade_in_use(
                app, sandbox, daemons, release, rows=rows, patience=PATIENCE
            )


if __name__ == "__main__":
    main()
