"""Tells `doctor` which kinds the hourly limits would have held, by what was lately sent."""

from contextlib import suppress

from actors.delivery.findings import Finding
from actors.media.medium import Medium
from storage.connection.database import Database, DatabaseFailure
from storage.connection.migrate import installed_version
from storage.delivery import hourly_limits


async def check_hourly_limit(database: Database, medium: Medium) -> list[Finding]:
    exceeded: dict[str, int] = {}
    if limit := medium.limits.hourly_limit:
        with suppress(DatabaseFailure):  # The database's own checks say what is wrong with it.
            if await installed_version(database):
                exceeded = await hourly_limits.exceeded(database, medium.name, limit)
    setting = f"{medium.section}.hourly_limit"
    return [
        Finding(
            medium.section,
            True,
            f"one address was sent {most:,} of {kind} in an hour; past {limit:,}, they now wait",
            f"if that many are wanted, raise {setting}, or set it to 0",
        )
        for kind, most in exceeded.items()
    ]
