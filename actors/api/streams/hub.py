"""The `streams` actor: finds what has changed for every open stream with one query."""

import math
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

import structlog
import trio
from attrs import frozen

from actors.api.problems import RETRY_SOON, Problem
from actors.api.rows import RowWriter
from actors.runtime.messages import Due
from storage.api import inbox
from storage.api.inbox import News
from storage.api.snapshots import Snapshot
from storage.connection.database import Database, DatabaseFailure, QueryTooSlow
from supervision.mailbox import Mailbox

log = structlog.get_logger()

MOST_STREAMS_PER_USER = 32
MOST_STREAMS = 10_000
# Past this many changes at once, reloading the list is cheaper than replaying them.
MOST_CHANGES = 1000
# Past this many for all users together, each stream reads its own.
MOST_CHANGES_AT_ONCE = 10_000
# A client this many changes or bytes behind has stopped reading. Long texts are not in memory.
LONGEST_BACKLOG = 2 * MOST_CHANGES
LARGEST_BACKLOG = 4 * 1024 * 1024
# Lets a burst of hints share one query.
SHORTEST_GAP = 0.02


@frozen
class CatchUp:
    """Tells a stream that the hub has skipped ahead, so it must read its own news."""

    since: Snapshot


class Subscription:
    """One stream's queue of news. `scope` is cancelled when the stream must end."""

    def __init__(self, workspace: str | None = None, revoked_at: float | None = None) -> None:
        """`revoked_at` is the last revocation that the stream's token was checked against."""
        self.workspace = workspace
        self._revoked_at = revoked_at or 0
        self.scope = trio.CancelScope()
        self._sender, self._receiver = trio.open_memory_channel[News | CatchUp](math.inf)
        self._changes = self._bytes = 0

    def end_if_revoked(self, news: News) -> None:
        if (news.revoked_at or 0) > self._revoked_at:
            self.scope.cancel()

    def offer(self, news: News | CatchUp) -> None:
        if isinstance(news, News):
            self.end_if_revoked(news)
        self._weigh(news, +1)
        if self._changes > LONGEST_BACKLOG or self._bytes > LARGEST_BACKLOG:
            self.scope.cancel()
        elif not self.scope.cancel_called:
            self._sender.send_nowait(news)

    async def receive(self) -> News | CatchUp:
        news = await self._receiver.receive()
        self._weigh(news, -1)
        return news

    def _weigh(self, news: News | CatchUp, sign: int) -> None:
        changes = news.changes if isinstance(news, News) else []
        self._changes += sign * (len(changes) + 1)
        self._bytes += sign * inbox.size_of(changes)

    def close(self) -> None:
        self._sender.close()
        self._receiver.close()


class Hub:
    def __init__(
        self,
        database: Database,
        hints: Mailbox[Due],
        poll_interval: float,
        app_url: str | None = None,
    ) -> None:
        self._database = database
        self.hints = hints
        self.writer = RowWriter(database, app_url)
        self._poll_interval = poll_interval
        self._subscriptions: dict[str, set[Subscription]] = {}
        self._count = 0
        self._seen: Snapshot | None = None
        self._turn = trio.Lock()
        self._is_running = False
        self._is_down = False

    def wake(self) -> None:
        self.hints.offer(Due())

    async def run(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        """When it ends, so does every stream. Clients come back with their cursors."""
        self._is_running = True
        task_status.started()
        try:
            with self.hints.receiver() as hints:
                while True:
                    await self._look()
                    await trio.sleep(SHORTEST_GAP)
                    with trio.move_on_after(self._poll_interval):
                        await hints.receive()
                    self.hints.take_waiting()
        finally:
            self._is_running = False
            self.end_streams()

    @asynccontextmanager
    async def subscribe(
        self, user: str, workspace: str | None, revoked_at: float | None = None
    ) -> AsyncIterator[Subscription]:
        """The subscription gets every change that a snapshot taken inside the block misses."""
        # Never during a query, which would move past this user's rows without reading them.
        async with self._turn:
            if self._seen is None or not self._subscriptions:
                self._seen = await inbox.snapshot(self._database)
            self._check_room(user)
            subscription = Subscription(workspace, revoked_at)
            self._subscriptions.setdefault(user, set()).add(subscription)
            self._count += 1
        try:
            yield subscription
        finally:
            subscription.close()
            self._count -= 1
            self._subscriptions[user].remove(subscription)
            if not self._subscriptions[user]:
                del self._subscriptions[user]

    def _check_room(self, user: str) -> None:
        if not self._is_running:
            raise Problem(503, "streams are not being served just now", RETRY_SOON)
        if len(self._subscriptions.get(user, ())) >= MOST_STREAMS_PER_USER:
            detail = f"a user can have at most {MOST_STREAMS_PER_USER} open streams"
            raise Problem(429, detail, {"Retry-After": "30"})
        if self._count >= MOST_STREAMS:
            raise Problem(503, f"a daemon serves at most {MOST_STREAMS} streams", RETRY_SOON)

    async def _look(self) -> None:
        async with self._turn:
            try:
                if self._seen is None:
                    # With no stream open too, to notice a restore before any cursor is given.
                    self._seen = await inbox.snapshot(self._database)
                elif self._subscriptions:
                    await self._pass_on_news(self._seen)
            except DatabaseFailure as error:
                if not self._is_down:
                    log.warning("streams are waiting for the database", error=str(error))
                self._is_down = True
            else:
                self._is_down = False

    async def _pass_on_news(self, since: Snapshot) -> None:
        workspaces = {
            user: {each.workspace for each in subscriptions}
            for user, subscriptions in self._subscriptions.items()
        }
        found: Mapping[str, News | CatchUp] | None
        try:
            with self._database.watching("streams"):
                latest, found = await inbox.news_of_many(
                    self._database,
                    workspaces,
                    since,
                    at_most=MOST_CHANGES,
                    in_all=MOST_CHANGES_AT_ONCE,
                )
        except QueryTooSlow:
            latest, found = await inbox.snapshot(self._database), None
        if latest.xmax < since.xmax:  # Restored from a backup: every cursor is void.
            self._seen = None
            self.end_streams()
            return
        self._seen = latest
        if found is None:
            found = dict.fromkeys(workspaces, CatchUp(since))
        for user, news in found.items():
            for subscription in self._subscriptions.get(user, ()):
                subscription.offer(news)

    def end_streams(self) -> None:
        for subscriptions in self._subscriptions.values():
            for subscription in subscriptions:
                subscription.scope.cancel()
