"""`tocsin retry`: queues failed events and deliveries again, or sends now what waits."""

from functools import partial

import click

from actors.reports.reasons import REASONS
from commands.cli.filters import echo_counts, with_send_filter
from commands.cli.options import with_config
from commands.cli.running import run_with_database
from commands.cli.waiting import settle_waiting
from commands.config.settings import Config
from storage.connection.database import Database
from storage.operations import recovery
from storage.operations.recovery import Filter

OBSTACLES = REASONS | {
    "payload_erased": "the payload was erased, or was empty; enqueue it again",
    "erased": "the text was erased; enqueue it again",
    "device_inactive": "the device is inactive; run `tocsin revive` first",
    "webhook_disabled": "the webhook is switched off; run `tocsin revive --medium webhook` first",
    "suppressed": "the address is suppressed; call tocsin.restore_address first, "
    "unless it replied STOP, which only its START undoes",
}


@click.command("retry")
@with_send_filter
@click.option("--waiting", is_flag=True, help="Send now what waits, instead of what has failed.")
@with_config
def command(config: Config, only: Filter, dry_run: bool, waiting: bool) -> None:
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
