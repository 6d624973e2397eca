"""The application does not notice an upgrade. `./dev upgrade` runs the first test at full size."""

from storage.connection.migrate import migrate
from supervision.bridge import in_asyncio
from tests.upgrade.in_use import HISTORY, upgrade_in_use
from tests.upgrade.release import view_columns


async def test_no_call_fails_or_waits_and_nothing_is_lost_or_doubled(
    app, sandbox, daemons, release
):
    report = await upgrade_in_use(app, sandbox, daemons, release, rows=2_000)
    assert report.problems == []


async def test_the_applications_own_views_and_prepared_statements_survive(app):
    await app.execute(f"set history.rows = 40; {HISTORY}")
    await app.execute(
        """create view public.bell as select * from tocsin.inbox where read_at is null;
        create materialized view public.busiest as
            select user_id, count(*) from public.bell group by 1;
        create function public.welcome(id text) returns bigint
            return tocsin.enqueue('notify', jsonb_build_object('user', id, 'title', 'Welcome'));
        create function public.regret(key text) returns void
            begin atomic select tocsin.retract(key); end;
        prepare newest (text) as select id, title from tocsin.inbox where user_id = $1 order by 1"""
    )
    queries = ["select * from public.bell order by id", "execute newest ('hoarder')"]
    for view, columns in (await view_columns(app)).items():
        names = ", ".join(name for name, *_ in columns)
        queries.append(f"select {names} from tocsin.{view} order by 1")
    # Unlike the driver's cached statements, these are not prepared again if they go stale.
    statements = [await in_asyncio(app.connection.prepare, query) for query in queries]
    enqueue = await in_asyncio(app.connection.prepare, "select tocsin.enqueue($1, $2)")
    await in_asyncio(enqueue.fetchval, "notify", {"user": "ana", "title": "Before"})
    before = [await in_asyncio(statement.fetch) for statement in statements]
    assert before[0]
    assert before[1]

    await migrate(app.url)

    assert [await in_asyncio(statement.fetch) for statement in statements] == before
    assert await in_asyncio(enqueue.fetchval, "notify", {"user": "ana", "title": "After"})
    assert await app.value("select public.welcome('ana')")
    regretted = await app.call("enqueue", "notify", {"user": "ana", "title": "Oops"}, "oops")
    await app.execute("select public.regret('oops')")
    assert (await app.call("summary", regretted))["status"] == "cancelled"
    await app.execute("refresh materialized view public.busiest")
