"""The `heartbeat` actor: tells the database what this daemon is, and learns of the others."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

import trio
from attrs import define, field

from actors.runtime.maintenance import next_tick
from actors.runtime.peers import Peers
from storage.connection import daemons
from storage.connection.daemons import Process
from storage.connection.database import Database, DatabaseFailure
from storage.fanout import events
from storage.records import Json
from supervision.drain import Drain

# Seconds. Whoever asks for a beat goes on without it, and the next one puts things right.
LONGEST_WAIT = 2
LEARN_EVERY = 3


@define
class Heartbeat:
    """It beats on a connection of its own, since a beat that waits behind work looks like death."""

    own_connection: Database
    database: Database
    process: Process
    peers: Peers
    drain: Drain
    providers: Callable[[], Json]
    _turn: trio.Lock = field(factory=trio.Lock, init=False)
    _was_heard: bool = field(default=False, init=False)

    async def run(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        await self.beat_now()
        task_status.started()
        async with trio.open_nursery() as nursery:
            nursery.start_soon(_repeat, self._learn, LEARN_EVERY)
            await _repeat(self._beat, daemons.BEAT_EVERY.total_seconds())

    async def beat_now(self) -> None:
        """For a change that the others should know of before anyone acts on it."""
        with trio.move_on_after(LONGEST_WAIT):
            await self._beat()
            await self._learn()

    async def leave(self) -> None:
        """With work in flight the row stays, so that it is taken over as a killed daemon's is."""
        if self.drain.in_flight:
            return
        with trio.move_on_after(LONGEST_WAIT), suppress(DatabaseFailure):
            await daemons.leave(self.database, self.process.id)

    async def _beat(self) -> None:
        async with self._turn:
            catalog = self.peers.catalog.value
            with suppress(DatabaseFailure):
                await daemons.beat(
                    self.own_connection,
                    self.process,
                    state=self.drain.state,
                    providers=self.providers(),
                    catalog=catalog.sources.fingerprint,
                    kinds={name: list(kind.identities) for name, kind in catalog.kinds.items()},
                    was_heard=self._was_heard,
                )
                self._was_heard = True

    async def _learn(self) -> None:
        with suppress(DatabaseFailure):
            await self.peers.refresh()
            if not self.drain.is_requested:
                await events.label_again(self.database, self.peers.catalog.value.kinds)


async def _repeat(step: Callable[[], Awaitable[None]], interval: float) -> None:
    while True:
        await trio.sleep_until(next_tick(interval))
        await step()
