"""Runs a command's asynchronous part, and turns the failures that we expect into messages."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

import click

from commands.config.settings import Config
from commands.wiring.database import database_url
from storage.connection.database import Database, DatabaseFailure, open_database
from storage.connection.migrate import SchemaError, require_current_schema
from supervision import bridge
from supervision.control import ControlError
from supervision.supervisor import GaveUp

T = TypeVar("T")

EXPECTED = (ControlError, DatabaseFailure, GaveUp, SchemaError)


def run_async(main: Callable[[], Awaitable[T]]) -> T:
    try:
        try:
            return bridge.run(main)
        except BaseExceptionGroup as group:
            error: BaseException = group
            while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
                error = error.exceptions[0]
            raise error from error.__cause__
    except EXPECTED as error:
        raise click.ClickException(str(error)) from None


def run_with_database(
    config: Config, work: Callable[[Database], Awaitable[T]], *, start: bool = False
) -> T:
    """For commands that use a migrated database. `start` starts the private one if need be."""

    async def main() -> T:
        async with open_database(url, time_limit=600) as database:
            await require_current_schema(database)
            return await work(database)

    with database_url(config, start=start) as url:
        return run_async(main)
