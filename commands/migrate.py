"""`tocsin migrate`: creates or updates the schema."""

import click

from commands.config import Config
from commands.database import database_url
from commands.options import with_config
from commands.running import run_async
from storage.migrate import known_migrations, migrate


@click.command("migrate")
@with_config
def command(config: Config) -> None:
    """Create or update Tocsin's schema. `run` does this too."""
    with database_url(config, start=True) as url:
        applied = run_async(lambda: migrate(url))
    version = known_migrations()[-1].version
    click.echo(f"The schema is {'now' if applied else 'already'} at version {version}.")
