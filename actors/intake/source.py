"""Claims events. Each size class shares its own slots among the partitions that wait for them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from math import ceil

from attrs import define, evolve, field

from actors.runtime.claims import BEGINNING
from actors.runtime.messages import Due
from actors.runtime.peers import Peers
from storage.connection.database import Database
from storage.fanout import events
from storage.records import Claim, Event, EventQueue, Share
from supervision.mailbox import Mailbox


@define(eq=False)
class EventSource:
    """`capacities` gives each size class its slots, and how many of them one partition may hold."""

    _database: Database
    _capacities: Mapping[str, tuple[int, int]]
    _claimed: Mailbox[Event]
    _hints: Mailbox[Due]
    _peers: Peers
    _reached: dict[EventQueue, tuple[datetime, int]] = field(factory=dict)

    async def scan(self) -> Iterable[tuple[EventQueue, datetime]]:
        return await events.scan(self._database)

    def share_out(
        self, ready: Sequence[EventQueue], held: Mapping[EventQueue, int]
    ) -> Mapping[EventQueue, int]:
        taken: Counter[tuple[bool, str]] = Counter()
        for queue, weight in held.items():
            taken[queue.slots] += weight
        rivals = defaultdict(list)
        for queue in sorted(ready, key=lambda queue: (not queue.is_critical, held.get(queue, 0))):
            rivals[queue.slots].append(queue)

        quotas = {}
        for slots, queues in rivals.items():
            capacity, partition_capacity = self._capacities[queues[0].size_class]
            free = capacity - taken[slots]
            for position, queue in enumerate(queues):
                even_share = ceil(free / (len(queues) - position))
                if (quota := min(even_share, partition_capacity - held.get(queue, 0))) > 0:
                    quotas[queue] = quota
                    free -= quota
        return quotas

    async def claim(
        self, shares: Sequence[Share[EventQueue]], named: Collection[int]
    ) -> Collection[Claim[EventQueue]]:
        gapless = list(map(self._without_gap, shares))
        peers = self._peers
        claimed = await events.claim(
            self._database, gapless, named, peers.kinds_left, peers.own_id, self._go_on_after
        )
        for event in sorted(claimed, key=lambda event: _place(event.claim)):
            self._claimed.put(event)
            if event.id not in named:
                self._note_reached(event.claim.queue, _place(event.claim))
        return [event.claim for event in claimed]

    def _go_on_after(self, queue: EventQueue, place: tuple[datetime, int]) -> None:
        """The claimer gets less than it asked for, and would take the queue to have run dry."""
        self._note_reached(queue, place)
        self._hints.offer(Due(queue, place[0]))

    def _note_reached(self, queue: EventQueue, place: tuple[datetime, int]) -> None:
        self._reached[queue] = max(place, self._reached.get(queue, place))

    def _without_gap(self, share: Share[EventQueue]) -> Share[EventQueue]:
        """A hint for one event must not let it pass an earlier one that awaits its label."""
        reached = self._reached.get(share.queue, (BEGINNING, 0))
        return evolve(share, after=min(share.after, reached))

    async def release_all_but(self, tokens: Collection[int]) -> None:
        await events.release(self._database, self._peers.own_id, tokens)

    async def renew(self, claims: Collection[Claim[EventQueue]]) -> None:
        await events.renew(self._database, claims)


def _place(claim: Claim[EventQueue]) -> tuple[datetime, int]:
    return claim.due_at, claim.id
