"""`tocsin run`: migrates, then runs the daemon."""

import gc
import os
import resource
import signal
import socket
from contextlib import suppress
from functools import partial

import click
import structlog
import trio

from commands.cli.options import with_config
from commands.cli.running import run_async
from commands.config.file import placed_socket
from commands.config.settings import Config
from commands.wiring.daemon import Daemon, run_until_signalled
from commands.wiring.database import database_url
from commands.wiring.identity import require_own_database
from commands.wiring.media import register_media
from commands.wiring.pools import open_pools
from storage.connection.database import Database, DatabaseFailure, DatabaseRefused
from storage.connection.migrate import migrate, needs_migrating
from supervision import systemd
from supervision.control import ControlError, claim_socket

log = structlog.get_logger()

# Time for a database that was started beside the daemon to come up.
PATIENCE_AT_START = 10
# More than a batch makes, so that the collector seldom meets objects that are about to go.
ALLOCATIONS_BETWEEN_COLLECTIONS = 20_000


@click.command("run")
@with_config
def command(config: Config) -> None:
    """Migrate the database, then run the daemon until SIGTERM or Ctrl-C. SIGHUP reloads."""
    _allow_many_sockets()
    try:
        with (
            claim_socket(placed_socket(config.control_socket, os.environ)) as control,
            database_url(config, start=True, join=False) as url,
        ):
            if config.embedded:
                click.echo(f"database_url: {url}")
            run_async(partial(_serve, config, url, control))
    except ControlError as error:
        raise click.ClickException(str(error)) from None


def _allow_many_sockets() -> None:
    """The usual 1,024 open files would be used up by as many open streams."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):  # macOS reports no limit, and then refuses that.
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


async def _serve(config: Config, url: str, control: socket.socket) -> None:
    # From before the catalog is read, so that no change to it is missed.
    with trio.open_signal_receiver(signal.SIGHUP) as hangups:
        async with open_pools(config, url) as pools:
            daemon = Daemon(config, pools, control)
            gc.freeze()  # What start-up made stays, so no collection need look at it again.
            gc.set_threshold(ALLOCATIONS_BETWEEN_COLLECTIONS)
            await run_until_signalled(daemon, partial(_migrate, pools.main, config), hangups)


async def _migrate(database: Database, config: Config) -> None:
    deadline = trio.current_time() + PATIENCE_AT_START
    while True:
        try:
            if await needs_migrating(database.url):
                await _migrate_while_systemd_waits(database.url)
            await register_media(database)
            await require_own_database(database, config)
            return
        except DatabaseFailure as error:
            if isinstance(error, DatabaseRefused) or trio.current_time() >= deadline:
                raise
            log.warning("waiting for the database", error=str(error))
            await trio.sleep(1)


async def _migrate_while_systemd_waits(url: str) -> None:
    systemd.notify(status="migrating")
    with systemd.extending_start_timeout():
        for version in await migrate(url):
            log.info("migrated", version=version)
