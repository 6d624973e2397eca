"""The fan-out actor: a task for each claimed event, which ends by settling its claim."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import product

import structlog
import trio
from attrs import define, evolve, field
from prometheus_client import Counter

from actors.fanout.policy import Policy
from actors.fanout.routing import Misplaced, route_event
from actors.fanout.sequencer import Position, Sequencer
from actors.fanout.sizes import BROADCAST, DIRECT, Overflow, SizeClass
from actors.fanout.store import Store
from actors.fanout.walk import Walk
from actors.rules.errors import PlanError
from actors.rules.planning.targets import sole_addressee
from actors.runtime.application_queries import ApplicationQueries, NotQuick
from actors.runtime.claims import Ledger
from actors.runtime.faults import INTERNAL_ERROR, log_fault
from actors.runtime.messages import Due
from actors.runtime.offload import LARGE, compute, owner, when_slow
from actors.runtime.peers import Peers
from storage.connection.database import Database, QueryTooSlow
from storage.directory.application_queries import QueryError
from storage.erasure import replacements
from storage.fanout import events
from storage.fanout.pages import Page, PageResult
from storage.operations import recovery
from storage.records import Claim, Event, EventQueue
from supervision.batcher import Call
from supervision.mailbox import Mailbox
from supervision.yielding import LongWork, Yielding, doing

EVENTS = Counter("tocsin_events", "Events whose fan-out has ended.", ["status"])
NOTIFICATIONS = Counter("tocsin_notifications", "Inbox rows written.")
SKIPS = Counter("tocsin_skips", "Recipients skipped, wholly or for one medium.", ["reason"])
# The library takes longer to find a label's counter than to add to it.
_events, _skips = cache(EVENTS.labels), cache(SKIPS.labels)

log = structlog.get_logger()

# Seconds before an event that raised is tried again, times its attempts so far.
RETRY_STEP = 0.5
# Those steps add up to an hour, in which a `still` that fails can be mended.
STILL_ATTEMPTS = 120


def count_page(page: Page) -> None:
    NOTIFICATIONS.inc(page.inserted)
    reasons: dict[str | None, int] = defaultdict(int)
    for skip in page.skips:
        reasons[skip.reason] += 1
    for (_, push_skip), users in page.inbox.items():
        reasons[push_skip] += len(users)
    for reader in page.readers.values():
        reasons[reader.kept_on_row] += 1
    for reason, count in reasons.items():
        if reason:
            _skips(reason).inc(count)
    if page.progress is None:
        _events("done").inc()


@define(kw_only=True)
class Fanout:
    """Direct and critical events use `database`. The rest use `bulk_database`, out of their way."""

    policy: Policy
    peers: Peers
    size_classes: Sequence[SizeClass]
    database: Database
    bulk_database: Database
    queries: ApplicationQueries
    claimed: Mailbox[Event]
    ledger: Ledger
    claimers: Mapping[str, Mailbox[Due]]  # By platform.
    releaser: Mailbox[Due]
    yielding: Yielding
    _unsettled: dict[int, Event] = field(factory=dict, init=False)

    async def run(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        async with trio.open_nursery() as nursery:
            sequencer = Sequencer()
            stores = {}
            for is_critical, size in product([True, False], self.size_classes):
                is_small = size.name == DIRECT or (is_critical and size.overflow is not None)
                database = self.database if is_small else self.bulk_database
                stores[is_critical, size.name] = Store(
                    nursery, database, self.queries, size, self.policy
                )
            task_status.started()
            nursery.start_soon(self._retry_after_faults)

            for event in list(self._unsettled.values()):  # Left by a crash.
                await self._try_later(event, "fan-out was restarted")
                self._settle(event)
            async for event in self.claimed.receiver():
                for each in event, *self.claimed.take_waiting():
                    self._unsettled[each.claim.token] = each
                    queue = each.claim.queue
                    position = sequencer.take(queue)
                    nursery.start_soon(self._handle, each, stores[queue.slots], position)

    async def _retry_after_faults(self) -> None:
        """This daemon may be the mended one."""
        retry = partial(recovery.retry_events, dry_run=False)
        with suppress(QueryTooSlow):  # `tocsin retry` can still do it.
            only = recovery.Filter(reason=f"{INTERNAL_ERROR}: ")
            await self.bulk_database.retrying(retry, self.bulk_database, only)

    async def _handle(self, event: Event, store: Store, position: Position) -> None:
        size = store.size
        if size.overflow is None:
            position.end()  # Broadcasts page side by side.
        elif len(event.payload) >= LARGE:
            position.end()  # It may take seconds to read.
        when_slow.set(position.end)
        owner.set(event.claim.queue.partition)
        try:
            try:
                if event.attempts >= self.policy.max_attempts:
                    await self._note_addressee(event)  # If this attempt kills us, it has failed.
                if not await self._page_through(event, store, position):
                    await self._move(event, size.name, store, position)
            except NotQuick:
                await self._move(event, size.overflow or size.name, store, position)
            except Overflow as overflow:
                larger = size.overflow or size.name
                if overflow.recipients > self.size_classes[-2].page_size:
                    larger = BROADCAST
                await self._move(event, larger, store, position)
            except Misplaced as misplaced:
                await self._place(event, misplaced.workspace)
            finally:
                position.end()
        except PlanError as error:
            await self._fail(event, str(error))
        except QueryError as error:
            await self._try_later(event, f"its `still` failed: {error}", STILL_ATTEMPTS)
        except QueryTooSlow as error:
            await self._try_later(event, f"one of its queries is too slow: {error}")
        except Exception as error:  # A poison event fails alone.
            fault = log_fault(error, event_id=event.id, kind=event.kind)
            await self._try_later(event, f"{INTERNAL_ERROR}: {fault}: {error}")
        self._settle(event)

    async def _page_through(self, event: Event, store: Store, position: Position) -> bool:
        """False if it stopped early, and should be claimed again.

        An event with a slow query leaves the small size classes. In the last it gets smaller pages,
        and spends an attempt only when those cannot help.
        """
        walk, page_size, policy = None, store.page_size.size, self.policy.pinned()
        if not policy.catalog.knows(event.kind) and await self._is_known_elsewhere(event.kind):
            return False
        try:
            with self.database.watching("fanout"):
                routed = await route_event(event, store, policy)
                walk = Walk(event, routed, store, policy, position.at_throttle)
                if walk.is_past_inboxes or (walk.may_be_slow and store.size.name != DIRECT):
                    position.end()  # It has no rows to keep in order, or may be slow to find them.
                is_bulk = store.size.name == BROADCAST and not routed.route.critical
                with doing(None if store.size.name == DIRECT else LongWork(self.yielding, is_bulk)):
                    return await self._commit_pages(walk, store, position)
        except QueryTooSlow as error:
            if store.size.overflow:
                raise Overflow from error
            if walk is None or page_size == 1:
                raise
            store.page_size.note_timeout(page_size)
            return False

    async def _is_known_elsewhere(self, kind: str) -> bool:
        taken = await self.database.retrying(self.peers.take_kinds, [kind])
        return bool(taken) or self.policy.catalog.knows(kind)  # A reload may have come meanwhile.

    async def _commit_pages(self, walk: Walk, store: Store, position: Position) -> bool:
        """False for a drain, a retraction, a claim that was lost, or a slot that is wanted."""
        page = await walk.next_page()
        while True:
            committing: Call[Page, PageResult | None] = Call(page)
            position.do(partial(store.pages.add, committing))
            if walk.is_past_inboxes:
                position.end()
            following = await walk.next_page() if walk.can_read_ahead else None
            if (result := await committing.wait()) is None:
                database = store.database
                await database.retrying(replacements.end_if_replaced, database, page.event.id)
                return False
            store.page_size.note_success()
            self._announce(page, result)
            if page.progress is None:
                return True
            if self.ledger.drain.is_requested or (
                walk.can_be_passed_on and self._is_slot_wanted(page.event, store.size)
            ):
                return False
            page = following or await walk.next_page()

    def _is_slot_wanted(self, event: Event, size: SizeClass) -> bool:
        """A partition with several broadcasts under way gives up one to another that has none."""
        queue = event.claim.queue
        return (
            size.overflow is None
            and self.ledger.held[queue] > event.claim.weight
            and any(
                isinstance(other, EventQueue) and other.slots == queue.slots
                for other in self.ledger.shut_out
            )
        )

    def _announce(self, page: Page, result: PageResult) -> None:
        count_page(page)
        for queue in result.queues:
            self.claimers[queue.platform].offer(Due(queue, result.at))
        if result.has_due_batches:
            self.releaser.offer(Due())
        if result.next_event is not None:
            self.ledger.hints.offer(Due(event_id=result.next_event))

    async def _move(self, event: Event, size_class: str, store: Store, position: Position) -> None:
        claim = event.claim
        moving: Call[tuple[Claim[EventQueue], str], None] = Call((claim, size_class))
        position.do(partial(store.moves.add, moving))
        position.end()
        await moving.wait()
        self.ledger.hints.offer(Due(evolve(claim.queue, size_class=size_class), claim.due_at))

    async def _place(self, event: Event, workspace: str) -> None:
        """Its key and message take their turns in that workspace, so it is claimed again there."""
        claim = event.claim
        if queue := await self.database.retrying(events.place, self.database, claim, workspace):
            self.ledger.hints.offer(Due(queue, claim.due_at))

    async def _try_later(self, event: Event, error: str, attempts: int | None = None) -> None:
        if event.attempts >= (attempts or self.policy.max_attempts):
            await self._fail(event, error)
            return
        database, after = self.database, RETRY_STEP * event.attempts
        with suppress(QueryTooSlow):  # The claim goes stale, and the sweeper takes it back.
            await database.retrying(events.try_later, database, event.claim, after, error)

    async def _note_addressee(self, event: Event) -> None:
        """A failed event keeps its payload for `retry`, so `delete_user` must find it."""
        database, catalog, payload = self.database, self.policy.catalog, event.payload
        found = await compute(sole_addressee, catalog, event.kind, payload, size=len(payload))
        await database.retrying(events.note_addressee, database, event.claim, found)

    async def _fail(self, event: Event, error: str) -> None:
        with suppress(QueryTooSlow):
            await self._note_addressee(event)
            database = self.database
            if next_event := await database.retrying(events.fail, database, event.claim, error):
                self.ledger.hints.offer(Due(event_id=next_event))
            log.warning("event failed", event_id=event.id, kind=event.kind, error=error)
            _events("failed").inc()

    def _settle(self, event: Event) -> None:
        del self._unsettled[event.claim.token]
        self.ledger.settle([event.claim.token])
