"""The timing rules, beside a model that is simple enough to be plainly right."""

from collections import Counter
from datetime import UTC, datetime, time, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from actors.rules.policy.quiet_hours import QuietHours, quiet_until
from actors.rules.policy.timing import DigestTime, Pacing, gather, next_digest
from storage.batches.records import Arrival, BatchKey, Member, Purpose, State
from storage.records import Priority

START = datetime(2027, 1, 1, tzinfo=UTC)
KEY = BatchKey("email", Purpose.BATCH, None)
ZONES = ["UTC", "Europe/Paris", "America/Sao_Paulo", "Australia/Lord_Howe", "America/Havana"]

seconds = st.integers(1, 60)
# Halves, so that no event comes at the very moment that a window closes.
moments = st.lists(st.integers(0, 300), max_size=25, unique=True).map(
    lambda found: [each + number / 100 for number, each in enumerate(sorted(found), 1)]
)
instants = st.datetimes(datetime(2026, 1, 1), datetime(2028, 1, 1), timezones=st.just(UTC))  # noqa: DTZ001


def at(second):
    return START + timedelta(seconds=second)


def run(terms_at, times):
    """What the daemon would send: pairs of a time and the times of a message's events."""
    state, members, sent, reopens_for = None, [], [], None

    def release_until(now):
        nonlocal state, members
        while state and state.due_at <= now:
            due, state = state.due_at, None
            if members:
                sent.append((due, members))
                if reopens_for:
                    state = State(*[due + timedelta(seconds=reopens_for)] * 2)
            members = []

    for number, second in enumerate(times):
        release_until(at(second))
        terms = terms_at(at(second), at(second), Priority.DIRECT)
        reopens_for = terms.reopens_for
        gathered = gather(state, [Arrival(KEY, terms, Member(number, None, None))])
        sent += [(each.terms.alone_at, [second]) for each in gathered.alone]
        state, members = (
            gathered.state,
            members + [times[each.event_id] for each in gathered.members],
        )
    release_until(at(10_000))
    return sorted((round((moment - START).total_seconds(), 2), events) for moment, events in sent)


def model(times, pacing):
    left, sent = list(times), []
    while left:
        first, *left = left
        if pacing.window is None:
            sent.append((first + pacing.delay, [first]))
            continue
        if pacing.leading:
            sent.append((first + pacing.delay, [first]))
        events, end = [] if pacing.leading else [first], first + pacing.window
        while left and left[0] < end + pacing.delay:
            events.append(left.pop(0))
            if pacing.max_window:
                end = min(events[-1] + pacing.window, first + pacing.max_window)
        sent += [(end + pacing.delay, events)] if events else []
    return sorted((round(moment, 2), events) for moment, events in sent)


@st.composite
def pacings(draw):
    delay, window = draw(st.just(0) | seconds), draw(st.none() | seconds)
    if window is None:
        return Pacing(delay=delay)
    max_window = draw(st.none() | seconds.map(lambda more: window + more))
    return Pacing(delay=delay, window=window, max_window=max_window, leading=draw(st.booleans()))


@given(moments, pacings())
def test_each_event_is_in_exactly_one_message_at_the_time_that_the_model_gives(times, pacing):
    sent = run(pacing.for_message, times)

    assert sent == model(times, pacing)
    assert Counter(event for _, events in sent for event in events) == Counter(times)


@given(moments, seconds, st.just(0) | seconds)
def test_a_counted_row_is_pushed_first_and_then_at_most_once_a_window(times, window, delay):
    sent = run(Pacing(window=window, delay=delay).for_row, times)

    assert [event for _, events in sent for event in events] == times
    when = [moment for moment, _ in sent]
    assert when[:1] == [round(first + delay, 2) for first in times[:1]]
    assert all(later - earlier >= window - 0.011 for earlier, later in pairwise(when))
    assert all(
        0 <= moment - event + 0.011 <= max(window, delay) + 0.022
        for moment, events in sent
        for event in events
    )


@given(instants, st.sampled_from(ZONES), st.times(), st.integers(0, 6))
def test_a_digest_comes_once_on_each_of_its_days_at_the_users_own_time(now, name, clock, weekday):
    zone, when = ZoneInfo(name), DigestTime(time(clock.hour % 23, clock.minute), weekday)
    for cadence, gap in ("daily", 1), ("weekly", 7):
        first = next_digest(cadence, when, name, now, None)
        second = next_digest(cadence, when, name, first, first)

        assert now < first <= now + timedelta(days=gap, hours=1)
        assert second.astimezone(zone).date() - first.astimezone(zone).date() == timedelta(gap)
        local = first.astimezone(zone)
        assert cadence == "daily" or local.weekday() == weekday
        is_changing = local.utcoffset() != (first - timedelta(hours=1)).astimezone(zone).utcoffset()
        assert local.time() == when.at or is_changing


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        ("2027-03-27T12:00Z", ["2027-03-28T01:30Z", "2027-03-29T00:30Z"]),  # 02:30 is skipped.
        ("2027-10-30T12:00Z", ["2027-10-31T00:30Z", "2027-11-01T01:30Z"]),  # It comes twice.
    ],
)
def test_a_digest_leaves_once_on_the_night_that_the_clocks_change(after, expected):
    when = DigestTime(time(2, 30))
    first = next_digest("daily", when, "Europe/Paris", datetime.fromisoformat(after), None)
    second = next_digest("daily", when, "Europe/Paris", first, None)
    assert [first, second] == list(map(datetime.fromisoformat, expected))


def test_without_a_usable_zone_a_digest_goes_by_utc():
    assert next_digest("weekly", DigestTime(), "Mars", START, None) == datetime(
        2027, 1, 4, 9, tzinfo=UTC
    )


@given(
    instants,
    st.sampled_from(ZONES),
    st.frozensets(st.integers(0, 6), max_size=6),
    st.integers(0, 23),
    st.integers(0, 23),
)
def test_quiet_days_and_hours_end_at_the_first_moment_that_neither_covers(
    now, name, days, start, end
):
    window, now = (
        QuietHours(time(start), time(end), days=days),
        now.replace(minute=0, second=0, microsecond=0),
    )
    expected = now
    while (local := expected.astimezone(ZoneInfo(name))).weekday() in days or window.covers(
        local.time()
    ):
        expected += timedelta(minutes=30)

    assert (quiet_until(window, name, now) or now) == expected


def test_someone_whose_every_day_is_quiet_is_asked_about_again():
    always = QuietHours(time.min, time.min, days=frozenset(range(7)))
    assert timedelta(7) < quiet_until(always, "UTC", START) - START < timedelta(10)
