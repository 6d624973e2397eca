"""What `doctor` says of time zones, quiet hours and sends that have gone stale."""

from collections.abc import Iterator, Mapping

from actors.delivery.findings import Finding
from actors.media.sms.settings import STALE_AFTER
from actors.rules.catalog.parser import Catalog
from actors.rules.errors import quoted
from actors.rules.localization.zones import zone_of
from actors.rules.text.phrasing import counted, some_of
from storage.connection.database import Database, QueryTooSlow
from storage.reports import diagnostics
from storage.reports.diagnostics import QuietUsers

# The version of the schema whose migration turns `suppress` into `hold`.
HOLDS_SINCE = 3
GIVE_A_ZONE = "give set_user a timezone such as Europe/Paris"


async def check_times(database: Database, catalog: Catalog, version: int) -> list[Finding]:
    try:
        return [
            *_zones(await diagnostics.zones(database)),
            *_quiet_hours(await diagnostics.quiet_users(database), version),
            *_stale(await diagnostics.overdue_events(database, STALE_AFTER), catalog),
        ]
    except QueryTooSlow:
        message = "there was no time to check time zones, quiet hours and overdue events"
        return [Finding("users", True, message, "run doctor with a longer statement_timeout")]


def _zones(in_use: Mapping[str, int]) -> Iterator[Finding]:
    if unusable := {zone: count for zone, count in in_use.items() if not zone_of(zone)}:
        message = (
            f"{_users_have(sum(unusable.values()))} a time zone that cannot be used, "
            f"and so no quiet hours: {some_of(list(map(quoted, unusable)))}"
        )
        yield Finding("users", True, message, GIVE_A_ZONE)


def _quiet_hours(users: QuietUsers, version: int) -> Iterator[Finding]:
    if users.without_zone:
        message = f"{_users_have(users.without_zone)} quiet hours but no time zone to keep them by"
        yield Finding("users", True, message, GIVE_A_ZONE)
    if users.suppressing and version < HOLDS_SINCE:
        message = (
            f"{_users_have(users.suppressing)} quiet hours that suppress, "
            "which will hold after the migration"
        )
        fix = (
            "the view `preferences` lists them; after migrating, "
            'set "mode": "suppress" again for those who had asked for it'
        )
        yield Finding("users", True, message, fix)


def _stale(overdue: Mapping[str, int], catalog: Catalog) -> Iterator[Finding]:
    lasting = {name for name, kind in catalog.kinds.items() if kind.expires_after}
    if stale := {kind: count for kind, count in overdue.items() if kind not in lasting}:
        message = (
            f"{counted(sum(stale.values()), 'event has', 'events have')} been due for over a day, "
            f"too long for a text, or a push past push.ttl: {some_of(list(map(quoted, stale)))}"
        )
        fix = "give expires_after to a kind that is worth sending so late"
        yield Finding("events", True, message, fix)


def _users_have(count: int) -> str:
    return counted(count, "user has", "users have")
