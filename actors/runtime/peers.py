"""The work that this daemon leaves to others, whose catalogs have what its own lacks.

It learns of their catalogs at each heartbeat, and asks again before it gives anything up for lost.
What it has learnt keeps that work out of its claims, so that nothing behind has to wait.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from uuid import uuid4

from actors.rules.catalog.current import CurrentCatalog
from actors.rules.catalog.identities import successor
from actors.rules.catalog.kinds import Catalog
from storage.batches.records import BatchKey
from storage.connection import daemons
from storage.connection.database import Connection, Database


class Peers:
    def __init__(self, database: Database, catalog: CurrentCatalog) -> None:
        self.own_id = uuid4()
        self.catalog = catalog
        self._database = database
        self._theirs: Mapping[str, set[str]] = {}  # Identities of envelopes, by kind.
        self._envelopes_met: set[tuple[str, str]] = set()

    @property
    def kinds_left(self) -> list[str]:
        return [kind for kind in self._theirs if not self.catalog.value.knows(kind)]

    @property
    def envelopes_left(self) -> list[str]:
        """Each is a kind, a space, and an envelope's identity."""
        return [
            f"{kind} {envelope}"
            for kind, envelope in self._envelopes_met
            if self._has_envelope(kind, envelope) and not self.catalog.value.rule(kind, envelope)
        ]

    async def refresh(self) -> None:
        await self._database.transact(self._look)

    async def take_kinds(self, unknown: Collection[str]) -> set[str]:
        """Which of these kinds another running daemon knows."""
        if any(kind not in self._theirs for kind in unknown):
            await self.refresh()
        return self._theirs.keys() & unknown

    async def take_batches(
        self, connection: Connection, keys: Mapping[int, BatchKey], catalog: Catalog
    ) -> set[int]:
        """The ids of those batches whose envelope `catalog` lacks, and another daemon has."""
        lacking = {
            batch_id: (key.kind, key.envelope)
            for batch_id, key in keys.items()
            if key.kind and key.envelope and not catalog.rule(key.kind, key.envelope)
        }
        if lacking:
            await self._look(connection)
        taken = {each for each in set(lacking.values()) if self._has_envelope(*each)}
        self._envelopes_met |= taken
        return {batch_id for batch_id, each in lacking.items() if each in taken}

    def _has_envelope(self, kind: str, envelope: str) -> bool:
        return successor(envelope, self._theirs.get(kind, ())) is not None

    async def _look(self, connection: Connection) -> None:
        own = self.catalog.value.sources.fingerprint
        theirs: dict[str, set[str]] = defaultdict(set)
        for kinds in await daemons.other_catalogs(connection, self.own_id, own):
            for kind, envelopes in kinds.items():
                theirs[kind].update(envelopes)
        self._theirs = dict(theirs)
