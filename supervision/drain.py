"""Stops actors from taking new work, and knows when the work that they hold is finished."""

from collections.abc import Iterator
from contextlib import contextmanager

import trio


class Drain:
    """Whoever takes work calls `begin`, and whoever records it calls `end`."""

    def __init__(self) -> None:
        self.is_requested = False
        self.in_flight = 0
        self._claiming = 0
        self._changed = trio.Event()

    @property
    def state(self) -> str:
        if not self.is_requested:
            return "running"
        return "draining" if self.in_flight else "drained"

    def begin(self, count: int = 1) -> None:
        self.in_flight += count

    def end(self, count: int = 1) -> None:
        self.in_flight -= count
        if self.is_requested:
            self._announce()

    @contextmanager
    def claiming(self) -> Iterator[None]:
        """A look for work counts as in flight, since it may find some."""
        self._claiming += 1
        self.begin()
        try:
            yield
        finally:
            self._claiming -= 1
            self.end()

    def has_work(self) -> bool:
        return self.in_flight > self._claiming

    def request(self) -> None:
        self.is_requested = True
        self._announce()

    def resume(self) -> None:
        self.is_requested = False
        self._announce()

    async def settled(self) -> None:
        """Returns once drained, or resumed."""
        while self.state == "draining":
            await self._changed.wait()

    def _announce(self) -> None:
        self._changed.set()
        self._changed = trio.Event()
