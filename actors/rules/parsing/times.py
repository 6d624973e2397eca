"""Reads a moment that an application has written."""

from contextlib import suppress
from datetime import UTC, datetime

from actors.rules.errors import PlanError

EARLIEST = datetime(1970, 1, 1, tzinfo=UTC)
LATEST = datetime(9999, 1, 1, tzinfo=UTC)


def as_time(value: object, what: str) -> datetime:
    """ISO 8601. A time with no offset is in UTC."""
    if isinstance(value, str):
        with suppress(ValueError):
            moment = datetime.fromisoformat(value.strip().upper())
            moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
            if EARLIEST <= moment <= LATEST:
                return moment.astimezone(UTC)
    raise PlanError(f"{what} must be a time such as 2030-01-31T08:00:00Z")
