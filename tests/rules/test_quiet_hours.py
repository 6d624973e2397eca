from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from actors.rules.policy.quiet_hours import QuietHours, quiet_until


def window(start, end):
    return QuietHours(time.fromisoformat(start), time.fromisoformat(end))


def utc(text):
    return text and datetime.fromisoformat(text).replace(tzinfo=UTC)


@pytest.mark.parametrize(
    ("start", "end", "zone", "now", "until"),
    [
        ("22:00", "07:00", "UTC", "2030-01-01 21:59:59", None),
        ("22:00", "07:00", "UTC", "2030-01-01 22:00", "2030-01-02 07:00"),
        ("22:00", "07:00", "UTC", "2030-01-02 06:59:59", "2030-01-02 07:00"),
        ("22:00", "07:00", "UTC", "2030-01-02 07:00", None),
        ("09:00", "09:00", "UTC", "2030-01-02 09:00", None),
        ("22:00", "07:00", "Asia/Kolkata", "2030-01-01 17:00", "2030-01-02 01:30"),
        ("22:00", "07:00", " europe/PARIS\n", "2030-01-01 21:00", "2030-01-02 06:00"),
        ("22:00", "07:00", "america/new york", "2030-01-02 03:00", "2030-01-02 12:00"),
        ("22:00", "07:00", "+02:00", "2030-01-01 20:00", "2030-01-02 05:00"),
        ("22:00", "07:00", "UTC+2", "2030-01-01 20:00", "2030-01-02 05:00"),
        ("22:00", "07:00", "GMT +0530", "2030-01-01 17:00", "2030-01-02 01:30"),
        ("22:00", "07:00", "−03:30", "2030-01-02 02:00", "2030-01-02 10:30"),
        ("22:00", "07:00", "Etc/GMT+2", "2030-01-02 02:00", "2030-01-02 09:00"),
        ("22:00", "07:00", "Z", "2030-01-01 22:00", "2030-01-02 07:00"),
        ("22:00", "07:00", "W. Europe Standard Time", "2030-01-01 21:00", "2030-01-02 06:00"),
        ("22:00", "07:00", "W. Europe Standard Time", "2030-07-01 20:00", "2030-07-02 05:00"),
        ("22:00", "07:00", "india standard time", "2030-01-01 17:00", "2030-01-02 01:30"),
        # Paris goes from 02:00 to 03:00 on 31 March 2030, and from 03:00 to 02:00 on 27 October.
        ("22:00", "07:00", "Europe/Paris", "2030-03-30 22:00", "2030-03-31 05:00"),
        ("22:00", "07:00", "Europe/Paris", "2030-10-26 22:00", "2030-10-27 06:00"),
        ("22:00", "02:30", "Europe/Paris", "2030-03-30 22:00", "2030-03-31 01:00"),
        ("22:00", "02:30", "Europe/Paris", "2030-03-31 00:45", "2030-03-31 01:00"),
        ("22:00", "02:30", "Europe/Paris", "2030-10-26 22:00", "2030-10-27 00:30"),
        ("22:00", "02:30", "Europe/Paris", "2030-10-27 01:10", "2030-10-27 01:30"),
    ],
)
def test_when_the_window_ends(start, end, zone, now, until):
    assert quiet_until(window(start, end), zone, utc(now)) == utc(until)


@pytest.mark.parametrize(
    "zone", [None, "", "Mars/Olympus", "../etc/passwd", "Europe", "+25:00", "120", "a\0b"]
)
def test_an_unusable_zone_fails_open(zone):
    assert quiet_until(window("00:00", "23:59"), zone, utc("2030-01-01 12:00")) is None


CLOCKS = st.builds(time, st.integers(0, 23), st.sampled_from([0, 15, 30, 59]))


@given(
    start=CLOCKS,
    end=CLOCKS,
    zone=st.sampled_from(["Europe/Paris", "America/New_York", "Australia/Lord_Howe", "UTC"]),
    day=st.sampled_from(["2030-03-09", "2030-03-30", "2030-04-06", "2030-10-05", "2030-10-26"]),
    minutes=st.integers(0, 48 * 60),
)
def test_a_hold_ends_at_an_edge_of_the_window_within_a_day(start, end, zone, day, minutes):
    hours, now = QuietHours(start, end), utc(day) + timedelta(minutes=minutes)

    def is_quiet(moment):
        return hours.covers(moment.astimezone(ZoneInfo(zone)).time())

    until = quiet_until(hours, zone, now)

    assert (until is not None) == is_quiet(now)
    if until is not None:
        # A window that leaves out only what the clocks skip lasts into a second day.
        assert now < until <= now + timedelta(hours=48)
        assert not is_quiet(until)
        assert is_quiet(until - timedelta(minutes=1))
