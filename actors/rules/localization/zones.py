"""Reads a user's time zone, in the forms that applications store."""

import re
from datetime import UTC, timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from actors.rules.caching import MEGABYTE, cached

# East is positive, as people and ISO 8601 write it. POSIX has it the other way round.
_OFFSET = re.compile(r"(?:utc|gmt)?([-+−–])(0?[0-9]|1[0-4])(?::?([0-5][0-9])(?::00)?)?")
_FILLER = re.compile(r"[\s_\ufeff]")


@cached(MEGABYTE)
def zone_of(text: str | None) -> tzinfo | None:
    """The zone for an IANA name, an offset from UTC or a Windows name. None for anything else."""
    if not (key := _key(text or "")):
        return None
    if key == "z":
        return UTC
    if key in _iana_names():
        return ZoneInfo(_iana_names()[key])
    if offset := _OFFSET.fullmatch(key):
        east = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(east if offset[1] == "+" else -east)
    return zone_of(_windows_names().get(key))


def _key(name: str) -> str:
    return _FILLER.sub("", name).casefold()


@cache
def _iana_names() -> dict[str, str]:
    return {_key(name): name for name in available_timezones() - {"localtime"}}


@cache
def _windows_names() -> dict[str, str]:
    from babel.core import get_global  # Its tables are slow to load, and few users need them.

    return {
        _key(windows): iana
        for windows, iana in get_global("windows_zone_mapping").items()
        if _key(iana) in _iana_names()
    }
