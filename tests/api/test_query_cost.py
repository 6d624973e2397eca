"""Counts the rows that PostgreSQL reads, which does not depend on the machine's speed."""

import pytest

from storage.api import calls, inbox
from tests.support.api import fill_inbox, write_inbox

MEMBERS = [f"user{number}" for number in range(5000)]
CONNECTED = {user: [None] for user in MEMBERS[:100]}
LIMITS = {"at_most": 10, "in_all": 1000}
READ = """select sum(pg_stat_get_xact_tuples_returned(oid))::bigint,
    sum(pg_stat_get_xact_blocks_fetched(oid))::bigint
    from pg_class where relnamespace = 'tocsin'::regnamespace"""


class Counting:
    def __init__(self, database):
        self._database = database
        self.rows_read = self.buffers = None

    async def fetch(self, query, *args):
        async def count(connection):
            before = await connection.fetchrow(READ)
            rows = await connection.fetch(query, *args)
            after = await connection.fetchrow(READ)
            self.rows_read, self.buffers = after[0] - before[0], after[1] - before[1]
            return rows

        return await self._database.transact(count)

    async def fetch_value(self, query, *args):
        return (await self.fetch(query, *args))[0][0]


async def test_reads_follow_what_changed_even_when_planned_on_an_empty_inbox(database, app):
    counting = Counting(database)
    await write_inbox(app, "first")
    await app.execute("analyze")

    async with app.transaction() as long_open:
        await write_inbox(long_open, "other")
        start = await inbox.snapshot(database)
        seen, _ = await inbox.news_of_many(counting, CONNECTED, start, **LIMITS)
        await inbox.listing(counting, "user0", None, before=None, limit=50)
        await inbox.news_of_one(counting, "user0", None, seen, at_most=10)
        await write_inbox(app, MEMBERS)

        later, news = await inbox.news_of_many(counting, CONNECTED, seen, **LIMITS)
        assert sorted(news) == sorted(CONNECTED)
        assert len(MEMBERS) <= counting.rows_read < len(MEMBERS) + 20 * len(CONNECTED)

        assert later.open
        assert (await inbox.news_of_many(counting, CONNECTED, later, **LIMITS))[1] == {}
        assert counting.rows_read < 20

    assert len((await inbox.news_of_one(counting, "user0", None, seen, at_most=10)).changes) == 1
    assert counting.rows_read < 20
    assert (await inbox.listing(counting, "user0", None, before=None, limit=50)).unread == 1
    assert counting.rows_read < 20


@pytest.mark.parametrize("workspace", [None, "acme"])
async def test_a_large_inbox_costs_about_as_much_as_counting_an_index(database, app, workspace):
    counting, size = Counting(database), 10_000
    await write_inbox(app, "first")
    await app.execute("analyze")  # So the planner takes every user for one with a single row.
    await fill_inbox(app, "ana", size, workspace="acme")
    await app.execute("vacuum tocsin.notifications")
    seen = await inbox.snapshot(database)
    [first] = await write_inbox(app, "ana", "one", workspace="acme")
    await write_inbox(app, "ana", "two", workspace="acme", channel="small")
    await write_inbox(app, "ana", "withdrawn", workspace="acme")
    await app.call("retract", "withdrawn")
    await inbox.news_of_one(database, "bob", workspace, seen, at_most=10)  # Planning reads too.
    await inbox.listing(database, "bob", workspace, before=None, limit=1)
    most = size / 40  # Looking at each row's event takes 3 buffers a row.

    listing = await inbox.listing(counting, "ana", workspace, before=None, limit=1)
    assert (listing.unread, counting.buffers < most) == (size + 2, True)
    news = await inbox.news_of_one(counting, "ana", workspace, seen, at_most=10)
    assert (len(news.changes), news.unread[workspace]) == (2, size + 2)
    assert counting.buffers < most
    _, found = await inbox.news_of_many(counting, {"ana": [workspace]}, seen, **LIMITS)
    assert (found["ana"].unread[workspace], counting.buffers < most) == (size + 2, True)
    for ids, channel in ([first], None), (None, "small"):
        await calls.call(counting, "mark_read", "ana", ids, channel, workspace)
        assert counting.buffers < most
    assert await inbox.unread(counting, "ana", workspace) == size
    assert counting.buffers < most


async def test_a_large_erasure_costs_a_small_inbox_little(database, app):
    counting = Counting(database)
    await fill_inbox(app, "ana", 2000, channel="doomed")
    await write_inbox(app, "bob")
    await app.call("delete_channel", "doomed")
    await app.execute("select tocsin.retract('key' || n) from generate_series(1, 2000) n")
    assert await inbox.unread(counting, "bob", None) == 1
    assert counting.rows_read < 20
