"""Prints what `tocsin send --dry-run` found."""

import json
from collections import Counter

import click
from attrs import asdict

from actors.fanout.dry_run import dry_run
from actors.media import MEDIA
from actors.media.medium import WouldGet
from actors.reports.events import wording_failure
from actors.rules.catalog.current import CurrentCatalog
from commands.cli.terminal import printable, table
from commands.config.settings import Config, load_catalog
from commands.wiring.media import fanout_policy, make_media
from storage.connection.database import Database
from storage.records import INBOX

ROWS_SHOWN = 200


async def show_dry_run(
    config: Config,
    kind: str,
    payload: str,
    dedup_key: str | None,
    as_json: bool,
    database: Database,
    *,
    frees_key: bool,
) -> None:
    catalog = CurrentCatalog(load_catalog(config))
    policy = fanout_policy(config, catalog, make_media(config, catalog, database))
    found = await dry_run(database, policy, kind, payload, dedup_key, frees_key=frees_key)
    if as_json:
        click.echo(
            json.dumps(
                {
                    "prospects": list(map(asdict, found.recipients)),
                    "webhooks": found.webhooks,
                    "wording_error": found.wording_error,
                },
                indent=2,
            )
        )
        return

    recipients = sorted(found.recipients, key=lambda each: each.user_id or "")
    rows = [
        [printable(each.user_id or "-"), each.medium, _outcome(each)]
        for each in recipients[:ROWS_SHOWN]
    ]
    rows += [[printable(webhook), "webhook", "called"] for webhook in found.webhooks]
    click.echo(table(["Recipient", "Medium", "Would get"], rows) if rows else "No recipients.")
    if len(recipients) > ROWS_SHOWN:
        click.echo(f"…and {len(recipients) - ROWS_SHOWN:,} more; --json lists them all.")
    if found.wording_error:
        click.secho(f"\nNote: {printable(wording_failure(found.wording_error))}.", fg="yellow")
    totals = Counter("skipped" if each.reason else each.medium for each in recipients)
    media = [
        each.name for each in MEDIA if each.has_switch and (each.is_usual or totals[each.name])
    ]
    counts = ", ".join(f"{totals[name]:,} {name}" for name in (INBOX, *media, "skipped"))
    click.echo(f"\nDry run: {counts}. Nothing was written.")


def _outcome(outcome: WouldGet) -> str:
    if outcome.content is None:
        cause = "".join(f" ({printable(each)})" for each in (outcome.note, outcome.cause) if each)
        return click.style(f"nothing: {outcome.reason}{cause}", fg="yellow")
    note = f" ({outcome.note})" if outcome.note else ""
    return printable(
        f"{outcome.content.type}: {outcome.content.title or outcome.content.body}{note}"
    )
