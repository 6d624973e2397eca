"""Circuit breakers: whether a provider is taking sends, and when to probe one that is not."""

import math
import time
from collections import deque
from collections.abc import Callable, Hashable
from datetime import UTC, datetime
from typing import Any

import structlog
import trio
from attrs import frozen

from actors.rules.text.phrasing import moment
from storage.records import Outcome, Verdict

log = structlog.get_logger()

FIRST_PROBE_AFTER = 1.0
LONGEST_PROBE_GAP = 60.0
# Enough sends to tell a wrong setting from a few uninstalled apps.
RECENT_SENDS = 100
FEWEST_SENDS_TO_JUDGE = 10
# One failed attempt is routine.
FEWEST_SETBACKS_TO_FAIL = 2
# With no attempt for this long, nothing is waiting for the provider, and nothing is known of it.
SETBACKS_FORGOTTEN_AFTER = 6 * 3600
ADVICE_LASTS = 3600
# Users choose their push services and senders, so what is kept for each one needs a bound.
MOST_PAUSED_KEYS = 1024
MOST_SUSPECTS = 100_000


@frozen
class Setbacks:
    """The attempts that have failed since a provider last took one. `last_at` is by its clock."""

    since: datetime
    until: datetime
    count: int
    last_reply: str
    last_at: float


def failure_in_words(since: datetime, last_reply: str) -> str:
    began = moment(since.isoformat())
    return f"every attempt has failed since {began}; the last reply: {last_reply}"


class Breaker:
    """One account's. A refusal of the account pauses it, and repeated errors mark it as failing.

    Either way, a probe is due after a gap that doubles each time that one fails.
    """

    def __init__(
        self,
        name: str,
        *,
        missing: str | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """`missing` says which settings are absent, for a provider that is not configured."""
        self.name = name
        self._missing = missing
        self._clock = clock
        self._paused_because: str | None = None
        self._probe_gap = FIRST_PROBE_AFTER
        self._probe_at = 0.0
        self._recently_gone: deque[bool] = deque(maxlen=RECENT_SENDS)
        self._setbacks: Setbacks | None = None
        self._answered_at: datetime | None = None
        self._advice: dict[str, float] = {}  # With the time when each lapses.

    @property
    def state(self) -> str:
        if self._missing:
            return "unconfigured"
        return "paused" if self._paused_because else "ok"

    @property
    def reason(self) -> str | None:
        return self._missing or self._paused_because

    @property
    def setbacks(self) -> Setbacks | None:
        """None unless it is paused or failing."""
        found = self._setbacks
        if found is None or self._paused_because:
            return found
        is_recent = self._clock() - found.last_at < SETBACKS_FORGOTTEN_AFTER
        return found if is_recent and found.count >= FEWEST_SETBACKS_TO_FAIL else None

    @property
    def last_reply(self) -> str | None:
        """Of the last attempt, if that failed."""
        return self._setbacks.last_reply if self._setbacks else None

    @property
    def warning(self) -> str | None:
        if self.state == "ok" and (found := self.setbacks):
            return failure_in_words(found.since, found.last_reply)
        return self._dead_addresses or "; ".join(self.advice) or None

    @property
    def advice(self) -> list[str]:
        return [each for each, lapses in self._advice.items() if lapses > self._clock()]

    def report(self) -> dict[str, Any]:
        """Its entry in `status`."""
        setbacks = self.setbacks
        return {
            "state": self.state,
            "reason": self.reason,
            "warning": self.warning,
            "failing_since": setbacks and setbacks.since.isoformat(timespec="seconds"),
            "last_reply": setbacks and setbacks.last_reply,
            "failed_at": setbacks and setbacks.until.isoformat(),
            "answered_at": self._answered_at and self._answered_at.isoformat(),
            "finds_dead_addresses": self._dead_addresses is not None,
            "advice": self.advice,
        }

    @property
    def _dead_addresses(self) -> str | None:
        gone, sends = sum(self._recently_gone), len(self._recently_gone)
        if sends < FEWEST_SENDS_TO_JUDGE or gone * 2 <= sends:
            return None
        return f"{gone} of the last {sends} sends found a dead address"

    @property
    def probe_in(self) -> float:
        """Seconds until a probe is due."""
        return max(0.0, self._probe_at - self._clock()) if self.setbacks else 0.0

    def allowance(self) -> int | None:
        """None while all is well; while paused, 1 when a probe is due and otherwise 0."""
        if self._paused_because is None:
            return None
        return int(self._clock() >= self._probe_at)

    def observe(self, outcome: Outcome) -> None:
        """Takes note of a provider's answer."""
        if outcome.verdict in (Verdict.PAUSED, Verdict.RETRY):
            self._note_setback(outcome)
        if outcome.verdict is Verdict.PAUSED:
            self._pause(outcome.reason or "refused", outcome.retry_after)
        elif outcome.verdict in (Verdict.SENT, Verdict.GONE, Verdict.DROP):
            self._recently_gone.append(outcome.verdict is Verdict.GONE)
            self.reset()
        elif self._paused_because is not None:
            self._pause(self._paused_because, outcome.retry_after)
        elif outcome.verdict is Verdict.RETRY and (found := self.setbacks):
            self._put_off_probe(is_first=found.count == FEWEST_SETBACKS_TO_FAIL)

    def advise(self, advice: str) -> None:
        """Tells the operator of a setting that stops some sends, which is no reason to pause."""
        if advice not in self.advice:
            log.warning("provider refuses some sends", provider=self.name, advice=advice)
        self._advice[advice] = self._clock() + ADVICE_LASTS

    def _note_setback(self, outcome: Outcome) -> None:
        earlier, now, at = self._setbacks, self._clock(), datetime.now(UTC)
        reply = outcome.error or "refused"
        if earlier and now - earlier.last_at < SETBACKS_FORGOTTEN_AFTER:
            self._setbacks = Setbacks(earlier.since, at, earlier.count + 1, reply, now)
        else:
            self._setbacks = Setbacks(at, at, 1, reply, now)

    def _pause(self, reason: str, at_least: float) -> None:
        if self._paused_because is None:
            log.error("provider paused", provider=self.name, reason=reason)
        self._put_off_probe(at_least, is_first=self._paused_because is None)
        self._paused_because = reason

    def _put_off_probe(self, at_least: float = 0, *, is_first: bool) -> None:
        now = self._clock()
        if is_first:
            self._probe_gap = FIRST_PROBE_AFTER
        elif now >= self._probe_at:  # A probe, not one of the sends that were already in flight.
            self._probe_gap = min(self._probe_gap * 2, LONGEST_PROBE_GAP)
        self._probe_at = now + max(self._probe_gap, at_least)

    def reset(self) -> None:
        """For when the provider has answered as it should."""
        self._setbacks, self._answered_at = None, datetime.now(UTC)
        if self._paused_because is not None:
            log.info("provider resumed", provider=self.name)
            self._paused_because = None


class KeyBreakers:
    """Pauses one concurrency key, such as a push service or a sender, while the others go on."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.paused: dict[str, Breaker] = {}  # The one that has been paused longest is first.
        self._clock = clock

    def allowance(self, key: str) -> int | None:
        return self.paused[key].allowance() if key in self.paused else None

    def observe(self, key: str, outcome: Outcome, name: str) -> None:
        """`name` is what the log calls the key."""
        if outcome.verdict is Verdict.PAUSED and key not in self.paused:
            if len(self.paused) >= MOST_PAUSED_KEYS:
                del self.paused[next(iter(self.paused))]
            self.paused[key] = Breaker(name, clock=self._clock)
        # A service may refuse an address or a message before it looks at who is sending, so only
        # a send that it accepts ends the pause.
        if key in self.paused and outcome.verdict not in (Verdict.GONE, Verdict.DROP):
            self.paused[key].observe(outcome)
            if outcome.verdict is Verdict.SENT:
                del self.paused[key]


class Suspects:
    """Tells a refusal of our settings from a refusal of one address, where they are worded alike.

    Without it, a send that is always refused would pause its provider again and again. A suspect,
    such as a delivery or a device, is at fault if it is refused again after a later send was taken.
    """

    def __init__(self) -> None:
        self._first_refused: dict[Hashable, float] = {}
        self._newest_taken = -math.inf

    @property
    def has_taken_any(self) -> bool:
        return self._newest_taken > -math.inf

    def taken(self, began: float, suspect: Hashable = None) -> None:
        self._newest_taken = max(self._newest_taken, began)
        self._first_refused.pop(suspect, None)

    def blames(self, suspect: Hashable) -> bool:
        """Call it for each refusal."""
        refused_at = self._first_refused.setdefault(suspect, trio.current_time())
        if len(self._first_refused) > MOST_SUSPECTS:
            del self._first_refused[next(iter(self._first_refused))]
        return refused_at < self._newest_taken

    def __len__(self) -> int:
        return len(self._first_refused)

    def __contains__(self, suspect: Hashable) -> bool:
        """Whether it has been refused, and no later send has shown whose fault that is."""
        refused_at = self._first_refused.get(suspect)
        return refused_at is not None and refused_at >= self._newest_taken
