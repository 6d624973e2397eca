"""How fast each webhook may be called: at its service's rate, or as its answers allow."""

import trio

from actors.delivery.adaptive import AdaptiveLimit
from actors.delivery.limiter import ConcurrencyLimiter, RateLimiter
from actors.media.webhooks.posts import SERVICES
from storage.records import Delivery, Webhook

SHORTEST_REST = 1.0
# The call that was refused waits for all of its Retry-After. The others need not.
LONGEST_REST = 300.0
FORGET_AFTER = 600.0


class Endpoint:
    def __init__(self, format_: str, most_slots: int) -> None:
        service = SERVICES.get(format_)
        rate = service and service.rate
        self.format = format_
        self.rate = RateLimiter(rate.posts / rate.per, rate.posts) if rate else RateLimiter()
        self.limit = AdaptiveLimit(most_slots)  # On signed calls.
        self.held_by_large = 0  # The slots of its calls that take several.
        self.waiting_weight = 0  # Of its last call, if that found no room.
        self.slots = ConcurrencyLimiter(1)  # Posts go one at a time, so that they arrive in order.
        self.used_at = trio.current_time()

    def rest(self, seconds: float) -> None:
        self.rate.hold(seconds, LONGEST_REST)


class Endpoints:
    """By concurrency key. A webhook that has been idle is forgotten, and starts slowly again."""

    def __init__(self, most_slots: int) -> None:
        self._most_slots = most_slots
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
            endpoint = Endpoint(delivery.target.format, self._most_slots)
            self._known[delivery.concurrency_key] = endpoint
        endpoint.used_at = trio.current_time()
        return endpoint
