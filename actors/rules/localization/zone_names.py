"""Makes sure that the name printed after a time, such as GMT, stands for that time's offset.

Babel picks a zone's summer name whenever `dst()` is not zero. That is wrong in Ireland and
Morocco, whose `dst()` is negative in winter, and wherever summer time has become permanent.
"""

from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from statistics import mode
from zoneinfo import ZoneInfo

from actors.rules.localization.zones import zone_of

_HOUR = timedelta(hours=1)


class _Season(tzinfo):
    """A zone in its summer or its winter. Babel finds the zone's names by `key`."""

    def __init__(self, key: str, offset: timedelta, saving: timedelta) -> None:
        self.key, self._offset, self._saving = key, offset, saving

    def utcoffset(self, _: datetime | None) -> timedelta:
        return self._offset

    def dst(self, _: datetime | None) -> timedelta:
        return self._saving

    def tzname(self, _: datetime | None) -> str:
        return self.key


def nameable(moment: datetime) -> datetime:
    """The same time, in a zone for which Babel gives a true name, or else only the offset."""
    zone, offset = moment.tzinfo, moment.utcoffset() or timedelta()
    if not isinstance(zone, ZoneInfo):
        return moment
    saving = offset - _standard_offset(zone.key, moment.year)
    if not saving or saving in (_HOUR, abs(moment.dst() or _HOUR)):
        return moment.replace(tzinfo=_Season(zone.key, offset, saving))
    return moment.replace(tzinfo=timezone(offset))


@lru_cache(maxsize=1000)
def _standard_offset(key: str, year: int) -> timedelta:
    """What the zone's winter name means: the usual winter offset of the zones that share it."""
    from babel.core import get_global

    names = get_global("meta_zones")
    name = names.get(get_global("zone_aliases").get(key, key))
    sharing = [zone_of(each) for each in names if names[each] == name] or [ZoneInfo(key)]
    months = [datetime(year, month, 15, tzinfo=UTC) for month in range(1, 13)]
    offsets = [
        {month.astimezone(zone).utcoffset() or timedelta() for month in months}
        for zone in filter(None, sharing)
    ] or [{timedelta()}]
    # A zone that never changes its clocks may be one that has stayed on summer time.
    return mode(map(min, [each for each in offsets if len(each) > 1] or offsets))
