"""Tries a catalog on the work that waits for one: for `reload`, `doctor` and the verdict."""

from collections import Counter
from collections.abc import Sequence

from attrs import define, field

from actors.rules.catalog.kinds import BUILT_IN_KINDS, Catalog
from actors.rules.errors import PlanError, quoted
from actors.rules.parsing.payloads import parse_payload
from actors.rules.planning.batches import batch_envelope
from actors.rules.planning.plans import build_plan, declared_kind
from actors.rules.text.phrasing import counted, some_of
from actors.runtime.faults import INTERNAL_ERROR
from actors.runtime.offload import compute
from storage.batches.records import Purpose
from storage.catalog import waiting
from storage.catalog.waiting import Waiting
from storage.connection.database import Database
from storage.records import INBOX

PAYLOADS_PER_QUERY = 50
# Of the events of one kind that have the same fields. The rest are only checked by `fields`, since
# rendering a million reminders would take many minutes, and they seldom differ.
MOST_RENDERED = 1000
MOST_SHOWN = 10


@define
class Conflict:
    """The waiting work of one kind that a catalog would fail. `cause` is that of the first."""

    kind: str
    is_batched: bool
    cause: str
    count: int = 0
    events: list[int] = field(factory=list)

    def __str__(self) -> str:
        work = counted(self.count, "waiting notification" if self.is_batched else "scheduled event")
        ids = some_of([str(each) for each in dict.fromkeys(self.events)])
        events = "event" if len(set(self.events)) == 1 else "events"
        return f"{work} of {quoted(self.kind)} would fail ({events} {ids}): {self.cause}"


async def conflicts(database: Database, catalog: Catalog, old: Catalog | None = None) -> list[str]:
    """A line for each kind. It leaves out the work that would fail with the `old` catalog too."""
    work = [*await waiting.scheduled(database, BUILT_IN_KINDS), *await waiting.batched(database)]
    found: dict[tuple[str, bool], Conflict] = {}
    trial = _Trial(catalog, old)
    for start in range(0, len(work), PAYLOADS_PER_QUERY):
        page = work[start : start + PAYLOADS_PER_QUERY]
        for each, payload in zip(page, await waiting.payloads(database, page), strict=True):
            if cause := await compute(trial.new_failure, each, payload, size=len(payload or "")):
                key = each.kind, each.batch is not None
                conflict = found.setdefault(key, Conflict(*key, cause))
                conflict.count += each.members
                conflict.events.append(each.event_id)
    lines = [str(each) for each in found.values()]
    more = [f"and {len(lines) - MOST_SHOWN:,} more like these"] if len(lines) > MOST_SHOWN else []
    return lines[:MOST_SHOWN] + more


@define
class _Trial:
    catalog: Catalog
    old: Catalog | None
    _rendered: Counter[Sequence[object]] = field(factory=Counter)

    def new_failure(self, work: Waiting, payload: str | None) -> str | None:
        cause = self._failure(self.catalog, work, payload)
        return None if cause and self.old and self._failure(self.old, work, payload) else cause

    def _failure(self, catalog: Catalog, work: Waiting, text: str | None) -> str | None:
        batch = work.batch
        if batch and not catalog.rule(batch.kind, batch.envelope):
            return f"the catalog lacks its envelope {(batch.envelope or '').partition(' ')[0]}"
        # A delayed message has its text, and so has the push of an inbox row.
        has_text = batch and (batch.purpose is not Purpose.BATCH or INBOX in (batch.envelope or ""))
        if text is None or has_text:
            return None
        try:
            payload = parse_payload(text)
            likeness = catalog is self.old, work.kind, batch, *payload
            if self._rendered[likeness] < MOST_RENDERED:
                if batch:
                    batch_envelope(catalog, batch, [text], 1)
                else:
                    build_plan(catalog, work.kind, payload)
                    catalog.dedup_key(work.kind, payload)
                self._rendered[likeness] += 1
            elif not batch:
                declared_kind(catalog, work.kind).validate(payload)
        except PlanError as error:
            return str(error)
        except Exception as error:  # A poison event is reported alone, as it would fail alone.
            return f"{INTERNAL_ERROR}: {type(error).__name__}"
        return None
