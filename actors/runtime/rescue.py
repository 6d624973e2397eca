"""Queues claimed work again, for the sweeper and for a takeover alike."""

from collections.abc import Collection
from uuid import UUID

import structlog
from prometheus_client import Counter

from storage.connection.database import Database
from storage.erasure import sweeps

log = structlog.get_logger()

STALE_CLAIMS = Counter("tocsin_stale_claims", "Claims that were taken back.", ["work"])


async def rescue(
    database: Database,
    max_attempts: int,
    size: int,
    *,
    stuck_after: float | None = None,
    dead: Collection[UUID] = (),
) -> bool:
    """Takes back claims that are stuck or whose daemons are dead. True if there were any."""
    has_found_any = False
    for work in "events", "deliveries":
        taken = await sweeps.rescue(
            database, work, max_attempts, size, stuck_after=stuck_after, dead=dead
        )
        if taken:
            failed = sum(taken)
            log.warning("stale claims", work=work, queued_again=len(taken) - failed, failed=failed)
            STALE_CLAIMS.labels(work).inc(len(taken))
            has_found_any = True
    return has_found_any
