"""Eases off a webhook whose receiver says that it is overloaded."""

import time
from collections.abc import Callable

from attrs import define

# The statuses after which Standard Webhooks asks a sender to slow down.
OVERLOADED = frozenset({429, 502, 504})
SHORTEST_REST = 1.0
# The call that was refused waits for all of its Retry-After. The others need not.
LONGEST_REST = 300.0
FORGET_AFTER = 600.0


@define
class _Slowdown:
    rests_until: float
    calls_at_once: float = 1


class Slowdowns:
    """After a rest, a webhook gets one call at a time, then one more for each good round."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lanes: dict[str, _Slowdown] = {}

    def allowance(self, concurrency_key: str) -> int | None:
        if (slowdown := self._lanes.get(concurrency_key)) is None:
            return None
        rested_for = self._clock() - slowdown.rests_until
        if rested_for >= FORGET_AFTER:
            del self._lanes[concurrency_key]
            return None
        return int(slowdown.calls_at_once) if rested_for >= 0 else 0

    def overloaded(self, concurrency_key: str, retry_after: float) -> None:
        until = self._clock() + min(max(retry_after, SHORTEST_REST), LONGEST_REST)
        earlier = self._lanes.get(concurrency_key)
        self._lanes[concurrency_key] = _Slowdown(
            max(until, earlier.rests_until) if earlier else until
        )

    def succeeded(self, concurrency_key: str) -> None:
        # An answer during the rest is to a call from before it, and proves nothing.
        if allowed := self.allowance(concurrency_key):
            self._lanes[concurrency_key].calls_at_once += 1 / allowed
