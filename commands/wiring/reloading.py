"""Takes up a changed catalog, for `tocsin reload` and SIGHUP."""

from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Any

import structlog
import trio
from attrs import define, field

from actors.rules.catalog.current import CurrentCatalog
from actors.rules.catalog.doubts import doubts_about
from actors.rules.catalog.kinds import Catalog
from actors.rules.text.phrasing import counted, some_of
from actors.runtime.offload import LARGE, compute, owner
from commands.config.settings import Config, ConfigError, load_catalog
from storage.batches import releasing
from storage.connection.database import Database, DatabaseUnavailable, QueryTooSlow

log = structlog.get_logger()

FORCE = "`tocsin reload --force` takes it up anyway"


def read_catalog(config: Config) -> tuple[Catalog, list[str]]:
    """The catalog, and the doubts about it, which it logs. Raises `ConfigError`."""
    catalog = load_catalog(config)
    doubts = list(doubts_about(catalog)) if config.catalog else []
    for doubt in doubts:
        log.warning("doubtful catalog", problem=doubt.problem, fix=doubt.fix)
    return catalog, [f"{doubt.problem}; {doubt.fix}" for doubt in doubts]


@define
class Reloader:
    config: Config
    database: Database
    current: CurrentCatalog
    announce: Callable[[], Awaitable[None]]
    refusal: str | None = field(default=None, init=False)  # Of the last reload.
    _turn: trio.Lock = field(factory=trio.Lock, init=False)

    async def reload(self, *, force: bool = False) -> dict[str, Any]:
        """By the time that it answers, this daemon and the others go by the new catalog."""
        if self.config.catalog is None:
            return _refused("this daemon has no catalog; set `catalog`, and restart it")
        async with self._turn:
            owner.set("reload")
            try:
                new, doubts = await compute(read_catalog, self.config, size=LARGE)
            except ConfigError as error:
                self.refusal = str(error)
                return _refused(self.refusal)
            except Exception as error:  # No file may bring a running daemon down.
                log.exception("reading the catalog raised")
                self.refusal = f"{type(error).__name__}: {error}"
                return _refused(self.refusal)
            old = self.current.value
            is_changed = new.sources.fingerprint != old.sources.fingerprint
            self.refusal = await self._loss(old, new) if is_changed and not force else None
            if self.refusal:
                return _refused(self.refusal)
            if is_changed:
                self.current.value = new
            await self.announce()
        log.info("reloaded", catalog=new.sources.fingerprint, changed=is_changed)
        return {
            **self.report(),
            "changed": is_changed,
            "added": sorted(new.kinds.keys() - old.kinds.keys()),
            "removed": sorted(old.kinds.keys() - new.kinds.keys()),
            "doubts": doubts,
        }

    async def _loss(self, old: Catalog, new: Catalog) -> str | None:
        """A file that was cut short can be a valid catalog, and would drop its kinds' batches."""
        try:
            waiting = await releasing.waiting_envelopes(self.database)
        except (DatabaseUnavailable, QueryTooSlow) as error:
            return f"the open batches could not be checked ({error}); {FORCE}"
        lost = Counter[str]()
        for kind, envelope, members in waiting:
            if old.rule(kind, envelope) and not new.rule(kind, envelope):
                lost[kind] += members
        if not lost:
            return None
        return (
            f"the new catalog lacks an envelope of {some_of(sorted(lost))}, "
            f"and would drop {counted(lost.total(), 'waiting notification')}; {FORCE}"
        )

    def report(self) -> dict[str, Any]:
        catalog = self.current.value
        return {
            "fingerprint": catalog.sources.fingerprint,
            "kinds": len(catalog.kinds),
            "refusal": self.refusal,
        }


def _refused(problem: str) -> dict[str, Any]:
    log.error("reload refused", error=problem)
    return {"refused": problem}
