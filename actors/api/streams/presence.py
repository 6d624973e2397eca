"""The `presence` actor: tells the database whose streams are open here, so any daemon can know."""

from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from uuid import uuid4

import trio

from storage.connection.database import Database, DatabaseFailure
from storage.directory import presence

# A daemon that dies leaves its users active for at most the lease.
LEASE = 45
RENEW_EVERY = 15
# A stream opens without being recorded, rather than wait longer for the database.
LONGEST_WAIT = 2


class Presence:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._daemon = uuid4()
        self._streams: Counter[str] = Counter()
        self._changed: set[str] = set()
        self._has_changes = trio.Event()
        self._reported = trio.Event()

    @asynccontextmanager
    async def of(self, user: str) -> AsyncIterator[None]:
        """The user is active inside the block."""
        self._streams[user] += 1
        try:
            with trio.move_on_after(LONGEST_WAIT):
                await self._note(user).wait()
            yield
        finally:
            self._streams[user] -= 1
            if not self._streams[user]:
                del self._streams[user]
                self._note(user)

    async def run(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        task_status.started()
        try:
            while True:
                self._changed.update(self._streams)
                renewal = trio.current_time() + RENEW_EVERY
                while trio.current_time() < renewal:
                    await self._report()
                    with trio.move_on_at(renewal):
                        await self._has_changes.wait()
        finally:
            with trio.move_on_after(LONGEST_WAIT, shield=True):  # For the streams that just ended.
                await self._report()

    def _note(self, user: str) -> trio.Event:
        """Returns what is set once the change has been reported."""
        self._changed.add(user)
        self._has_changes.set()
        return self._reported

    async def _report(self) -> None:
        changed, reported = self._changed, self._reported
        self._changed, self._reported, self._has_changes = set(), trio.Event(), trio.Event()
        here = changed & self._streams.keys()
        if changed:
            # The next renewal, or the end of the lease, puts it right.
            with suppress(DatabaseFailure):
                await presence.report(self._database, self._daemon, here, changed - here, LEASE)
        reported.set()
