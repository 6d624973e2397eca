"""The one claim-send-record pipeline. Each medium runs a copy of its own.

claimer ══ batches ══▶ sender ══ ended attempts ══▶ recorder ── frees the slots ──▶ claimer

The claimer and the recorder share a `Ledger`: one enters each claim, and the other settles it.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

from actors.delivery.attempts import Batch
from actors.delivery.dispatcher import Dispatcher
from actors.delivery.failover import ProviderDispatcher
from actors.delivery.last_check import LastCheck
from actors.delivery.limits import PipelineLimits, share_out
from actors.delivery.recorder import Attempt, Recorder
from actors.delivery.sender import Sender
from actors.runtime.claims import Claimer, Ledger, Source
from actors.runtime.peers import Peers
from storage.connection.database import Database
from storage.delivery import deliveries
from storage.records import Claim, Delivery, DeliveryQueue, Outcome, Priority, Share, Verdict
from supervision.drain import Drain
from supervision.mailbox import Mailbox
from supervision.yielding import Yielding


class Pipeline:
    def __init__(
        self,
        platforms: Collection[str],
        dispatcher: Dispatcher[Any],
        check: LastCheck,
        limits: PipelineLimits,
        database: Database,
        drain: Drain,
        peers: Peers,
        yielding: Yielding,
        make_claimer: Callable[[Source[Any], Ledger], Claimer],
    ) -> None:
        self._platforms = platforms
        self._dispatcher = dispatcher
        self._limits = limits
        self._database = database
        self._peers = peers
        self._accounts = dispatcher.accounts if isinstance(dispatcher, ProviderDispatcher) else None
        # No more is ever claimed than this, so neither mailbox can be full. It is twice the slots,
        # since claims move to the tenants' slots when they turn out to be a tenant's.
        self._most_claims = 2 * (limits.concurrency + limits.for_tenants.concurrency)
        self._batches = Mailbox[Batch](self._most_claims)
        self._ended = Mailbox[Attempt](self._most_claims)
        ledger = Ledger(drain)
        self.hints = ledger.hints
        self.claimer = make_claimer(self, ledger)
        self.sender = Sender(dispatcher, check, self._batches, self._ended, yielding)
        self.recorder = Recorder(database, ledger, self._ended, limits)

    async def scan(self) -> Iterable[tuple[DeliveryQueue, datetime]]:
        return await deliveries.scan(self._database, self._platforms)

    def share_out(
        self, ready: Sequence[DeliveryQueue], held: Mapping[DeliveryQueue, int]
    ) -> Mapping[DeliveryQueue, int]:
        if self._accounts is None:
            return share_out(ready, held, self._limits, self._allowance)
        quotas: dict[DeliveryQueue, int] = {}
        if 2 * sum(held.values()) > self._most_claims:
            return quotas
        is_a_tenants = self._accounts.is_a_tenants
        for of_tenants, limits in (False, self._limits), (True, self._limits.for_tenants):
            queues = [q for q in ready if is_a_tenants(q.concurrency_key) == of_tenants]
            taken = {q: n for q, n in held.items() if is_a_tenants(q.concurrency_key) == of_tenants}
            quotas |= share_out(queues, taken, limits, self._allowance, self._is_proven)
        return quotas

    async def claim(
        self, shares: Sequence[Share[DeliveryQueue]], named: Collection[int]
    ) -> Collection[Claim[DeliveryQueue]]:
        claimed = await deliveries.claim(
            self._database,
            shares,
            self._peers.envelopes_left,
            self._peers.own_id,
            self._limits.bytes_per_slot,
        )
        batches: dict[tuple[Priority, int], list[Delivery[Any]]] = defaultdict(list)
        size = 0
        for each in claimed:
            if each.obsolete:
                self._ended.put((each.delivery, Outcome(Verdict.CANCELLED, each.obsolete)))
            else:
                size += len(each.delivery.call_body or each.delivery.content.body)
                part = size // self._limits.batch_bytes
                batches[each.delivery.priority, part].append(each.delivery)
        for key in sorted(batches):
            self._batches.put(batches[key])
        return [each.claim for each in claimed]

    async def release_all_but(self, tokens: Collection[int]) -> None:
        await deliveries.release(self._database, self._peers.own_id, tokens, self._platforms)

    async def renew(self, claims: Collection[Claim[DeliveryQueue]]) -> None:
        await deliveries.renew(self._database, claims)

    def _is_proven(self, queue: DeliveryQueue) -> bool:
        return bool(self._accounts and self._accounts.is_proven(queue.concurrency_key))

    def _allowance(self, queue: DeliveryQueue) -> int | None:
        return self._dispatcher.allowance(queue.platform, queue.concurrency_key)
