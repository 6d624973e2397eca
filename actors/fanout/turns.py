"""Lets the events of one queue be read side by side, and still be written in order."""

from collections import deque
from collections.abc import Callable, Hashable

import trio


class Turns:
    def __init__(self) -> None:
        self._queues: dict[Hashable, deque[Turn]] = {}

    def take(self, queue: Hashable) -> "Turn":
        """A turn after every other in the queue."""
        waiting = self._queues.setdefault(queue, deque())
        waiting.append(Turn(waiting))
        return waiting[-1]


class Turn:
    """`do` does not wait, so a whole queue can go into one batch."""

    def __init__(self, waiting: "deque[Turn]") -> None:
        self._waiting = waiting
        self._actions: deque[Callable[[], None]] = deque()
        self._has_ended = False

    def do(self, action: Callable[[], None]) -> None:
        """Calls `action` once every earlier turn has ended, or at once if this one has."""
        if self._has_ended:
            action()
        else:
            self._actions.append(action)
            self._move_up()

    async def wait(self) -> None:
        """Until every earlier turn has ended."""
        reached = trio.Event()
        self.do(reached.set)
        await reached.wait()

    def end(self) -> None:
        """What it has asked to do still happens in its turn."""
        self._has_ended = True
        self._move_up()

    def _move_up(self) -> None:
        while self._waiting:
            first = self._waiting[0]
            while first._actions:
                first._actions.popleft()()
            if not first._has_ended:
                return
            self._waiting.popleft()
