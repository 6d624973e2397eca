"""`tocsin retry`, `cancel` and `revive`: what an operator does about work that went wrong."""

from collections import Counter
from collections.abc import Awaitable, Callable
from functools import partial

import click

from actors.media import MEDIA, all_platforms
from actors.reports.reasons import REASONS
from actors.rules.text.phrasing import counted
from commands.cli.filters import (
    echo_counts,
    echo_groups,
    medium_choices,
    with_filter,
    with_send_filter,
)
from commands.cli.options import with_config
from commands.cli.running import run_with_database
from commands.cli.waiting import settle_waiting
from commands.config.settings import Config
from storage.connection.database import Database
from storage.operations import recovery
from storage.operations.recovery import Filter, Group
from storage.records import Device, Webhook

OBSTACLES = REASONS | {
    "payload_erased": "the payload was erased, or was empty; enqueue it again",
    "erased": "the text was erased; enqueue it again",
    "device_inactive": "the device is inactive; run `tocsin revive` first",
    "webhook_disabled": "the webhook is switched off; run `tocsin revive --medium webhook` first",
    "suppressed": "the address is suppressed; call tocsin.restore_address first, "
    "unless it replied STOP, which only its START undoes",
}

Reviver = Callable[..., Awaitable[Counter[Group]]]

# The destinations that a provider can declare dead: what they are called, and what revives them.
REVIVERS: dict[type, tuple[str, Reviver]] = {
    Device: ("device", recovery.revive_devices),
    Webhook: ("webhook", recovery.revive_webhooks),
}
REVIVABLE = medium_choices(
    medium for medium in MEDIA if medium.destination in REVIVERS or medium.revivable
)


@click.command
@with_send_filter
@click.option("--waiting", is_flag=True, help="Send now what waits, instead of what has failed.")
@with_config
def retry(config: Config, only: Filter, dry_run: bool, waiting: bool) -> None:
    """Queue failed events and deliveries again, with their attempts reset."""
    work = partial(settle_waiting, "expedite") if waiting else _retry_failed
    run_with_database(config, partial(work, only, dry_run))


async def _retry_failed(only: Filter, dry_run: bool, database: Database) -> None:
    sentence = "Would queue {} again." if dry_run else "Queued {} again."
    # Deliveries go first, so that none is of an event that this same run has queued.
    deliveries = await recovery.retry_deliveries(database, only, dry_run=dry_run)
    echo_counts(deliveries, sentence, "delivery", "deliveries", "Medium", OBSTACLES)
    if only.platforms is None:
        events = await recovery.retry_events(database, only, dry_run=dry_run)
        echo_counts(events, sentence, "event", "events", "Kind", OBSTACLES)


@click.command
@with_send_filter
@with_config
def cancel(config: Config, only: Filter, dry_run: bool) -> None:
    """Cancel waiting events and deliveries, and what waits in batches.

    With no option it cancels all of them, scheduled events too. That cannot be undone, so try
    --dry-run first.
    """
    run_with_database(config, partial(settle_waiting, "cancel", only, dry_run))


@click.command
@with_filter(REVIVABLE, "Only these devices, or webhooks or phone numbers instead.")
@with_config
def revive(config: Config, only: Filter, dry_run: bool) -> None:
    """Reactivate devices. One that really is dead is deactivated again by its next push."""
    medium = all_platforms()[only.platforms[0]] if only.platforms else None
    reviver: Reviver
    if medium and medium.revivable:
        noun = "recipient"
        reviver = partial(recovery.revive_addresses, medium.name, medium.revivable)
    else:
        noun, reviver = REVIVERS[medium.destination if medium else Device]
    groups = run_with_database(config, partial(reviver, only=only, dry_run=dry_run))
    verb = "Would revive" if dry_run else "Revived"
    click.echo(f"{verb} {counted(groups.total(), noun)}.")
    echo_groups(groups, "Medium")
    if groups and not dry_run:
        click.echo("`tocsin retry` sends again what failed on them.")
