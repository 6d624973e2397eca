"""The part of `tocsin status` that shows every daemon of the database, with its catalog."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import click

from actors.rules.text.phrasing import duration
from commands.cli.terminal import printable, table


def daemon_sections(status: dict[str, Any]) -> Iterator[str]:
    if daemons := status["daemons"]:
        own = status["catalog"]["fingerprint"]
        yield table(
            ["Daemon", "State", "Version", "Catalog", "Kinds", "Loaded"],
            [_row(each, own) for each in daemons],
        )
    if refusal := status["catalog"]["refusal"]:
        yield click.style(f"The last reload was refused: {printable(refusal)}", fg="red")


def _row(daemon: dict[str, Any], own_catalog: str) -> list[str]:
    name = f"{printable(daemon['host'])}, pid {daemon['pid']}"
    catalog = daemon["catalog"]
    age = datetime.now(UTC) - datetime.fromisoformat(daemon["loaded_at"])
    return [
        f"{name} (this one)" if daemon["is_this_one"] else name,
        click.style(daemon["state"], fg="green" if daemon["state"] == "running" else "yellow"),
        daemon["version"],
        catalog if catalog == own_catalog else click.style(f"{catalog} (differs)", fg="yellow"),
        f"{len(daemon['kinds']):,}",
        f"{duration(max(age.total_seconds(), 0))} ago",
    ]
