"""A step of intake reads about as many rows as it takes, whatever the statistics say is waiting."""

import pytest

from actors.runtime.claims import BEGINNING
from storage.fanout import events, facts
from storage.fanout.events import Label
from storage.records import EventQueue, Share
from tests.support.floods import FLOOD

WAITING = 2000
ROWS_READ = """select sum(pg_stat_get_xact_tuples_returned(oid)) from pg_class
    where oid = 'events'::regclass
       or oid in (select indexrelid from pg_index where indrelid = 'events'::regclass)"""


class Metered:
    """Stands for the pool, and keeps the most rows that any one statement read."""

    def __init__(self, database):
        self._database = database
        self.most = self.total = 0

    async def fetch(self, query, *args):
        async def measure(connection):
            before = await connection.fetchval(ROWS_READ)
            rows = await connection.fetch(query, *args)
            read = await connection.fetchval(ROWS_READ) - before
            self.most, self.total = max(self.most, read), self.total + read
            assert self.most < WAITING / 4, query
            return rows

        return await self._database.transact(measure)


@pytest.mark.parametrize("history", [0, 500])
async def test_no_step_reads_the_whole_backlog(app, database, history):
    await app.execute(FLOOD, history, "notify", None)
    await app.execute("update tocsin.events set status = 'done', finished_at = now()")
    await app.execute("vacuum analyze tocsin.events")
    await app.execute("alter table tocsin.events set (autovacuum_enabled = false)")
    for kind in "notify", "invoice":
        await app.execute(FLOOD, WAITING, kind, None)
    metered = Metered(database)

    batch = await events.unlabelled(metered, 5, ["reset"])
    await events.label(
        metered, [Label(each.id, each.partition, None, False, False) for each in batch]
    )
    [(queue, _)] = await events.scan(metered)
    shares = [Share(each, (BEGINNING, 0), 5) for each in (queue, EventQueue("direct"))]
    claims = [each.claim for each in await events.claim(metered, shares, [batch[0].id])]
    await events.renew(metered, claims)
    await events.move(metered, [(claim, "channel") for claim in claims])

    assert len(claims) == 6
    assert metered.most > 0


async def test_a_turn_at_a_key_does_not_read_the_events_that_wait_for_it(app, database):
    repeats = "select tocsin.enqueue('notify', $1, 'key') from generate_series(1, $2)"
    first, *_ = await app.column(repeats, {"user": "ana", "title": "Hi"}, WAITING)
    done = "update tocsin.events set status = 'done', finished_at = now(), pages = 1 where id = $1"
    await app.execute(done, first)
    metered = Metered(database)

    [event] = await events.claim(metered, [], [first + 1, first + 2])
    [context] = await facts.contexts(metered, [event])

    assert (event.id, context.is_key_in_use) == (first + 1, True)


async def test_claims_pass_over_each_event_of_a_busy_key_only_once(app, database):
    repeats = "select tocsin.enqueue('notify', $1, 'key') from generate_series(1, $2)"
    first, *_ = await app.column(repeats, {"user": "ana", "title": "Hi"}, WAITING)
    metered = Metered(database)

    async def poll():
        """Like the claimer, it goes on in a queue for as long as a claim parks something."""
        claimed, queues = [], [queue for queue, _ in await events.scan(metered)]
        while queues:
            shares = [Share(queues.pop(), (BEGINNING, 0), 50)]
            claimed += await events.claim(
                metered, shares, (), on_parked=lambda queue, _: queues.append(queue)
            )
        return claimed

    for turn in range(20):
        [event] = await poll()
        assert event.id == first + turn
        assert await poll() == []
        await events.fail(database, event.claim, "over")

    assert WAITING < metered.total < 10 * WAITING


@pytest.mark.parametrize("size", [3, WAITING])
@pytest.mark.parametrize(("first", "then"), [("notify", "invoice"), ("invoice", "notify")])
async def test_plans_made_for_one_backlog_suit_another(app, database, size, first, then):
    """The planner takes whichever index was empty for the cheapest, and keeps that plan."""
    await app.execute("vacuum analyze tocsin.events")
    await app.execute("alter table tocsin.events set (autovacuum_enabled = false)")
    metered = Metered(database)

    for kind, count in (first, size), (then, WAITING), (first, WAITING):
        await app.execute(FLOOD, count, kind, None)
        partition, last = await app.value("select (max(partition), max(id)) from tocsin.events")
        batch = await events.unlabelled(metered, 2, ["reset"])
        await events.label(metered, [Label(e.id, e.partition, None, False, False) for e in batch])
        await events.label_again(metered, ["reset"])
        await events.scan(metered)
        shares = [Share(EventQueue("direct", partition), (BEGINNING, 0), 2)]
        claimed = await events.claim(metered, shares, [last])
        await events.move(metered, [(each.claim, "channel") for each in claimed])

    assert metered.most > 0
