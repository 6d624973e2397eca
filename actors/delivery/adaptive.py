"""Finds how many calls at once a receiver can take, from how it answers. It reads no clock."""

import math

FIRST_SIZE = 4
# Calls are taken to be queueing at the receiver once they take this many times as long as usual,
# plus these seconds, which allow for the daemon's own delay in reading an answer.
QUEUEING, SLACK = 1.5, 0.02
# The share of a round's calls that may fail, and always one, before the limit is blamed.
TOLERATED = 0.1
# The good rounds that must pass before a size at which calls failed is tried again.
PATIENCE = 16


class AdaptiveLimit:
    """A limit on slots in use, which moves as TCP's congestion window does.

    A *round* is as many good answers in a row as fill the limit. Each round doubles it, or adds
    an eighth near a size that has gone wrong. A slow round takes a quarter off, and failures half.
    A call that began before the limit fell says nothing about the new size, and is not counted.
    """

    def __init__(self, most: int) -> None:
        self.size = min(FIRST_SIZE, most)
        self._most = most
        self._in_use = self._most_in_use = 0
        self._usual_latency = math.inf
        self._too_many = math.inf
        self._rounds_to_wait = 0
        self._resized_at = self._shrunk_at = -math.inf
        self._latencies: list[float] = []  # The round so far, with an entry for each slot.
        self._failures = 0  # Since the last whole round.

    def take(self, slots: int) -> None:
        self._in_use += slots
        self._most_in_use = max(self._most_in_use, self._in_use)

    def give_back(self, slots: int) -> None:
        self._in_use -= slots

    def note_success(self, began: float, now: float, slots: int = 1) -> None:
        if began >= self._resized_at:
            self._latencies += [now - began] * slots
            if len(self._latencies) >= self.size:
                self._end_round(sorted(self._latencies), now)

    def note_failure(self, began: float, now: float) -> None:
        if began >= self._shrunk_at:
            self._failures += 1
            self._latencies.clear()
            if self._failures > max(1, TOLERATED * self.size):
                # One call at a time is not too many. That is an outage, and soon made up for.
                too_many = self.size if self.size > 1 else math.inf
                self._shrink(max(1, self.size // 2), too_many, PATIENCE, now)

    def note_overload(self, began: float, now: float) -> None:
        """The receiver has said that it has too much."""
        too_many = self.size if began >= self._shrunk_at else self._too_many
        self._shrink(1, max(2, min(too_many, self._most)), PATIENCE, now)

    def _end_round(self, latencies: list[float], now: float) -> None:
        # A queue delays even the quick calls, which a receiver that is merely uneven does not.
        quick, median = latencies[len(latencies) // 4], latencies[len(latencies) // 2]
        is_first = self._usual_latency == math.inf  # Its calls had connections to open.
        # Learnt afresh at the first size, since a receiver may become slower for good.
        if self.size <= FIRST_SIZE or median < self._usual_latency:
            self._usual_latency = median
        if quick > QUEUEING * self._usual_latency + SLACK:
            self._shrink(max(FIRST_SIZE, self.size * 3 // 4), self.size, 0, now)
        else:
            is_used = 2 * self._most_in_use >= self.size
            self._begin_round(self._grown() if is_used and not is_first else self.size, now)

    def _grown(self) -> int:
        step = self.size if 2 * self.size < self._too_many else math.ceil(self.size / 8)
        if self.size + step >= self._too_many and self._rounds_to_wait:
            self._rounds_to_wait -= 1
            return self.size
        return min(self.size + step, self._most)

    def _shrink(self, size: int, too_many: float, rounds_to_wait: int, now: float) -> None:
        self._too_many, self._rounds_to_wait, self._shrunk_at = too_many, rounds_to_wait, now
        self._begin_round(size, now)

    def _begin_round(self, size: int, now: float) -> None:
        if size != self.size:
            self.size, self._resized_at = size, now
        self._latencies.clear()
        self._failures, self._most_in_use = 0, self._in_use
