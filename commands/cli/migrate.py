"""`tocsin migrate`: creates or updates the schema."""

import click

from commands.cli.options import with_config
from commands.cli.running import run_async
from commands.config.settings import Config
from commands.wiring.database import database_url
from storage.connection.migrate import migrate
from storage.connection.versions import own_schema


@click.command("migrate")
@with_config
def command(config: Config) -> None:
    """Create or update Tocsin's schema. `run` does this too."""
    with database_url(config, start=True) as url:
        click.echo(run_async(lambda: _migrate(url)))


async def _migrate(url: str) -> str:
    state = "now" if await migrate(url) else "already"
    return f"The schema is {state} at version {own_schema().version}."
