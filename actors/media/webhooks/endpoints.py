"""How fast each webhook may be called: at its service's rate, and slower once it is overloaded."""

import trio

from actors.delivery.limiter import ConcurrencyLimiter, RateLimiter
from actors.media.webhooks.posts import SERVICES
from storage.records import Delivery, Webhook

SHORTEST_REST = 1.0
# The call that was refused waits for all of its Retry-After. The others need not.
LONGEST_REST = 300.0
FORGET_AFTER = 600.0
MOST_CALLS = 10_000


class Endpoint:
    """A room takes one post at a time, so that they arrive in order."""

    def __init__(self, format_: str) -> None:
        service = SERVICES.get(format_)
        rate = service and service.rate
        self.format = format_
        self.rate = RateLimiter(rate.posts / rate.per, rate.posts) if rate else RateLimiter()
        self.slots = ConcurrencyLimiter(1 if service else MOST_CALLS)
        self.used_at = trio.current_time()

    def rest(self, seconds: float) -> None:
        self.rate.hold(seconds, LONGEST_REST)


class Endpoints:
    """By concurrency key. A webhook that has no entry has no limit but its share of the slots."""

    def __init__(self) -> None:
        self._known: dict[str, Endpoint] = {}
        self._forgets_at = 0.0

    def get(self, concurrency_key: str) -> Endpoint | None:
        if (now := trio.current_time()) >= self._forgets_at:
            self._forgets_at = now + FORGET_AFTER
            known = self._known.items()
            self._known = {key: each for key, each in known if now - each.used_at < FORGET_AFTER}
        return self._known.get(concurrency_key)

    def of(self, delivery: Delivery[Webhook]) -> Endpoint:
        endpoint = self.get(delivery.concurrency_key)
        if endpoint is None or endpoint.format != delivery.target.format:
            endpoint = self._known[delivery.concurrency_key] = Endpoint(delivery.target.format)
        endpoint.used_at = trio.current_time()
        return endpoint
