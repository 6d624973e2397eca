"""`tocsin revive`: reactivates devices, webhooks and addresses that were wrongly declared dead."""

from collections import Counter
from collections.abc import Awaitable, Callable
from functools import partial

import click

from actors.media import MEDIA, all_platforms
from actors.rules.text.phrasing import counted
from commands.cli.filters import echo_groups, medium_choices, with_filter
from commands.cli.options import with_config
from commands.cli.running import run_with_database
from commands.config.settings import Config
from storage.operations import recovery
from storage.operations.recovery import Filter, Group
from storage.records import Device, Webhook

Reviver = Callable[..., Awaitable[Counter[Group]]]

# The destinations that a provider can declare dead: what they are called, and what revives them.
REVIVERS: dict[type, tuple[str, Reviver]] = {
    Device: ("device", recovery.revive_devices),
    Webhook: ("webhook", recovery.revive_webhooks),
}
CHOICES = medium_choices(
    medium for medium in MEDIA if medium.destination in REVIVERS or medium.revivable
)


@click.command("revive")
@with_filter(CHOICES, "Only these devices, or webhooks or phone numbers instead.")
@with_config
def command(config: Config, only: Filter, dry_run: bool) -> None:
    """Reactivate devices. One that really is dead is deactivated again by its next push."""
    medium = all_platforms()[only.platforms[0]] if only.platforms else None
    revive: Reviver
    if medium and medium.revivable:
        noun, revive = (
            "recipient",
            partial(recovery.revive_addresses, medium.name, medium.revivable),
        )
    else:
        noun, revive = REVIVERS[medium.destination if medium else Device]
    groups = run_with_database(config, partial(revive, only=only, dry_run=dry_run))
    verb = "Would revive" if dry_run else "Revived"
    click.echo(f"{verb} {counted(groups.total(), noun)}.")
    echo_groups(groups, "Medium")
    if groups and not dry_run:
        click.echo("`tocsin retry` sends again what failed on them.")
