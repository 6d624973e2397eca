"""Keeps a daemon from working on a copy of another environment's database."""

import click

from commands.config.settings import Config
from storage.connection import installation
from storage.connection.database import Database
from storage.connection.installation import Identity


def identity_of(config: Config) -> Identity:
    """Case and a last slash do not make another application."""
    return Identity(config.environment, config.app_url and config.app_url.lower().rstrip("/"))


def mismatch(remembered: Identity | None, own: Identity) -> tuple[str, str] | None:
    """The problem and its fix, if a daemon with this identity may not start."""
    if remembered is None or remembered.admits(own):
        return None
    return (
        f"this database looks like a copy: it belongs to {remembered}, "
        f"and this configuration is {own}",
        "correct database_url, environment or app_url; or, if the database is meant to be this "
        "configuration's, run `tocsin adopt`",
    )


async def require_own_database(database: Database, config: Config) -> None:
    """A database takes the first environment, and the first `app_url`, that it meets."""
    own = identity_of(config)
    await installation.adopt(database, own, only_if_admitted=True)
    if found := mismatch(await installation.identity(database), own):
        raise click.ClickException("; ".join(found))
