"""Queues claimed work again, for the sweeper and for a takeover alike."""

from collections.abc import Collection
from uuid import UUID

import structlog
from prometheus_client import Counter

from storage.connection.database import Database
from storage.erasure import sweeps

log = structlog.get_logger()

STALE_CLAIMS = Counter("tocsin_stale_claims", "Claims that were taken back.", ["work"])
WORK = {"events": sweeps.rescue_events, "deliveries": sweeps.rescue_deliveries}


async def rescue(
    database: Database,
    work: str,
    max_attempts: int,
    size: int,
    *,
    stuck_after: float | None = None,
    dead: Collection[UUID] = (),
) -> int:
    """Takes back up to `size` claims that are stuck or whose daemons are dead, and counts them."""
    rescued = await WORK[work](database, stuck_after, max_attempts, size, dead)
    if count := rescued.queued_again + rescued.failed:
        log.warning(
            "stale claims", work=work, queued_again=rescued.queued_again, failed=rescued.failed
        )
        STALE_CLAIMS.labels(work).inc(count)
    return count
