"""When what waits may go: an envelope's batch or delay, and a user's digest."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from attrs import frozen

from actors.rules.caching import MEGABYTE, cached
from actors.rules.localization.zones import zone_of
from storage.batches.records import Arrival, Member, Purpose, State, Terms
from storage.records import Priority

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
CADENCES = ("daily", "weekly")


@frozen(kw_only=True)
class Pacing:
    """An envelope's keys about time, in seconds. Without a `window` it has no batch."""

    delay: float = 0
    unless_read: bool = False
    window: float | None = None
    max_window: float | None = None
    leading: bool = False

    @property
    def waits(self) -> bool:
        return bool(self.delay or self.unless_read or self.window)

    def ready_by(self, at: datetime) -> datetime:
        """The latest that it would keep an event of that time waiting, but for downtime."""
        return _after(at, self.delay + (self.max_window or self.window or 0))

    def for_message(self, at: datetime, now: datetime, priority: Priority) -> Terms:
        """By a medium that sends the batch as one message. The delay is added to every wait.

        A delay counts from `at`, the event's own time. A wait that gives the user time to read, or
        a backlog time to gather, counts from `now`.
        """
        start = _after(now, self.delay)
        alone_at = start if self.unless_read else _after(at, self.delay)
        if self.window is None:
            return Terms(priority, self.unless_read, alone_at=alone_at, gathers=False)
        return Terms(
            priority,
            self.unless_read,
            ready_at=_after(start, self.window),
            alone_at=alone_at if self.leading else None,
            latest=_after(start, self.max_window) if self.max_window else None,
        )

    def for_row(self, at: datetime, now: datetime, priority: Priority) -> Terms:
        """By a medium that follows an inbox row: the first goes, and then one in each window."""
        if self.window is None:
            return self.for_message(at, now, priority)
        # Once a counted row has been read, its batch is over and there is nothing to tell.
        terms = Terms(priority, unless_read=True, reopens_for=self.window)
        if self.delay:  # What comes during the delay goes with the first.
            return terms._replace(ready_at=_after(now, self.delay))
        return terms._replace(alone_at=at, ready_at=_after(now, self.window))


@frozen
class Gathered:
    """What becomes of some arrivals: those that go alone, and the open batch with the rest."""

    alone: list[Arrival]
    state: State | None
    members: list[Member]


def gather(state: State | None, arrivals: Sequence[Arrival]) -> Gathered:
    """One key's arrivals, oldest first, join its open batch, or open one if `state` is None."""
    alone, members = [], []
    for arrival in arrivals:
        terms = arrival.terms
        if state is None:
            if terms.gathers:
                state = State(terms.ready_at, terms.held_until or terms.ready_at, terms.latest)
            if terms.alone_at:
                alone.append(arrival)
                continue
        assert state is not None
        members.append(arrival.member)
        state = _joined(state, arrival)
    return Gathered(alone, state, members)


def _joined(state: State, arrival: Arrival) -> State:
    ready_at, wanted = state.ready_at, arrival.terms.ready_at
    if ready_at and wanted:
        if state.latest:
            ready_at = max(ready_at, min(wanted, state.latest))
        elif arrival.key.purpose is Purpose.DIGEST:  # A daily item hastens a weekly digest.
            ready_at = min(ready_at, wanted)
    due_at = state.due_at if ready_at == state.ready_at else ready_at
    return state._replace(ready_at=ready_at, due_at=due_at, size=state.size + 1)


@frozen(cache_hash=True)
class DigestTime:
    at: time = time(9)
    weekday: int = 0


@cached(MEGABYTE)
def next_digest(
    cadence: str, when: DigestTime, zone_name: str | None, after: datetime, last: datetime | None
) -> datetime:
    """The first digest time past `after`, on a later day than the `last` digest was for.

    The days are the user's own, so neither a new hour nor a new zone brings two in one day.
    """
    zone = zone_of(zone_name) or UTC
    day = after.astimezone(zone).date()
    if last is not None:
        day = max(day, last.astimezone(zone).date() + timedelta(1))
    while True:
        moment = on_the_clock(day, when.at, zone)
        if moment > after and (cadence == "daily" or day.weekday() == when.weekday):
            return moment
        day += timedelta(1)


def on_the_clock(day: date, clock: time, zone: tzinfo) -> datetime:
    """A time that comes twice is its first. One that the clocks skip is that much later."""
    return datetime.combine(day, clock, zone).astimezone(UTC)


def _after(moment: datetime, seconds: float) -> datetime:
    return moment + timedelta(seconds=seconds)
