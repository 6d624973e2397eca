"""The database as one event's task sees it. Tasks share round trips without knowing it."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TypeVar

import trio
from attrs import evolve

from actors.fanout.commit import Committer
from actors.fanout.policy import Policy
from actors.fanout.sizes import SizeClass
from actors.runtime.application_queries import ApplicationQueries
from storage.connection.database import Database, QueryTooSlow
from storage.directory import presence, workspaces
from storage.fanout import events, facts, throttles
from storage.fanout.pages import Page
from storage.records import Context, Event
from supervision.batcher import Batcher

Request = TypeVar("Request")
Reply = TypeVar("Reply")

# Small enough to keep a shared transaction to a few tens of milliseconds.
EVENTS_PER_BATCH = 200
ROWS_PER_BATCH = 1000
WORDINGS_PER_BATCH = 50  # Each may have 64 KiB.
TEXT_PER_ROW = 4096


class Store:
    """For the events of one size class."""

    def __init__(
        self,
        nursery: trio.Nursery,
        database: Database,
        queries: ApplicationQueries,
        size: SizeClass,
        policy: Policy,
        is_dry_run: bool = False,
    ) -> None:
        """Its batchers run in `nursery`."""
        self._nursery = nursery
        self.database = database
        self.queries = queries
        self.size = size
        self.page_size = database.batch_size("fanout recipients per page", size.page_size)
        self._contexts = self._batcher("contexts", facts.contexts, EVENTS_PER_BATCH)
        self.handles = self._batcher(
            "handles", facts.users_by_handle, ROWS_PER_BATCH, lambda request: len(request.handles)
        )
        self.recipients = self._batcher(
            "recipients",
            facts.recipients,
            4 * ROWS_PER_BATCH,  # Small events ask for far more rows than they get.
            lambda request: max(
                request.size or len(request.ids), (request.most_text or 0) // (2 * TEXT_PER_ROW)
            ),
        )
        self.audience_sizes = self._batcher("sizes", facts.audience_sizes, EVENTS_PER_BATCH)
        self.address_statuses = self._batcher(
            "address_statuses", facts.address_statuses, ROWS_PER_BATCH, len
        )
        self.wordings = self._batcher("wordings", workspaces.wordings, WORDINGS_PER_BATCH)
        self.active = self._batcher("presence", presence.active, ROWS_PER_BATCH, len)
        self.throttles = self._batcher(
            "throttles",
            throttles.would_admit if is_dry_run else throttles.admit,
            ROWS_PER_BATCH,
            lambda request: len(request.recipients),
        )
        self.pages = Committer(
            policy, partial(self._batcher, max_weight=ROWS_PER_BATCH, weigh=_page_weight)
        )
        self.moves = self._batcher("moves", events.move, EVENTS_PER_BATCH)

    async def context(self, event: Event) -> Context:
        context = await self._contexts.ask(event)
        if self.size.overflow or len(context.repliers) < facts.REPLIERS_IN_CONTEXT:
            return context
        repliers = list(context.repliers)
        batch_size = self.database.batch_size("fanout repliers", 4 * ROWS_PER_BATCH)

        async def read(most: int) -> list[str]:
            database = self.database
            return await database.retrying(facts.repliers, database, event, repliers[-1], most)

        while more := await batch_size.run(read):
            repliers += more
        return evolve(context, repliers=repliers)

    def _batcher(
        self,
        name: str,
        query: Callable[[Database, Sequence[Request]], Awaitable[Sequence[Reply]]],
        max_weight: int,
        weigh: Callable[[Request], int] = lambda _: 1,
    ) -> Batcher[Request, Reply]:
        """Its batches shrink when one is too slow. A request that is slow alone gets the error."""
        batch_size = self.database.batch_size(f"fanout {name}", max_weight)

        async def answer_all(batch: Sequence[Request]) -> Sequence[Reply]:
            try:
                replies = await self.database.retrying(query, self.database, batch)
                batch_size.note_success()
                return replies
            except QueryTooSlow:
                if len(batch) > 1:
                    batch_size.note_timeout(batch_size.size)
                raise
            finally:
                batcher.max_weight = batch_size.size

        batcher = Batcher(answer_all, weigh=weigh, max_weight=batch_size.size)
        self._nursery.start_soon(batcher.serve)
        return batcher


def _page_weight(page: Page) -> int:
    text = sum(content.size for content in page.variants)
    if page.calls_webhooks or page.rewrites_message or page.kept_payload:
        text += len(page.event.payload)
    return page.size + text // TEXT_PER_ROW
