"""Whether a provider is taking sends, and when to probe one that is not."""

import time
from collections import deque
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import structlog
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


@frozen
class Setbacks:
    """The attempts that have failed since a provider last took one. `last_at` is by its clock."""

    since: datetime
    until: datetime
    count: int
    last_reply: str
    last_at: float


class ProviderHealth:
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
    def warning(self) -> str | None:
        if self.state == "ok" and (found := self.setbacks):
            since = moment(found.since.isoformat())
            return f"every attempt has failed since {since}; the last reply: {found.last_reply}"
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
        return (
            f"{gone} of the last {sends} sends found a dead address; "
            "if a setting is wrong, correct it and run `tocsin revive`"
        )

    @property
    def probe_in(self) -> float:
        """Seconds until a probe is due."""
        return max(0.0, self._probe_at - self._clock()) if self._paused_because else 0.0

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
            self._setbacks, self._answered_at = None, datetime.now(UTC)
            self._resume()
        elif self._paused_because is not None:
            self._pause(self._paused_because, outcome.retry_after)

    def advise(self, advice: str) -> None:
        """Tells the operator of a setting that stops some sends, which is no reason to pause."""
        if advice not in self.advice:
            log.warning("provider refuses some sends", provider=self.name, advice=advice)
        self._advice[advice] = self._clock() + ADVICE_LASTS

    def _note_setback(self, outcome: Outcome) -> None:
        earlier, now, at = self._setbacks, self._clock(), datetime.now(UTC)
        reply = ": ".join(filter(None, [outcome.reason, outcome.reply])) or "refused"
        if earlier and now - earlier.last_at < SETBACKS_FORGOTTEN_AFTER:
            self._setbacks = Setbacks(earlier.since, at, earlier.count + 1, reply, now)
        else:
            self._setbacks = Setbacks(at, at, 1, reply, now)

    def _pause(self, reason: str, at_least: float) -> None:
        now = self._clock()
        if self._paused_because is None:
            log.error("provider paused", provider=self.name, reason=reason)
            self._probe_gap = FIRST_PROBE_AFTER
        elif now >= self._probe_at:  # A probe, not one of the sends that were already in flight.
            self._probe_gap = min(self._probe_gap * 2, LONGEST_PROBE_GAP)
        self._paused_because = reason
        self._probe_at = now + max(self._probe_gap, at_least)

    def _resume(self) -> None:
        if self._paused_because is not None:
            log.info("provider resumed", provider=self.name)
            self._paused_because = None
