"""What the push dispatcher asks of each provider, which builds requests for it to send."""

import time
from collections.abc import Callable
from typing import Protocol

import httpx

from actors.delivery.breaker import Breaker, KeyBreakers, Setbacks
from actors.delivery.findings import Finding
from actors.media.push.encryption import Built
from actors.transport.client import Transport
from storage.records import Delivery, Device, Outcome, Verdict

# Seconds since 1970. Tokens carry the date, so they must age by the clock that signs them.
Clock = Callable[[], float]


class Provider(Protocol):
    transport: Transport

    @property
    def health(self) -> Breaker: ...

    def allowance(self, concurrency_key: str) -> int | None:
        """As `Dispatcher.allowance`."""

    async def prepare(self) -> Outcome | None:
        """Gets ready to build requests. An outcome means that none can be built for now."""

    def request(self, delivery: Delivery[Device], ttl: int) -> Built:
        """The request, or what becomes of a delivery that is not to be sent now."""

    def outcome(
        self, delivery: Delivery[Device], request: httpx.Request, response: httpx.Response
    ) -> Outcome:
        """What the provider's answer means."""

    def observe(self, concurrency_key: str, outcome: Outcome) -> None:
        """Updates the provider's health after an attempt."""

    async def check(self) -> Finding:
        """Checks the credentials as far as that can be done without notifying anyone."""


class BreakerByKey(Breaker):
    """For a provider whose concurrency keys pause separately. It shows as paused while any is."""

    def __init__(self, name: str, clock: Callable[[], float] = time.monotonic) -> None:
        super().__init__(name, clock=clock)
        self.keys = KeyBreakers(clock)
        self._paused = self.keys.paused

    @property
    def state(self) -> str:
        return "paused" if self._paused else "ok"

    @property
    def reason(self) -> str | None:
        reasons = [f"{key}: {breaker.reason}" for key, breaker in self._paused.items()]
        if len(reasons) > 4:
            reasons[3:] = [f"and {len(reasons) - 3} more"]
        return "; ".join(reasons) or None

    @property
    def setbacks(self) -> Setbacks | None:
        longest_paused = next(iter(self._paused.values()), None)
        return longest_paused.setbacks if longest_paused else super().setbacks

    def observe_key(self, concurrency_key: str, outcome: Outcome) -> None:
        if outcome.verdict is not Verdict.PAUSED:
            self.observe(outcome)
        if self._paused or outcome.verdict is Verdict.PAUSED:
            self.keys.observe(concurrency_key, outcome, f"{self.name} {concurrency_key}")
