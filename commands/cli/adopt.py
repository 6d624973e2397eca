"""`tocsin adopt`: makes a restored or moved database this configuration's."""

from functools import partial

import click
import trio

from commands.cli.options import with_config
from commands.cli.running import run_with_database
from commands.cli.waiting import show_waiting
from commands.config.settings import Config
from commands.wiring.identity import identity_of
from storage.connection import installation
from storage.connection.daemons import BEAT_EVERY
from storage.connection.database import Database


@click.command("adopt")
@click.option("--send", is_flag=True, help="For production: let all that waits be sent.")
@with_config
def command(config: Config, send: bool) -> None:
    """Make the database remember this configuration's environment and app_url.

    For production it shows what is waiting, and changes nothing without --send.
    """
    run_with_database(config, partial(_adopt, config, send), start=True)


async def _adopt(config: Config, send: bool, database: Database) -> None:
    own, remembered = identity_of(config), await installation.identity(database)
    if remembered == own:
        click.echo(f"The database already belongs to {own}.")
        return
    if remembered and remembered.environment != own.environment and await _is_in_use(database):
        raise click.ClickException(
            f"a daemon is running on this database, which belongs to {remembered}, so it is no "
            "copy; correct database_url, or stop that daemon first"
        )
    if not config.fence.is_up:
        await show_waiting(database)
        if not send:
            raise click.ClickException(
                "in production, what waits goes to real people, even if the original database has "
                "sent it already. If this is a copy, set `environment`. Otherwise drop what you "
                "do not want with `tocsin cancel`, and run `tocsin adopt --send`"
            )
    await installation.adopt(database, own)
    click.echo(f"The database now belongs to {own}.")
    if config.fence.is_up:
        click.echo(config.fence.in_words)


async def _is_in_use(database: Database) -> bool:
    """A fresh dump has recent heartbeats too, so this waits for another."""
    if (heard_at := await installation.last_heartbeat(database)) is None:
        return False
    await trio.sleep(2.5 * BEAT_EVERY.total_seconds())
    return await installation.last_heartbeat(database) not in (None, heard_at)
