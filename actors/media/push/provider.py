"""What the push courier asks of each provider, and the health that they share."""

import time
from collections.abc import Callable
from typing import Protocol

import httpx

from actors.delivery.breaker import Breaker, Setbacks
from actors.delivery.findings import Finding
from actors.media.push.encryption import Built
from actors.transport.client import Transport
from storage.records import Delivery, Device, Outcome, Verdict

# Seconds since 1970. Tokens carry the date, so they must age by the clock that signs them.
Clock = Callable[[], float]

# Users choose their push services, so anything kept for each one needs a bound.
MOST_LANES = 1024


class Provider(Protocol):
    @property
    def transport(self) -> Transport: ...

    @property
    def health(self) -> Breaker: ...

    def allowance(self, concurrency_key: str) -> int | None:
        """As `Courier.allowance`."""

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


class LaneHealth(Breaker):
    """A provider whose concurrency keys pause separately. It shows as paused while any is."""

    def __init__(self, name: str, clock: Callable[[], float] = time.monotonic) -> None:
        super().__init__(name, clock=clock)
        self._paused: dict[str, Breaker] = {}

    @property
    def state(self) -> str:
        return "paused" if self._paused else "ok"

    @property
    def reason(self) -> str | None:
        reasons = [
            f"{concurrency_key}: {health.reason}"
            for concurrency_key, health in self._paused.items()
        ]
        if len(reasons) > 4:
            reasons[3:] = [f"and {len(reasons) - 3} more"]
        return "; ".join(reasons) or None

    @property
    def setbacks(self) -> Setbacks | None:
        longest_paused = next(iter(self._paused.values()), None)
        return longest_paused.setbacks if longest_paused else super().setbacks

    def pause(self, concurrency_key: str) -> Breaker | None:
        """The concurrency key's own health, while it is paused."""
        return self._paused.get(concurrency_key)

    def observe_lane(self, concurrency_key: str, outcome: Outcome) -> None:
        verdict = outcome.verdict
        if verdict is not Verdict.PAUSED:
            self.observe(outcome)
        elif concurrency_key not in self._paused:
            if len(self._paused) >= MOST_LANES:
                del self._paused[next(iter(self._paused))]
            self._paused[concurrency_key] = Breaker(
                f"{self.name} {concurrency_key}", clock=self._clock
            )
        # A service may refuse an address or a message before it looks at our credentials, so
        # only a push that it accepts shows them to be good.
        if concurrency_key in self._paused and verdict not in (Verdict.GONE, Verdict.DROP):
            self._paused[concurrency_key].observe(outcome)
            if verdict is Verdict.SENT:
                del self._paused[concurrency_key]
