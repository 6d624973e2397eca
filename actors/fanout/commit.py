"""Commits each page in one transaction with its cursor. Pages that arrive together share one."""

from collections.abc import Callable, Collection, Sequence
from functools import partial

import trio
from attrs import evolve

from actors.batches.joining import join
from actors.batches.rows import RowTexts, Unworded, foresee_rows, join_rows
from actors.fanout.policy import Policy
from actors.runtime.offload import owner, when_slow
from storage.batches import joining
from storage.connection.database import Connection, Database
from storage.fanout import pages as stored_pages
from storage.fanout.pages import Page, PageResult
from supervision.batcher import Batcher, Call

Pages = Batcher[Page, PageResult | None]


class Committer:
    """Workspaces share one batcher, so nothing in it may wait for a template.

    A page with inbox rows that count their events does wait for one. It goes to a batcher that its
    partition has to itself. So do the pages that come while that is busy, to keep their order.
    """

    def __init__(self, policy: Policy, start_batcher: Callable[..., Pages]) -> None:
        self._policy = policy
        self._start_batcher = start_batcher
        self._shared = start_batcher("pages", partial(commit, policy))
        # Each of these is by partition. The events are set when its latest such page has committed.
        self._own: dict[int, Pages] = {}
        self._own_done: dict[int, trio.Event] = {}
        self._shared_done: dict[int, trio.Event] = {}

    def add(self, call: Call[Page, PageResult | None]) -> None:
        partition = call.request.event.claim.queue.partition
        done = self._own_done.get(partition)
        if not call.request.counted and (done is None or done.is_set()):
            self._shared_done[partition] = call.answered
            self._shared.add(call)
            return
        if partition not in self._own:
            commit_own = partial(self._commit_own, partition)
            self._own[partition] = self._start_batcher("counted pages", commit_own)
        self._own_done[partition] = call.answered
        self._own[partition].add(call)

    async def _commit_own(
        self, partition: int, database: Database, pages: Sequence[Page]
    ) -> list[PageResult | None]:
        owner.set(partition)
        when_slow.set(None)  # Both were inherited from whichever event's task started the batcher.
        if partition in self._shared_done:
            await self._shared_done[partition].wait()
        return await commit(self._policy, database, pages)


async def commit(
    policy: Policy, database: Database, pages: Sequence[Page]
) -> list[PageResult | None]:
    """Gives None for a page that was not written: its claim is gone, or its event withdrawn."""
    texts = RowTexts(policy.catalog, [kept for page in pages if (kept := page.kept_payload)])
    rows = await foresee_rows(database, pages)
    while True:
        await texts.make(database, rows)
        try:
            with joining.racing():
                return await database.transact(_write, pages, policy.media.device_platforms, texts)
        except Unworded as changed:
            rows = changed.rows


async def _write(
    connection: Connection, pages: Sequence[Page], platforms: Collection[str], texts: RowTexts
) -> list[PageResult | None]:
    """It changes no page, as it may have to be redone."""
    results = await stored_pages.write(connection, pages, platforms)
    ours = [page for page, result in zip(pages, results, strict=True) if result]
    await join_rows(connection, ours, texts)  # First, as a new row starts its pushes afresh.
    leaving = [(page.event.id, *each) for page in ours for each in page.past_digests]
    await joining.leave_digests(connection, leaving)
    if await join(connection, (each for page in ours for each in page.arrivals.items())):
        return [result and evolve(result, has_due_batches=True) for result in results]
    return results
