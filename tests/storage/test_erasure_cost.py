"""What erasure costs in buffers, which does not depend on the machine's speed."""

import pytest_trio

from actors.media.configured import Media
from actors.purger.actor import Purger
from actors.releaser.actor import Releaser
from actors.rules.catalog.current import CurrentCatalog
from actors.runtime.peers import Peers
from storage.batches import rows
from storage.connection.database import INDEX_PLANS, Database
from storage.connection.pool import Pool, Share
from storage.erasure import purging
from supervision.drain import Drain
from supervision.yielding import Yielding
from tests.support.campaign import CAMPAIGN, DELETE_MEMBERS
from tests.support.catalog import parse_catalog
from tests.support.database import connect
from tests.support.maintenance import finish
from tests.support.traffic import crowd, purged

BUFFERS = """select sum(pg_stat_get_xact_blocks_fetched(oid))::bigint from pg_class
    where relnamespace = 'tocsin'::regnamespace"""
LEFT = """select
    (select count(*) from tocsin.notifications), (select count(*) from tocsin.contents),
    (select count(*) from tocsin.skipped), (select count(*) from tocsin.batch_members),
    (select count(*) from tocsin.deliveries where finished_at is null)"""


class Counting(Database):
    buffers = 0

    async def fetch(self, query, *args):
        return await self.transact(lambda connection: connection.fetch(query, *args))

    async def transact(self, work, *args):
        async def count(connection):
            before = await connection.fetchval(BUFFERS)
            result = await work(connection, *args)
            self.buffers += await connection.fetchval(BUFFERS) - before
            return result

        return await super().transact(count)

    async def buffers_to_purge(self):
        self.buffers, purger = 0, Purger(self, 1, Drain())
        releaser = Releaser(
            self,
            1,
            Drain(),
            Peers(self, CurrentCatalog(parse_catalog("", "en"))),
            Media([]),
            {},
            Yielding(),
        )
        for job in purger.jobs * 3:  # A tombstone may lay others, and each is dropped later.
            await finish(job)
            while await releaser.rewrite(purging.ROWS_PER_STEP):
                pass
            await rows.tidy(self, purging.ROWS_PER_STEP)
        return self.buffers


@pytest_trio.trio_fixture
async def counting(database_url):
    database = Counting(Pool(database_url, name="test"), Share(1), None, INDEX_PLANS)
    yield database
    database.close_idle()


async def test_retraction_beside_an_old_snapshot_grows_in_proportion(app, counting, monkeypatch):
    monkeypatch.setattr("storage.erasure.purging.ROWS_PER_STEP", 50)
    costs = []
    for size in 500, 5000:
        await app.execute(CAMPAIGN, f"campaign-{size}", size)
        async with connect(app.url) as old:
            await old.execute("begin isolation level repeatable read; select 1")
            await app.call("retract", f"campaign-{size}")
            costs.append(await counting.buffers_to_purge())
        assert await app.tuples(LEFT) == [(0, 0, 0, 0, 0)]
    assert costs[1] < 13 * costs[0]


async def test_deleting_a_user_does_not_read_what_the_others_got(app, counting):
    costs = []
    for size in 500, 5000:
        await app.execute(CAMPAIGN, f"campaign-{size}", size)
        await app.execute(DELETE_MEMBERS, 20)
        costs.append(await counting.buffers_to_purge())
    assert await app.tuples(LEFT) == [(480 + 4980,) * 5]
    assert costs[1] < 1.05 * costs[0]


async def test_what_is_too_slow_fails_alone_and_is_reported(app, daemons):
    await app.execute(CAMPAIGN, "campaign", 10)
    await app.execute(
        """create function dawdle() returns trigger language plpgsql
            as 'begin perform pg_sleep(60); return old; end';
        create trigger dawdle before delete on tocsin.notifications
            for each row when (old.user_id = 'member-1') execute function dawdle()"""
    )
    await app.execute(DELETE_MEMBERS, 3)
    reset = """[kinds.reset]
        sensitive = true
        email = [{ address = "to", subject = "Reset", text = "{{ link }}" }]"""
    url = f"{app.url}&statement_timeout=100"
    daemon = await daemons.start({"database_url": url}, catalog=reset)

    await app.send("reset", {"to": "bo@example.org", "link": "xyzzy"})
    await app.until("select not exists (select from tocsin.events where holds_secret)")
    await app.until("select array_agg(subject) from tocsin.tombstones", equals=["user:member-1"])

    dump = await app.dump()
    assert [word for word in ("xyzzy", "member-2", "member-3") if word in dump] == []
    assert "purger: erase_received" in [each["work"] for each in (await daemon.status())["slow"]]
    await app.execute("drop function dawdle cascade")
    await purged(app)
    assert "member-1!" not in await app.dump()


async def test_a_broadcasts_common_text_goes_with_its_last_reader_and_a_personal_one_at_once(
    app, daemons
):
    catalog = """[kinds]
        common.in_app = [{ group = "everyone", title = "For all" }]
        personal.in_app = [{ group = "everyone", title = "For {{ recipient.id }}" }]
        mixed.in_app = [
            { group = "others", title = "We have a winner" },
            { user = "winner", title = "{{ winner }} has won" },
        ]"""
    await crowd(app, 3)
    await daemons.start({"fanout": {"page_size": 2}}, catalog=catalog)
    for kind in "common", "personal":
        await app.send(kind, {})
    await app.execute("select tocsin.add_to_group('others', id) from tocsin.users")
    await app.call("set_user", "zoe", {})
    await app.send("mixed", {"winner": "zoe"})
    titles = "select title from tocsin.contents order by title"
    assert "zoe has won" in await app.column(titles)

    for user in "u00001", "u00003", "zoe":
        await app.call("delete_user", user)
    await purged(app)
    assert await app.column(titles) == ["For all", "For u00002", "We have a winner"]
    await app.call("delete_user", "u00002")
    await purged(app)
    assert await app.column(titles) == []
