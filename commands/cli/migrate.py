"""`tocsin migrate`: creates or updates the schema, and stores the catalog's kinds."""

import os
from pathlib import Path

import click
from attrs import evolve

from commands.cli.options import catalog_option, config_option
from commands.cli.running import run_async
from commands.config.settings import load_catalog, load_config
from commands.preview.setup import read_setup
from commands.wiring.database import database_url
from commands.wiring.media import media_call, register_media
from storage.catalog import kinds
from storage.connection.database import open_database
from storage.connection.migrate import MIGRATOR_NAME, migrate
from storage.connection.versions import own_schema
from storage.records import Json


@click.command("migrate")
@click.option("--sql", is_flag=True, help="Print a script for an empty database. Connects to none.")
@catalog_option
@config_option
def command(sql: bool, catalog_path: Path | None, config_path: Path | None) -> None:
    """Create or update Tocsin's schema, and store the catalog's kinds. `run` does this too."""
    if sql:
        catalog = load_catalog(read_setup(config_path, catalog_path, os.environ).config)
        click.echo(kinds.install_script(catalog.json_schemas, media_call()).encode(), nl=False)
        return
    config = load_config(config_path, os.environ)
    config = evolve(config, catalog=catalog_path or config.catalog)
    # A job that is given only the database must not wipe the kinds that a daemon has stored.
    schemas = load_catalog(config).json_schemas if config.catalog else None
    with database_url(config, start=True) as url:
        click.echo(run_async(lambda: _migrate(url, schemas)))


async def _migrate(url: str, schemas: Json | None) -> str:
    state = "now" if await migrate(url) else "already"
    async with open_database(url, name=MIGRATOR_NAME) as database:
        await register_media(database)
        if schemas:
            await kinds.store(database, schemas)
    return f"The schema is {state} at version {own_schema().version}."
