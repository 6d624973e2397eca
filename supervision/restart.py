"""How often, and how soon, a crashed actor is started again."""

from collections import deque

from attrs import frozen


@frozen(kw_only=True)
class RestartPolicy:
    """Allows each actor `restarts` restarts in any `within` seconds."""

    restarts: int
    within: float
    first_delay: float
    longest_delay: float


class RestartBudget:
    def __init__(self, policy: RestartPolicy) -> None:
        self._policy = policy
        self._crashes: deque[float] = deque()

    def spend(self, now: float) -> float | None:
        """Seconds to wait before restarting, or None when the budget is spent."""
        while self._crashes and self._crashes[0] <= now - self._policy.within:
            self._crashes.popleft()
        if len(self._crashes) >= self._policy.restarts:
            return None
        delay: float = self._policy.first_delay * 2 ** len(self._crashes)
        self._crashes.append(now)
        return min(delay, self._policy.longest_delay)
