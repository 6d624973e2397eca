"""Which email must wait: that whose sender is refused, and that which carries files."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from attrs import evolve

from actors.delivery.breaker import LONGEST_PROBE_GAP, Breaker
from actors.media.email.envelope.extras import WITH_FILES
from storage.delivery.deliveries import SENDER_REFUSED
from storage.records import Address, Delivery, Outcome, Verdict

# Of one concurrency key's emails with files, whose host may hang.
FILES_IN_A_LANE = 4


def sender_refused(provider: str, words: str | None) -> Outcome:
    return Outcome(Verdict.PAUSED, SENDER_REFUSED, f"{provider} says: {words or 'no'}")


class SenderHolds:
    """Mail whose own sender is refused is paused and probed as a whole provider would be."""

    def __init__(self) -> None:
        self._held: dict[str, Breaker] = {}

    def allowance(self, concurrency_key: str) -> int | None:
        return self._held[concurrency_key].allowance() if concurrency_key in self._held else None

    def hold(self, delivery: Delivery[Address], outcome: Outcome) -> Outcome:
        """Gives the outcome the wait until the next probe."""
        if (
            delivery.concurrency_key == delivery.platform
        ):  # Queued before it had a sender, among other mail.
            return evolve(outcome, retry_after=LONGEST_PROBE_GAP)
        name = f"email of {delivery.workspace or 'no workspace'}"
        health = self._held.setdefault(delivery.concurrency_key, Breaker(name))
        health.observe(evolve(outcome, reason=f"{outcome.reason}: {outcome.reply}"))
        return evolve(outcome, retry_after=health.probe_in)

    def lift(self, concurrency_key: str, sent: Outcome) -> bool:
        """Whether the concurrency key was held."""
        if health := self._held.pop(concurrency_key, None):
            health.observe(sent)
        return health is not None


class FileSlots:
    """Keeps most of the pipeline's slots from mail with files, which may be slow to come."""

    def __init__(self, concurrency: int) -> None:
        self._most = max(1, concurrency * 2 // 5)
        self._in_lane: Counter[str] = Counter()

    def allowance(self, concurrency_key: str) -> int | None:
        if not concurrency_key.endswith(WITH_FILES):
            return None
        return min(
            FILES_IN_A_LANE, self._in_lane[concurrency_key] + self._most - self._in_lane.total()
        )

    @property
    def is_full(self) -> bool:
        return self._in_lane.total() >= self._most

    @contextmanager
    def take(self, concurrency_key: str) -> Iterator[None]:
        self._in_lane[concurrency_key] += 1
        try:
            yield
        finally:
            self._in_lane -= Counter([concurrency_key])
