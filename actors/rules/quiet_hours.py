"""A daily window on the user's own wall clock."""

from datetime import UTC, datetime, time, timedelta
from functools import cache, lru_cache
from zoneinfo import ZoneInfo, available_timezones

from attrs import frozen

MINUTE = timedelta(minutes=1)


@frozen
class QuietHours:
    """From `start`, inclusive, to `end`, exclusive. Equal times make an empty window."""

    start: time
    end: time
    holds: bool = False

    def covers(self, clock: time) -> bool:
        if self.start <= self.end:
            return self.start <= clock < self.end
        return clock >= self.start or clock < self.end


@lru_cache(maxsize=1024)
def quiet_until(window: QuietHours, zone_name: str | None, now: datetime) -> datetime | None:
    """When the window that `now` is in ends. None outside it, and for an unusable zone."""
    known_name = _zone_names().get((zone_name or "").strip().casefold())
    if known_name is None:
        return None
    zone = ZoneInfo(known_name)
    local = now.astimezone(zone)
    if not window.covers(local.time()):
        return None

    # On the night that the clocks change, the end comes twice, or not at all.
    readings = (
        datetime.combine(local.date() + timedelta(days), window.end.replace(fold=fold), zone)
        for days in (0, 1)
        for fold in (0, 1)
    )
    end = min(moment for reading in readings if (moment := reading.astimezone(UTC)) > now)
    while window.covers(end.astimezone(zone).time()):
        end += MINUTE
    while not window.covers((end - MINUTE).astimezone(zone).time()):
        end -= MINUTE
    return end


@cache
def _zone_names() -> dict[str, str]:
    return {name.casefold(): name for name in available_timezones() - {"localtime"}}
