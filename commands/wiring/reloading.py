"""Takes up a changed catalog, for `tocsin reload` and SIGHUP."""

from collections.abc import Awaitable, Callable
from typing import Any

import structlog
import trio
from attrs import define, field

from actors.reports.conflicts import conflicts
from actors.rules.catalog.current import CurrentCatalog
from actors.rules.catalog.doubts import doubts_about
from actors.rules.catalog.kinds import Catalog
from actors.runtime.offload import LARGE, compute, owner
from commands.config.settings import Config, ConfigError, load_catalog
from storage.catalog import kinds
from storage.connection.database import Database, DatabaseFailure, QueryTooSlow

log = structlog.get_logger()

FORCE = "`tocsin reload --force` takes it up anyway"
# Seconds between tries of the running catalog on the waiting work: usually, and while the last
# found a conflict or no database. After a slow try it waits longer, to use 5% of the time at most.
USUAL_PAUSE = 600
SHORT_PAUSE = 3
PAUSE_PER_SECOND_SPENT = 20
# Seconds that a start and a reload wait for that try, so that the next status has its result.
WAIT_AT_START = 0.5
WAIT_AT_RELOAD = 5


def read_catalog(config: Config) -> tuple[Catalog, list[str]]:
    """The catalog, and the doubts about it, which it logs. Raises `ConfigError`."""
    catalog = load_catalog(config)
    doubts = list(doubts_about(catalog)) if config.catalog else []
    for doubt in doubts:
        log.warning("doubtful catalog", problem=doubt.problem, fix=doubt.fix)
    return catalog, [f"{doubt.problem}; {doubt.fix}" for doubt in doubts]


class _Refused(Exception):
    """The daemon keeps the catalog that it has. The message says why."""


@define
class Reloader:
    config: Config
    database: Database
    current: CurrentCatalog
    announce: Callable[[], Awaitable[None]]
    refusal: str | None = field(default=None, init=False)  # Of the last reload.
    _conflicts: list[str] = field(factory=list, init=False)
    _stored: Catalog | None = field(default=None, init=False)
    _reloaded: trio.Event = field(factory=trio.Event, init=False)
    _reviewed: trio.Event = field(factory=trio.Event, init=False)
    _lock: trio.Lock = field(factory=trio.Lock, init=False)

    async def reload(self, *, force: bool = False) -> dict[str, Any]:
        """By the time that it answers, this daemon and the others go by the new catalog."""
        async with self._lock:
            try:
                new, reply = await self._examine(force=force)
            except _Refused as refusal:
                self.refusal = str(refusal) if self.config.catalog else None
                log.error("reload refused", error=str(refusal))
                return {"refused": str(refusal)}
            self.refusal = None
            if reply["changed"]:
                self.current.value = new
            await self.announce()
            self._reviewed = trio.Event()
            self._reloaded.set()
            with trio.move_on_after(WAIT_AT_RELOAD):
                await self._reviewed.wait()
        log.info("reloaded", catalog=new.sources.fingerprint, changed=reply["changed"])
        return reply | {"conflicts": self._conflicts}

    async def check(self) -> dict[str, Any]:
        """What `reload` would answer. It changes nothing."""
        async with self._lock:
            try:
                _, reply = await self._examine(force=False)
            except _Refused as refusal:
                return {"refused": str(refusal)}
        return reply | {"conflicts": [] if reply["changed"] else self._conflicts}

    async def _examine(self, *, force: bool) -> tuple[Catalog, dict[str, Any]]:
        if self.config.catalog is None:
            raise _Refused("this daemon has no catalog; set `catalog`, and restart it")
        owner.set("reload")
        old = self.current.value
        try:
            new, doubts = await compute(read_catalog, self.config, size=LARGE)
            is_changed = new.sources.fingerprint != old.sources.fingerprint
            found = await conflicts(self.database, new, old) if is_changed and not force else []
        except ConfigError as error:
            raise _Refused(str(error)) from None
        except DatabaseFailure as error:
            raise _Refused(f"the waiting work could not be checked ({error}); {FORCE}") from None
        except Exception as error:  # No file may bring a running daemon down.
            log.exception("reading the catalog raised")
            raise _Refused(f"{type(error).__name__}: {error}") from None
        if found:
            raise _Refused(f"with the new catalog, {'. Also, '.join(found)}. {FORCE}")
        return new, {
            "fingerprint": new.sources.fingerprint,
            "kinds": len(new.kinds),
            "changed": is_changed,
            "added": sorted(new.kinds.keys() - old.kinds.keys()),
            "removed": sorted(old.kinds.keys() - new.kinds.keys()),
            "doubts": doubts,
        }

    async def watch(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        """Keeps the stored kinds and the known conflicts up to date with the running catalog."""
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._review_repeatedly)
            with trio.move_on_after(WAIT_AT_START):
                await self._reviewed.wait()
            task_status.started()

    async def _review_repeatedly(self) -> None:
        owner.set("review")
        while True:
            self._reloaded, reviewed = trio.Event(), self._reviewed
            started = trio.current_time()
            try:
                await self._review(self.current.value)
                least = (trio.current_time() - started) * PAUSE_PER_SECOND_SPENT
                pause = max(least, SHORT_PAUSE if self._conflicts else USUAL_PAUSE)
            except DatabaseFailure as error:
                pause = USUAL_PAUSE if isinstance(error, QueryTooSlow) else SHORT_PAUSE
            reviewed.set()
            with trio.move_on_after(pause):
                await self._reloaded.wait()

    async def _review(self, catalog: Catalog) -> None:
        if self._stored is not catalog:
            await kinds.store(self.database, catalog.json_schemas)
            self._stored = catalog
        found = await conflicts(self.database, catalog)
        if found and not self._conflicts:
            log.warning("waiting work would fail", conflicts=found)
        self._conflicts = found

    def report(self) -> dict[str, Any]:
        catalog = self.current.value
        return {
            "fingerprint": catalog.sources.fingerprint,
            "kinds": len(catalog.kinds),
            "refusal": self.refusal,
            "conflicts": self._conflicts,
        }
