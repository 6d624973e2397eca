"""Options and argument types that the commands share."""

import functools
import os
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import Any

import click

from commands.config.file import find_control_socket, placed_socket

Callback = Callable[..., Any]

config_option = click.option(
    "--config",
    "config_path",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="The configuration file.  [default: $TOCSIN_CONFIG, else ./tocsin.toml if it is there]",
)

catalog_option = click.option(
    "--catalog",
    "catalog_path",
    type=click.Path(path_type=Path),
    metavar="PATH",
    help="Read this catalog, in place of the configured one.",
)


def with_config(function: Callback) -> Callback:
    """Adds `--config FILE`, and passes the loaded `Config` as `config`."""

    @config_option
    @functools.wraps(function)
    def callback(*args: Any, config_path: Path | None, **kwargs: Any) -> Any:
        from commands.config.settings import load_config  # It imports every actor's settings.

        return function(*args, config=load_config(config_path, os.environ), **kwargs)

    return callback


def with_control_socket(function: Callback) -> Callback:
    """Adds `--config FILE`, and passes only the path `control_socket`. It reads no secrets."""

    @config_option
    @functools.wraps(function)
    def callback(*args: Any, config_path: Path | None, **kwargs: Any) -> Any:
        path = placed_socket(find_control_socket(config_path, os.environ), os.environ)
        return function(*args, control_socket=path, **kwargs)

    return callback


def _age(value: str | timedelta) -> timedelta:
    from actors.rules.parsing.ages import parse_age

    return value if isinstance(value, timedelta) else parse_age(str(value))


AGE = click.types.FuncParamType(_age)  # Gives a timedelta.
AGE.name = "age"
