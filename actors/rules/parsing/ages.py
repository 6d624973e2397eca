"""Spans of time as an operator types them."""

import re
from datetime import timedelta

_SECONDS_IN = {"second": 1, "minute": 60, "hour": 3_600, "day": 86_400, "week": 604_800}
_AGE = re.compile(
    r"(\d+(?:\.\d+)?) ?(s|secs?|seconds?|m|mins?|minutes?|h|hours?|d|days?|w|weeks?)?"
)
_OLDEST_AGE = timedelta(days=36_500)


def parse_age(text: str) -> timedelta:
    """Reads 90s, 15m, 2h, 7d, 1w or bare seconds."""
    match = _AGE.fullmatch(text.strip().lower())
    if not match:
        raise ValueError(f"{text!r} is not an age such as 90s, 15m, 2h or 7d")
    unit = match[2] or "s"
    seconds = float(match[1]) * next(n for name, n in _SECONDS_IN.items() if name[0] == unit[0])
    if seconds > _OLDEST_AGE.total_seconds():
        raise ValueError(f"{text!r} is over 100 years")
    return timedelta(seconds=seconds)
