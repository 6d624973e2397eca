"""What `doctor` says of the environment, and of whose database this is."""

from collections.abc import Iterator

from actors.delivery.findings import Finding
from commands.config.settings import Config
from commands.wiring.identity import identity_of, mismatch
from storage.connection import installation
from storage.connection.database import Database
from storage.connection.migrate import installed_version
from storage.connection.versions import own_schema


def check_fence(config: Config) -> Iterator[Finding]:
    fence = config.fence
    if fence.is_up:
        fix = None if fence.only else "list in outbound.only where sends may go"
        yield Finding("config", True, fence.in_words, fix)
    elif fence.only:
        message = "this is production, so outbound.only does not apply; set environment to use it"
        yield Finding("config", True, message)


async def check_identity(database: Database, config: Config) -> list[Finding]:
    own, is_current = identity_of(config), await installed_version(database) == own_schema().version
    remembered = await installation.identity(database) if is_current else None
    if found := mismatch(remembered, own):
        return [Finding("database", False, *found)]
    if remembered == own:
        return [Finding("database", True, f"it belongs to {own}")]
    message = f"from the next start it will belong to {own}, and refuse a daemon that differs"
    return [Finding("database", True, message)]
