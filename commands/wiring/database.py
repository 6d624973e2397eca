"""Gives a command its database, which may be the private one under `state_dir`."""

import contextlib
from collections.abc import Iterator

import click

from commands.config.settings import Config
from storage.connection.cluster import ClusterError, running_cluster, running_url


@contextlib.contextmanager
def database_url(config: Config, *, start: bool = False, join: bool = True) -> Iterator[str]:
    """The URL to connect to, for as long as the block runs.

    The private database is joined if it is running, and otherwise started if `start` is true.
    The daemon passes `join=False`: it must own the server, or it could lose it at any moment.
    """
    if not config.embedded:
        yield config.connection_url
        return
    directory = config.state_dir / "postgres"
    try:
        if join and (url := running_url(directory)):
            yield url
        elif start:
            with running_cluster(directory) as cluster:
                yield cluster.url
        else:
            raise click.ClickException(
                f"the private database in {directory} is not running: "
                "start `tocsin run`, or name another with --config or $DATABASE_URL"
            )
    except ClusterError as error:
        raise click.ClickException(str(error)) from None
