"""One pass of the sweeper: a small batch of each chore. It returns whether there may be more."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

import structlog
from prometheus_client import Counter

from actors.sweeper.settings import SweeperSettings
from storage import daemons, presence, receipts, sweeps, throttles
from storage.database import Database, QueryTooSlow

log = structlog.get_logger()

STALE_CLAIMS = Counter("tocsin_stale_claims", "Claims that the sweeper took back.", ["work"])

# Does a batch of the size given, and returns whether there may be more.
Chore = Callable[[int], Awaitable[bool]]
Rescue = Callable[[Database, float, int, int], Awaitable[sweeps.Rescued]]


async def sweep(database: Database, settings: SweeperSettings) -> bool:
    """Takes back stale claims, cancels what has expired, and prunes what is old."""
    retention = settings.retention_days * 86_400
    chores: dict[str, Chore] = {
        "stale events": partial(_rescue, database, settings, "events", sweeps.rescue_events),
        "stale deliveries": partial(
            _rescue, database, settings, "deliveries", sweeps.rescue_deliveries
        ),
        "expiry": partial(sweeps.expire_deliveries, database),
        "inbox changes": partial(sweeps.prune_inbox_changes, database),
        "presence": partial(presence.prune, database),
        "daemons": partial(daemons.prune, database),
        "throttles": partial(throttles.prune, database),
        "replies": partial(receipts.prune_replies, database, retention),
        "pruning": partial(sweeps.prune_events, database, retention),
    }
    may_be_more = False
    for name, chore in chores.items():
        with suppress(QueryTooSlow):  # `status` says so, and the other chores go on.
            may_be_more |= await database.stride(name, sweeps.BATCH_SIZE).take(chore)
    return may_be_more


async def _rescue(
    database: Database, settings: SweeperSettings, work: str, rescue: Rescue, size: int
) -> bool:
    rescued = await rescue(database, settings.stuck_after, settings.max_attempts, size)
    if count := rescued.queued_again + rescued.failed:
        log.warning(
            "stale claims", work=work, queued_again=rescued.queued_again, failed=rescued.failed
        )
        STALE_CLAIMS.labels(work).inc(count)
    return count == size
