"""Times, counts and waits, as reports write them."""

from collections.abc import Sequence
from datetime import datetime

from storage.records import Json

_WAITS = {
    "quiet_hours": "held for their quiet hours, until {until}",
    "paused": "held while they have paused notifications, until {until}",
    "internal_error": "waits until {until}, because of a fault in Tocsin: {fault}",
    "unread": "goes in a digest if still unread at {until}",
    "digest": "goes in their digest if still unread at {until}",
    "batch": "waits in {batch} until {until}",
    "delay": "delayed until {until}",
    "presence": "waits until {until}, as they are active and may read it first",
}


def moment(timestamp: str) -> str:
    """Shortens an ISO 8601 time in UTC."""
    return f"{timestamp[:19].replace('T', ' ')} UTC"


def duration(seconds: float) -> str:
    for unit, size in ("d", 86_400), ("h", 3_600), ("min", 60):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"


def counted(count: int, one: str, many: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def in_a_row(names: Sequence[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def some_of(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


def batch_in_words(batch: Json) -> str:
    number = f" {batch['batch_id']}" if batch.get("batch_id") else ""
    key = f" for {batch['key']!r}" if batch["key"] else ""
    size = f" ({counted(batch['size'], 'event')})" if batch.get("size") else ""
    return f"the batch{number}{key}{size}"


def hold_in_brief(until: datetime, reason: str | None) -> str:
    return f"held until {moment(until.isoformat())}: {reason}"


def wait_in_words(wait: Json) -> str:
    reason, _, fault = (wait["held_by"] or wait["purpose"]).partition(": ")
    return _WAITS[reason].format(
        until=moment(wait["until"]), batch=batch_in_words(wait), fault=fault
    )
