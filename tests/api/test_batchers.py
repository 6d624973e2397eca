"""Requests that share a statement still succeed or fail by themselves."""

import asyncpg
import trio

from actors.api.batchers import Batchers
from storage.api.calls import NewEvent
from storage.connection.database import DatabaseUnavailable


def event(title, run_at=None):
    body = f'{{"payload": {{"user": "ana", "title": {title}}}}}'
    return NewEvent("notify", body, None, run_at, replace=False, wait=10)


async def at_once(database, ask, requests):
    """Each one's reply or error. They all arrive before the batchers' first turn."""
    batchers, replies = Batchers(database), {}

    async def note(request):
        try:
            replies[request] = await ask(batchers, request)
        except (asyncpg.DataError, DatabaseUnavailable) as error:
            replies[request] = type(error)

    async with batchers.serving(), trio.open_nursery() as nursery:
        for request in requests:
            nursery.start_soon(note, request)
    return [replies[request] for request in requests]


async def test_events_share_a_transaction_and_each_gets_its_own_id(app, database):
    events = [event('"0"'), event('"1"', "2999-01-01T00:00:00Z"), event('"2"')]
    replies = await at_once(database, Batchers.enqueue, events)

    titles = dict(await app.tuples("select id, payload ->> 'title' from tocsin.events"))
    found = [(titles[each.id], each.is_far_off) for each in replies]
    assert found == [("0", False), ("1", True), ("2", False)]
    assert await app.value("select count(distinct xmin::text) from tocsin.events") == 1


async def test_a_bad_event_fails_alone(app, database):
    events = [event('"0"'), event("null"), event('"2"')]
    first, refusal, last = await at_once(database, Batchers.enqueue, events)

    assert issubclass(refusal, asyncpg.DataError)
    assert set(await app.column("select id from tocsin.events")) == {first.id, last.id}


async def test_events_whose_reply_is_lost_are_not_enqueued_again(app, database, monkeypatch):
    async def lose_the_reply(*args, fetch=database.fetch):
        await fetch(*args)
        raise DatabaseUnavailable

    monkeypatch.setattr(database, "fetch", lose_the_reply)
    replies = await at_once(database, Batchers.enqueue, [event('"0"'), event('"1"')])

    assert replies == [DatabaseUnavailable] * 2
    assert await app.value("select count(*) from tocsin.events") == 2


async def test_each_user_gets_their_own_revocation(app, database):
    await app.call("revoke_tokens", "bob")
    replies = await at_once(database, Batchers.revoked_at, ["ana", "bob", "cy"])
    assert [each is not None for each in replies] == [False, True, False]
