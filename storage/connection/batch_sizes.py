"""Adaptive batch sizes: each shrinks to what the database can do in time, and grows back."""

import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeVar

import structlog
from attrs import define

from storage.connection.failures import QueryTooSlow

T = TypeVar("T")

log = structlog.get_logger()

SHRINK_BY = 4
# A timeout wastes the whole time limit, so a larger step is risked only now and then.
SUCCESSES_TO_DOUBLE = 16
REPORTED_FOR = 600


@define
class BatchSize:
    """How much of one kind of work to ask for at once. `Database.batch_size` makes them."""

    work: str
    largest: int
    size: int
    _timeouts: int = 0
    _successes: int = 0
    _timed_out_at: float | None = None
    _is_failing: bool = False

    async def run(self, step: Callable[[int], Awaitable[T]]) -> T:
        """Runs `step(size)`, smaller each time that it is too slow. Raises if even 1 is."""
        while True:
            size = self.size
            try:
                result = await step(size)
            except QueryTooSlow:
                self.note_timeout(size)
                if size == 1:
                    raise
            else:
                self.note_success()
                return result

    async def work_through(
        self, items: Sequence[T], step: Callable[[Sequence[T]], Awaitable[object]]
    ) -> list[T]:
        """Gives `step` all the items, some at a time. Returns those that were too slow alone."""
        too_slow: list[T] = []
        done = 0
        while done < len(items):
            some = items[done : done + self.size]
            try:
                await step(some)
                self.note_success()
            except QueryTooSlow:
                self.note_timeout(len(some))
                if len(some) > 1:
                    continue
                too_slow += list(some)
            done += len(some)
        return too_slow

    def note_success(self) -> None:
        self._is_failing = False
        self._successes += 1
        if self._successes % SUCCESSES_TO_DOUBLE == 0:
            self.size = min(self.largest, 2 * self.size)

    def note_timeout(self, size: int) -> None:
        if not self._is_failing:
            log.warning("query too slow", work=self.work, step=size)
        self.size = min(self.size, max(1, size // SHRINK_BY))
        self._is_failing = size == 1
        self._timeouts += 1
        self._successes = 0
        self._timed_out_at = time.monotonic()

    def report(self) -> dict[str, Any] | None:
        """For `status`. None unless the work has been too slow lately."""
        if self._timed_out_at is None:
            return None
        if (age := time.monotonic() - self._timed_out_at) > REPORTED_FOR:
            return None
        return {
            "work": self.work,
            "state": "failing" if self._is_failing else "slow",
            "step": self.size,
            "full_step": self.largest,
            "timeouts": self._timeouts,
            "last_timeout_age": round(age, 3),
        }
