"""An event that waits to be tried again keeps its turn, before edits and repeats of its key."""

import pytest

from actors.runtime.claims import BEGINNING
from storage.fanout import events
from storage.records import EventQueue, Share

SHARES = [Share(EventQueue(size), (BEGINNING, 0), 10) for size in ("direct", "channel")]
MESSAGE = "channel_message", {"channel": "c", "message_id": "m", "sender": "ana", "text": "one"}
EDIT = "message_edited", {"message_id": "m", "text": "two"}
KEYED = "notify", {"user": "ana", "title": "Hello"}, "key"


async def send_the_message(app):
    """An event in an unknown channel, or about an unknown message, would wait for the labeller."""
    await app.call("set_channel", "c", {})
    await app.call("enqueue", *MESSAGE)
    await app.execute("update tocsin.events set status = 'done', finished_at = now()")


@pytest.mark.parametrize(("first", "second"), [(MESSAGE, EDIT), (EDIT, EDIT), (KEYED, KEYED)])
async def test_nothing_overtakes_an_event_that_waits_for_a_retry(app, database, first, second):
    await send_the_message(app)
    first_id, second_id = await app.call("enqueue", *first), await app.call("enqueue", *second)
    [event] = await events.claim(database, SHARES, ())
    assert event.id == first_id

    await events.try_later(database, event.claim, after=3600, error="a crash")
    assert await events.claim(database, SHARES, [second_id]) == []

    await app.execute("update tocsin.events set due_at = now() where id = $1", first_id)
    [event] = await events.claim(database, SHARES, ())
    assert await events.fail(database, event.claim, "for good") == second_id
    await events.scan(database)  # The poll finds it, though nobody names it.
    assert [each.id for each in await events.claim(database, SHARES, ())] == [second_id]


@pytest.mark.parametrize(("first", "second"), [(MESSAGE, EDIT), (MESSAGE, MESSAGE)])
async def test_an_event_that_is_scheduled_for_later_has_no_turn_yet(app, database, first, second):
    await send_the_message(app)
    await app.execute("select tocsin.enqueue($1, $2, run_at => now() + '1 hour')", *first)
    second_id = await app.call("enqueue", *second)

    assert [each.id for each in await events.claim(database, SHARES, ())] == [second_id]


async def test_parking_a_heavy_event_takes_nothing_from_another_queue(app, database):
    """The claimer would take that queue to have run dry, and leave it until the next poll."""
    await app.call("enqueue", *KEYED)
    await events.claim(database, SHARES, ())
    await app.call("enqueue", "notify", {"user": "ana", "title": "x" * 500_000}, "key")
    other = await app.call("enqueue", "notify", {"user": "bo", "title": "Hello"})
    await app.execute("update tocsin.events set size_class = 'channel' where id = $1", other)

    assert [each.id for each in await events.claim(database, SHARES, ())] == [other]
    assert await app.value("select count(*) from tocsin.events where busy_key > 0") == 1


async def test_a_parked_event_gets_its_turn_when_those_before_it_are_withdrawn(app, database):
    for _ in range(2):
        await app.call("enqueue", *KEYED)
    await events.claim(database, SHARES, ())
    await app.call("retract", "key")
    later = await app.call("enqueue", *KEYED)
    assert await events.claim(database, SHARES, ()) == []

    # The purger has yet to reach the withdrawn one that is parked.
    ended = "update tocsin.events set status = 'cancelled', finished_at = now() where attempts > 0"
    await app.execute(ended)

    assert [queue for queue, _ in await events.scan(database)] == [EventQueue("direct")]
    assert [each.id for each in await events.claim(database, SHARES, ())] == [later]


async def test_a_busy_key_keeps_its_order_and_holds_up_no_other_event(app, daemons):
    """No poll comes to help, whether a claim has parked all that it read or an event has failed."""
    await daemons.start({"poll_interval": 600})
    async with app.transaction():
        await app.call("enqueue", "unknown", {}, "key")
        repeats = "select tocsin.enqueue($1, $2, $3) from generate_series(1, 300)"
        ids = await app.column(repeats, *KEYED)
        other = await app.call("enqueue", "notify", {"user": "bo", "title": "Hello"})

    await app.until("select count(*) from tocsin.events where status = 'done'", equals=301)

    ended = await app.column("select id from tocsin.events order by finished_at, id")
    assert [each for each in ended if each in ids] == ids
    assert ended.index(other) < ended.index(ids[-1])
