"""A daily window, and whole days, on the user's own wall clock."""

from datetime import UTC, datetime, time, timedelta, tzinfo

from attrs import frozen

from actors.rules.caching import MEGABYTE, cached
from actors.rules.localization.zones import zone_of
from actors.rules.policy.timing import on_the_clock

MINUTE = timedelta(minutes=1)
# Someone whose every day is quiet is asked about again after this long.
FURTHEST_END = timedelta(days=8)


@frozen
class QuietHours:
    """From `start`, inclusive, to `end`, exclusive. Equal times make an empty window."""

    start: time
    end: time
    holds: bool = True
    days: frozenset[int] = frozenset()  # Quiet all day. Monday is 0.

    @property
    def is_empty(self) -> bool:
        return self.start == self.end and not self.days

    def covers(self, clock: time) -> bool:
        if self.start <= self.end:
            return self.start <= clock < self.end
        return clock >= self.start or clock < self.end


@cached(MEGABYTE)
def quiet_until(window: QuietHours, zone_name: str | None, now: datetime) -> datetime | None:
    """When the quiet that `now` is in ends. None outside it, and for an unusable zone."""
    if (zone := zone_of(zone_name)) is None:
        return None
    end = now
    while end - now < FURTHEST_END:
        local = end.astimezone(zone)
        if local.weekday() in window.days:
            end = on_the_clock(local.date() + timedelta(1), time.min, zone)
        elif window.covers(local.time()):
            end = _end_of_window(window, zone, end)
        else:
            break
    return end if end > now else None


def _end_of_window(window: QuietHours, zone: tzinfo, now: datetime) -> datetime:
    local = now.astimezone(zone)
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
