"""Lets concurrent requests share the statements that most of them run."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import TypeVar

import trio

from storage.api import calls
from storage.api.calls import Enqueued, NewEvent
from storage.connection.database import Database, DatabaseFailure, DatabaseUnavailable
from supervision.batcher import Batcher

Request = TypeVar("Request")
Reply = TypeVar("Reply")

MOST_REQUESTS = 64
# An event counts as one more request for every so many characters.
CHARACTERS_PER_REQUEST = 4096
# Seconds after which later requests go on another connection, since this one may have died.
PATIENCE = 1.0


class Batchers:
    def __init__(self, database: Database) -> None:
        self._events = Batcher[NewEvent, Enqueued | DatabaseFailure](
            partial(_failing_together, calls.enqueue, database),
            weigh=lambda event: 1 + len(event.body) // CHARACTERS_PER_REQUEST,
            max_weight=MOST_REQUESTS,
        )
        self._revocations = Batcher[str, float | DatabaseFailure | None](
            partial(_failing_together, calls.revoked_at, database), max_weight=MOST_REQUESTS
        )

    async def enqueue(self, event: NewEvent) -> Enqueued:
        return _unless_failed(await self._events.ask(event))

    async def revoked_at(self, user: str) -> float | None:
        return _unless_failed(await self._revocations.ask(user))

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        """Until the block ends, even if it is cancelled, since requests then get a moment more."""
        scope = trio.CancelScope(shield=True)

        async def serve() -> None:
            with scope:
                async with trio.open_nursery() as nursery:
                    nursery.start_soon(self._events.serve, PATIENCE)
                    nursery.start_soon(self._revocations.serve, PATIENCE)

        async with trio.open_nursery() as nursery:
            nursery.start_soon(serve)
            try:
                yield
            finally:
                scope.cancel()


async def _failing_together(
    query: Callable[[Database, Sequence[Request]], Awaitable[Sequence[Reply]]],
    database: Database,
    requests: Sequence[Request],
) -> Sequence[Reply | DatabaseFailure]:
    """Trying each alone would not help, and would repeat a commit whose reply was lost."""
    try:
        return await query(database, requests)
    except DatabaseUnavailable as failure:
        return [failure] * len(requests)


def _unless_failed(reply: Reply | DatabaseFailure) -> Reply:
    if isinstance(reply, DatabaseFailure):
        raise reply
    return reply
