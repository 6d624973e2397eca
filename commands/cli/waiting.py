"""What `tocsin cancel` and `tocsin retry --waiting` share: they go through all that waits."""

from collections import Counter
from typing import Literal

from actors.media import MEDIA
from commands.cli.filters import echo_counts
from storage.connection.database import Database
from storage.operations import waiting
from storage.operations.recovery import Filter, Group
from storage.operations.waiting import Sort

Action = Literal["cancel", "expedite"]

# In the order that work moves on, so that what does so meanwhile is met again.
SORTS: dict[Sort, tuple[str, str, str]] = {
    "events": ("event", "events", "Kind"),
    "members": ("batched notification", "batched notifications", "Medium"),
    "deliveries": ("delivery", "deliveries", "Medium"),
}
SENTENCES = {
    ("cancel", False): "Cancelled {}.",
    ("cancel", True): "Would cancel {}.",
    ("expedite", False): "Queued {} to go now.",
    ("expedite", True): "Would queue {} to go now.",
}
OBSTACLES = {
    "in_flight": "an attempt is under way; run this again if that one does not end it",
    "scheduled": "the application scheduled it; to run it now, give --event or --reason scheduled",
    "quiet_hours": "it waits for the end of the recipient's quiet hours",
    "paused": "the recipient has paused their notifications",
    "digest": "it waits for the time that the recipient chose for their digest",
}


async def settle_waiting(action: Action, only: Filter, dry_run: bool, database: Database) -> None:
    for sort, names in SORTS.items():
        if sort == "events" and only.platforms is not None:
            continue
        ready, counts = [], Counter[Group]()
        for each in await waiting.find(database, sort, only, _whole_media(only)):
            if obstacle := each.group.obstacle or _chosen_wait(action, only, each.group.reason):
                counts[each.group._replace(obstacle=obstacle)] += 1
            else:
                ready.append(each)
        if dry_run:
            counts.update(each.group for each in ready)
        else:
            counts += await waiting.settle(database, action, sort, ready)
        echo_counts(counts, SENTENCES[action, dry_run], *names, OBSTACLES)


async def show_waiting(database: Database) -> None:
    for sort, names in SORTS.items():
        found = await waiting.find(database, sort, Filter(), None)
        counts = Counter(each.group._replace(obstacle=None) for each in found)
        echo_counts(counts, "Waiting: {}.", *names, OBSTACLES)


def _chosen_wait(action: Action, only: Filter, reason: str | None) -> str | None:
    """Catching up after an outage must not wake people, or send next month's reminders."""
    is_asked_for = reason == "scheduled" and (only.event or only.reason)
    return reason if action == "expedite" and reason in OBSTACLES and not is_asked_for else None


def _whole_media(only: Filter) -> list[str] | None:
    """A batch of pushes is for all of its user's devices, so one platform does not name it."""
    if only.platforms is None:
        return None
    return [each.name for each in MEDIA if set(each.platforms) <= set(only.platforms)]
