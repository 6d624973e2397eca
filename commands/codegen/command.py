"""`tocsin types`: prints the types of the catalog's payloads."""

import os
from pathlib import Path

import click

from commands.cli.options import catalog_option, config_option
from commands.codegen import json_schema, python, typescript
from commands.config.settings import load_catalog
from commands.preview.setup import read_setup


@click.command("types")
@click.option("--python", "is_python", is_flag=True, help="A module for Python 3.11 or later.")
@click.option("--typescript", "is_typescript", is_flag=True, help="A TypeScript module.")
@click.option("--json-schema", "is_json", is_flag=True, help="A JSON Schema.")
@catalog_option
@config_option
def command(
    is_python: bool,
    is_typescript: bool,
    is_json: bool,
    catalog_path: Path | None,
    config_path: Path | None,
) -> None:
    """Print the types of the catalog's payloads, with a typed enqueue. It needs no database."""
    if is_python + is_typescript + is_json != 1:
        raise click.UsageError("choose one of --python, --typescript and --json-schema")
    write = python.module if is_python else typescript.module if is_typescript else json_schema.text
    catalog = load_catalog(read_setup(config_path, catalog_path, os.environ).config)
    click.echo(write(catalog.payload_types).encode(), nl=False)
