"""The sweeper's jobs: it takes back stale claims, cancels what has expired, and prunes old rows."""

from functools import partial

from actors.media import all_platforms
from actors.rules import caching
from actors.runtime.maintenance import Job
from actors.runtime.rescue import rescue
from actors.sweeper.settings import SweeperSettings
from storage.connection.database import Database
from storage.erasure import sweeps


def sweeper_jobs(database: Database, settings: SweeperSettings) -> list[Job]:
    retention = settings.retention_days * 86_400
    stuck = partial(rescue, database, settings.max_attempts, stuck_after=settings.stuck_after)
    return [
        Job("caches", _empty_caches),
        Job("stale claims", stuck),
        Job("stale sends", partial(sweeps.expire_stale, database, all_platforms())),
        Job("pruning", partial(sweeps.prune_events, database, retention)),
        *(
            Job(name.replace("_", " "), partial(sweeps.prune, database, name, retention))
            for name in (*sweeps.PRUNING, *sweeps.LIFETIMES)
        ),
    ]


async def _empty_caches(_size: int) -> None:
    caching.forget_all()  # Text that has been erased must not live on in a cache.
