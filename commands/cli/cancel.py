"""`tocsin cancel`: stops what has yet to be sent. Inbox rows stay."""

from functools import partial

import click

from commands.cli.filters import with_send_filter
from commands.cli.options import with_config
from commands.cli.running import run_with_database
from commands.cli.waiting import settle_waiting
from commands.config.settings import Config
from storage.operations.recovery import Filter


@click.command("cancel")
@with_send_filter
@with_config
def command(config: Config, only: Filter, dry_run: bool) -> None:
    """Cancel waiting events and deliveries, and what waits in batches.

    With no option it cancels all of them, scheduled events too. That cannot be undone, so try
    --dry-run first.
    """
    run_with_database(config, partial(settle_waiting, "cancel", only, dry_run))
