"""The loop that claims work from the database, for events and for deliveries alike."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from math import inf
from typing import Any, Protocol, TypeVar

import trio
from attrs import define, evolve, field

from actors.runtime.maintenance import next_tick
from actors.runtime.messages import Due
from storage.connection.database import Database, DatabaseUnavailable, QueryTooSlow
from storage.records import Claim, EventQueue, Priority, Queue, Share
from supervision.drain import Drain
from supervision.mailbox import Mailbox
from supervision.yielding import HANDOVER, Yielding

Q = TypeVar("Q", bound=Queue)

BEGINNING = datetime(2000, 1, 1, tzinfo=UTC)
# Leaves room for two renewals to be late before a claim goes stale.
RENEWALS_PER_LEASE = 4
# More than can arrive during one claim, at any rate that one daemon can keep up with.
HINTS = 4096
# The most claims to make or renew in one statement, while none is too slow.
LARGEST_STEP = 4096
# A queue whose smallest claim is too slow is left alone for this many times the time it wasted.
REST = 10
# However often hints ask for a scan, the next waits this many times as long as the last took.
SCAN_REST = 2
# A claim whose answer was lost may yet commit, so this many scans in a row look for its work.
SEARCHES = 5


class Ledger:
    """The claims that this process holds, shared by a claimer and whoever ends its work.

    The claimer enters each claim, and the recorder or fan-out settles it, which frees its slot.
    It outlives both, so that a crash of either loses count of nothing.
    """

    def __init__(self, drain: Drain) -> None:
        self.drain = drain
        self.hints = Mailbox[Due](HINTS)
        self.claims: dict[int, Claim[Queue]] = {}
        self.held: Counter[Queue] = Counter()
        self.shut_out: list[Queue] = []  # They have work, and not one slot.

    def add(self, claims: Collection[Claim[Queue]]) -> None:
        for claim in claims:
            self.claims[claim.token] = claim
            self.held[claim.queue] += claim.weight
        self.drain.begin(len(claims))

    def settle(self, tokens: Collection[int]) -> None:
        """Frees the slots of work whose end has been recorded, and says so to the claimer."""
        for token in tokens:
            claim = self.claims.pop(token)
            self.held[claim.queue] -= claim.weight
            if not self.held[claim.queue]:
                del self.held[claim.queue]
        self.drain.end(len(tokens))
        if self.hints.is_empty:
            self.hints.offer(Due())


class Source(Protocol[Q]):
    async def scan(self) -> Iterable[tuple[Q, datetime]]:
        """Every queue that may have due work, and a time before which it has none."""

    def share_out(self, ready: Sequence[Q], held: Mapping[Q, int]) -> Mapping[Q, int]:
        """How much to claim from each queue now. Leaves out those with no room."""

    async def claim(
        self, shares: Sequence[Share[Q]], named: Collection[int]
    ) -> Collection[Claim[Q]]:
        """Claims the work and hands it to its actor, with no checkpoint in between.

        Quotas are weights, which grow with bytes. It stops once it has the sum of them.
        """

    async def renew(self, claims: Collection[Claim[Q]]) -> None: ...

    async def release_all_but(self, tokens: Collection[int]) -> None:
        """Queues again whatever else this daemon has claimed from here."""


@define(eq=False)
class Claimer:
    """Reads each queue from a moving cursor, and from its start only at each poll.

    While any transaction stays open, PostgreSQL cannot remove the index entries of finished work.
    A claim that always began at the start would have to step over all of them.
    """

    _source: Source[Any]
    _ledger: Ledger
    _database: Database
    _poll_interval: float
    _lease: float
    _yielding: Yielding
    _cursors: dict[Queue, tuple[datetime, int]] = field(factory=dict)
    _named: set[int] = field(factory=set)
    _resting_until: dict[Queue, float] = field(factory=dict)
    _next_scan: float = 0.0
    _earliest_scan: float = 0.0
    _held_back_until: float = inf
    _had_small_work: bool = False
    _searches_left: int = 0
    _actor: str = field(init=False)

    async def run(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        self._actor = trio.lowlevel.current_task().name
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._keep_claims_fresh)
            task_status.started()
            with self._ledger.hints.receiver() as hints:
                while True:
                    self._next_scan = next_tick(self._poll_interval)
                    await self._database.retrying(self._scan)
                    await self._work_until_next_scan(hints)

    async def _work_until_next_scan(self, hints: trio.MemoryReceiveChannel[Due]) -> None:
        while True:
            for hint in self._ledger.hints.take_waiting():
                self._heed(hint)
            if not await self._database.retrying(self._claim):
                with trio.move_on_at(min(self._next_scan, self._held_back_until)):
                    self._heed(await hints.receive())
            if trio.current_time() >= self._next_scan:
                return

    async def _release_lost_claims(self) -> None:
        """No claim is under way meanwhile, so one that the ledger lacks never arrived."""
        with suppress(QueryTooSlow):
            await self._source.release_all_but(list(self._ledger.claims))
        self._searches_left -= 1

    async def _scan(self) -> None:
        if self._searches_left:
            await self._release_lost_claims()
        if self._ledger.drain.is_requested:
            return
        now = trio.current_time()
        self._resting_until = {each: end for each, end in self._resting_until.items() if end > now}
        with suppress(QueryTooSlow), self._database.watching(f"{self._actor} scan"):
            found = {queue: (since, 0) for queue, since in await self._source.scan()}
            # Those that were waiting keep their turns.
            self._cursors = {each: found[each] for each in self._cursors if each in found} | found
        ended = trio.current_time()
        self._earliest_scan = ended + SCAN_REST * (ended - now)

    def _heed(self, hint: Due) -> None:
        if hint.is_anywhere:
            self._next_scan = min(self._next_scan, self._earliest_scan)
        if hint.event_id is not None:
            self._named.add(hint.event_id)
        if hint.queue is not None:
            cursor = (hint.since or BEGINNING, 0)
            self._cursors[hint.queue] = min(cursor, self._cursors.get(hint.queue, cursor))

    async def _claim(self) -> bool:
        """False if there was nothing to ask for, or no room."""
        self._held_back_until = inf
        if self._ledger.drain.is_requested:
            return False
        held = self._ledger.held
        ready = [queue for queue in self._cursors if queue not in self._resting_until]
        quotas = self._source.share_out(ready, held)
        self._ledger.shut_out = [each for each in ready if each not in quotas and each not in held]
        quotas = self._small_first(quotas)
        if not quotas and not self._named:
            return False

        batch_size = self._database.batch_size(f"{self._actor} claims", LARGEST_STEP)
        shares, room = [], batch_size.size
        for queue, quota in quotas.items():
            if room:
                shares.append(Share(queue, self._cursors[queue], min(quota, room)))
                room -= shares[-1].quota
        try:
            await self._take(shares, self._named)
            batch_size.note_success()
        except QueryTooSlow:
            if all([await self._can_claim_one(share) for share in shares]):
                batch_size.note_timeout(batch_size.size - room)
        self._named = set()
        return True

    def _small_first(self, quotas: Mapping[Queue, int]) -> Mapping[Queue, int]:
        """Tells bulk work when to pause, and leaves it out of the claim meanwhile.

        A small event counts until it ends. A delivery counts only until it is claimed, since it
        then mostly waits for its provider.
        """
        events = (queue for queue in self._ledger.held if isinstance(queue, EventQueue))
        has_small_work = any(each.priority <= Priority.DIRECT for each in (*quotas, *events))
        # Noting small work may begin the next pause at once, so bulk work must get in before it.
        is_between_pauses = self._had_small_work and not self._yielding.is_pausing
        self._had_small_work = has_small_work
        self._yielding.note(self, has_small_work)
        if is_between_pauses or not self._yielding.is_pausing:
            return quotas
        kept = {queue: quota for queue, quota in quotas.items() if queue.priority < Priority.BULK}
        if len(kept) < len(quotas):
            self._held_back_until = trio.current_time() + HANDOVER
        return kept

    async def _can_claim_one(self, share: Share[Queue]) -> bool:
        """Tells a claim that was too large from a queue that is slow at any size."""
        started = trio.current_time()
        with suppress(QueryTooSlow), self._database.watching(f"{self._actor} queue"):
            await self._take([evolve(share, quota=1)], ())
            return True
        now = trio.current_time()
        self._resting_until[share.queue] = now + REST * (now - started)
        return False

    async def _take(self, shares: Sequence[Share[Queue]], named: Collection[int]) -> None:
        try:
            with self._ledger.drain.claiming():
                claims = await self._source.claim(shares, named)
                self._ledger.add(claims)
        except (DatabaseUnavailable, trio.Cancelled):
            self._searches_left = SEARCHES
            raise
        self._move_cursors(shares, [claim for claim in claims if claim.id not in named])

    def _move_cursors(self, shares: Sequence[Share[Queue]], claims: Iterable[Claim[Queue]]) -> None:
        taken: Counter[Queue] = Counter()
        for claim in claims:
            taken[claim.queue] += claim.weight
            self._cursors[claim.queue] = max(self._cursors[claim.queue], (claim.due_at, claim.id))
        # Heavy rows in one queue may have used up the quotas of those after it.
        is_full = taken.total() >= sum(share.quota for share in shares)
        for share in shares:
            if is_full and not taken[share.queue]:
                continue
            # A queue that has had its turn goes to the back; one that ran dry waits for a hint.
            cursor = self._cursors.pop(share.queue)
            if is_full or taken[share.queue] >= share.quota:
                self._cursors[share.queue] = cursor

    async def _keep_claims_fresh(self) -> None:
        batch_size = self._database.batch_size(f"{self._actor} renewals", LARGEST_STEP)
        while True:
            await trio.sleep(self._lease / RENEWALS_PER_LEASE)
            await batch_size.work_through(
                list(self._ledger.claims.values()),
                lambda some: self._database.retrying(self._source.renew, some),
            )
