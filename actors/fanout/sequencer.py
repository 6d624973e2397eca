"""Lets the events of one queue be read side by side, and still be written in order."""

from collections import deque
from collections.abc import Callable, Hashable


class Sequencer:
    def __init__(self) -> None:
        self._queues: dict[Hashable, deque[Position]] = {}

    def take(self, queue: Hashable) -> "Position":
        """A position after every other in the queue."""
        return self._take(queue, at_throttle=self._take((queue, "throttle")))

    def _take(self, queue: Hashable, at_throttle: "Position | None" = None) -> "Position":
        waiting = self._queues.setdefault(queue, deque())
        waiting.append(Position(waiting, at_throttle))
        return waiting[-1]


class Position:
    """Nothing here waits, so a whole queue can go into one batch.

    Which events pass a throttle depends on their order too. `at_throttle` is a position for asking,
    which can end before there is a page to write.
    """

    def __init__(self, waiting: "deque[Position]", at_throttle: "Position | None") -> None:
        self.at_throttle = at_throttle
        self._waiting = waiting
        self._actions: list[Callable[[], None]] = []
        self._has_ended = False

    def do(self, action: Callable[[], None]) -> None:
        """Calls `action` once every earlier position has ended, or at once if this one has."""
        if self._has_ended:
            action()
        else:
            self._actions.append(action)
            self._move_up()

    def end(self) -> None:
        """What it has asked to do still happens in its turn."""
        if self.at_throttle:
            self.at_throttle.end()
        self._has_ended = True
        self._move_up()

    def _move_up(self) -> None:
        while self._waiting:
            first = self._waiting[0]
            while first._actions:
                first._actions.pop(0)()
            if not first._has_ended:
                return
            self._waiting.popleft()
