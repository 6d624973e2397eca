"""A throttle counts an event once, whether or not its row is full."""

from datetime import UTC, datetime, timedelta
from uuid import uuid4

from storage.fanout import throttles
from storage.fanout.throttles import ThrottleRequest


async def test_asking_twice_costs_nothing_and_old_entries_make_room(database):
    key, start = uuid4(), datetime.now(UTC)
    asked = [(1, 0), (1, 0), (2, 1), (2, 1), (3, 2), (4, 3), (3, 2), (5, 60), (6, 60.5), (7, 61)]
    requests = [
        ThrottleRequest(["ana"], key, event_id, 3, 60, start + timedelta(seconds=at))
        for event_id, at in asked
    ]

    answers = await throttles.admit(database, requests)

    assert [event for (event, _), passed in zip(asked, answers, strict=True) if not passed] == [
        4,
        6,
    ]
