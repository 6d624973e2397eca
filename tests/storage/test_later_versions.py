"""The migration mechanism, tried on made-up later versions in a database that is in use."""

import sys
from contextlib import asynccontextmanager

import pytest
import trio
from structlog.testing import capture_logs

from storage.connection.database import open_database
from storage.connection.migrate import SchemaError, installed_version, migrate
from tests.environments.test_pgbouncer import left_on_server_connections, pgbouncer
from tests.support.daemon import ROOT, clean_environment
from tests.support.database import PATIENCE, connect
from tests.support.later_schema import NEXT, later_schema

HELLO = {"user": "ana", "title": "Hello"}
# Stops a step at the third event, for as long as the test holds advisory lock 1.
GATE = """
    create function public.gate(n bigint) returns bigint language plpgsql immutable as $$
    begin
        while n >= 3 and not pg_try_advisory_xact_lock_shared(1) loop
            perform pg_sleep(0.01);
        end loop;
        return n;
    end $$;
    select pg_advisory_lock(1)"""
OPEN_GATE = "select pg_advisory_unlock(1)"
AT_THE_GATE = "from pg_stat_activity where datname = current_database() and wait_event = 'PgSleep'"
ADD_COLUMN = "-- step: add\nalter table events add column visits integer not null default 0;\n"
VISIT = "update events set visits = visits + 1 where id = public.gate(id);\n"
VISIT_ONE = """-- step: visit, until no rows
update events set visits = visits + 1
where id = (select public.gate(min(id)) from events where visits = 0);
"""
INDEX = """-- step: index, outside a transaction
create index concurrently if not exists gated on tocsin.events (public.gate(id));
"""
IS_VALID = "select indisvalid from pg_index where indexrelid = to_regclass('tocsin.gated')"
VERSION = "select max(version) from tocsin.migrations"


async def gated_events(app):
    for _ in range(4):
        await app.call("enqueue", "notify", HELLO)
    await app.execute(GATE)


async def until_at_the_gate(app):
    await app.until(f"select exists (select {AT_THE_GATE})")


@asynccontextmanager
async def migrating(url, schema):
    """The block ends when the migration has."""
    with trio.fail_after(2 * PATIENCE):
        async with trio.open_nursery() as nursery:
            nursery.start_soon(migrate, url, schema)
            yield


async def kill_at_the_gate(app, root):
    command = [sys.executable, "-m", "tests.support.later_schema", app.url, root]
    process = await trio.lowlevel.open_process(command, cwd=ROOT, env=clean_environment())
    try:
        await until_at_the_gate(app)
    finally:
        process.kill()
        await process.wait()


async def set_for_database(app, setting):
    await app.execute(
        f"alter database {await app.value('select current_database()')} set {setting}"
    )


async def test_tables_gain_columns_and_a_view_uses_a_new_enum_value(app, tmp_path):
    steps = f"""{ADD_COLUMN}
-- step: add_cost
alter table deliveries add column cost integer;
-- step: add_fax
alter type medium add value 'fax';"""
    view = """create view faxes as select d.cost, e.visits
        from checked_deliveries d join live_events e on e.id = d.event_id where d.medium = 'fax';"""

    assert await migrate(app.url, later_schema(tmp_path, steps, definitions=view)) == [NEXT]

    assert await app.rows("select cost, visits from tocsin.faxes") == []


async def test_an_index_builds_while_enqueue_goes_on(app, tmp_path):
    await gated_events(app)
    step = INDEX.replace("(public.gate(id))", "(id) where public.gate(3 * (id = 1)::integer) > 0")
    async with migrating(app.url, later_schema(tmp_path, step)):
        await until_at_the_gate(app)
        async with connect(app.url, server_settings={"lock_timeout": "1ms"}) as other:
            await other.call("enqueue", "notify", HELLO)
        assert await app.value(IS_VALID) is False
        await app.execute(OPEN_GATE)
    assert await app.value(IS_VALID)


@pytest.mark.parametrize(
    ("step", "kept"),
    [
        (f"-- step: visit\n{VISIT}", 0),
        (VISIT_ONE, 2),
        (f"-- step: visit, with the schema\n{VISIT}", 0),
    ],
    ids=["in a transaction", "until no rows", "with the schema"],
)
async def test_a_killed_step_is_resumed_and_done_once(app, tmp_path, step, kept):
    await gated_events(app)
    schema = later_schema(tmp_path, ADD_COLUMN + step)
    await kill_at_the_gate(app, tmp_path)
    assert await app.value("select sum(visits) from tocsin.events") == kept
    await app.execute(OPEN_GATE)
    assert await app.value("select count(*) from tocsin.event_status") == 4
    assert await app.value(VERSION) == NEXT - 1

    assert await migrate(app.url, schema) == [NEXT]

    assert await app.column("select visits from tocsin.events") == [1] * 4


@pytest.mark.parametrize("ends", ["before the restart", "after the restart"])
async def test_the_invalid_index_of_a_killed_build_is_built_again(app, tmp_path, ends):
    await gated_events(app)
    schema = later_schema(tmp_path, INDEX)
    await kill_at_the_gate(app, tmp_path)
    # The server goes on building until it notices that its client has gone.
    await app.until(f"select count(*) {AT_THE_GATE}", equals=1)
    builder = await app.value(
        "select pid from pg_stat_progress_create_index where datname = current_database()"
    )

    async def end_the_build():
        await app.execute("select pg_terminate_backend($1, 10000)", builder)
        await app.execute(OPEN_GATE)

    assert await app.value(IS_VALID) is False
    if ends == "before the restart":
        await end_the_build()
    async with migrating(app.url, schema):
        if ends == "after the restart":
            behind_it = "select from pg_stat_activity where $1 = any (pg_blocking_pids(pid))"
            await app.until(f"select exists ({behind_it})", builder)
            await end_the_build()
    assert await app.value(IS_VALID)


async def test_simultaneous_starts_take_each_step_once(app, tmp_path):
    await gated_events(app)
    schema = later_schema(tmp_path, f"{ADD_COLUMN}{INDEX}-- step: visit\n{VISIT}")
    async with migrating(app.url, schema), migrating(app.url, schema), migrating(app.url, schema):
        await until_at_the_gate(app)
        await app.execute(OPEN_GATE)
    assert await app.column("select visits from tocsin.events") == [1] * 4
    assert await app.value(IS_VALID)


async def outlast_the_timeout(app):
    await app.until(f"select exists (select {AT_THE_GATE} and now() > query_start + '0.6 s')")
    await app.execute(OPEN_GATE)


@pytest.mark.parametrize("step", [INDEX, VISIT_ONE], ids=["index", "update"])
async def test_a_database_wide_statement_timeout_does_not_stop_a_step(app, tmp_path, step):
    await gated_events(app)
    await set_for_database(app, "statement_timeout = 500")
    async with migrating(app.url, later_schema(tmp_path, ADD_COLUMN + step)):
        await outlast_the_timeout(app)
    assert await app.value(VERSION) == NEXT


async def test_behind_pgbouncer_every_manner_works_and_leaves_nothing_behind(app, tmp_path):
    await gated_events(app)
    await app.execute(OPEN_GATE)
    async with pgbouncer(app.url) as url:
        assert await migrate(url, later_schema(tmp_path, ADD_COLUMN + VISIT_ONE + INDEX)) == [NEXT]
        assert await left_on_server_connections(url) == []
    assert await app.value(IS_VALID)


async def test_a_timeout_that_a_pooler_cannot_lift_names_the_way_round(app, tmp_path):
    await gated_events(app)
    await set_for_database(app, "statement_timeout = 500")
    schema = later_schema(tmp_path, INDEX)
    async with pgbouncer(app.url) as url:
        with pytest.raises(SchemaError, match="on a direct connection"):
            await migrate(url, schema)
    await app.execute(OPEN_GATE)
    await migrate(app.url, schema)
    assert await app.value(IS_VALID)


@pytest.mark.parametrize("runner", ["owner", "superuser"])
async def test_a_plain_owner_keeps_its_schema_whoever_upgrades_it(
    cluster, empty_database_url, tmp_path, runner
):
    role = f"plain_{runner}"
    async with connect(empty_database_url) as admin:
        await admin.execute(f"create role {role} login; create schema tocsin authorization {role}")
        url = cluster.url_for(await admin.value("select current_database()"), user=role)
    await migrate(url)
    steps = """-- step: table
create table notes (id bigint);
-- step: index, outside a transaction
create index concurrently if not exists notes_by_id on tocsin.notes (id);"""

    await migrate(url if runner == "owner" else empty_database_url, later_schema(tmp_path, steps))

    async with connect(url) as owner:
        assert await owner.rows("select from tocsin.notes, tocsin.inbox, tocsin.live_events") == []


async def test_it_waits_for_a_transaction_that_read_the_inbox_and_lets_others_by(app, tmp_path):
    with capture_logs() as logs:
        async with connect(app.url) as reader:
            await reader.execute("begin; select from tocsin.inbox")
            async with migrating(app.url, later_schema(tmp_path)):
                # Each of these would wait for ever behind a request that did not give way.
                while not any(entry["log_level"] == "warning" for entry in logs):
                    await app.call("enqueue", "notify", HELLO)
                    await app.call("mark_read", "ana")
                    await app.rows("select from tocsin.inbox")
                    await trio.sleep(0.05)
                assert await app.value(VERSION) == NEXT - 1
                await reader.execute("select from tocsin.inbox; commit")
    assert await app.value(VERSION) == NEXT


async def test_it_gets_in_among_transactions_that_use_the_views_in_another_order(app, tmp_path):
    async def trade():
        async with connect(app.url) as other:
            while await other.value(VERSION) < NEXT:
                await other.execute(
                    "select from tocsin.inbox; select pg_sleep(0.03); select from tocsin.members"
                )

    async with trio.open_nursery() as nursery:
        for _ in range(4):
            nursery.start_soon(trade)
        await app.until(f"select count(*) > 2 {AT_THE_GATE}")
        with trio.fail_after(PATIENCE):
            await migrate(app.url, later_schema(tmp_path))


async def test_whoever_had_all_access_gets_what_is_new_and_nobody_else(app, tmp_path):
    limits = {
        "admitted": "",
        "denied_a_view": "revoke select on tocsin.inbox",
        "denied_a_function": "revoke execute on function tocsin.delete_user",
        "shut_out": "revoke usage on schema tocsin",
    }
    for role, limit in limits.items():
        await app.execute(f"create role {role}; select tocsin.grant_access('{role}')")
        await app.execute(f"{limit} from {role}" if limit else "select")
    rights = """select has_schema_privilege($1, 'tocsin', 'usage'),
        has_table_privilege($1, 'tocsin.inbox', 'select'),
        has_function_privilege($1, 'tocsin.delete_user'::regproc, 'execute')"""
    before = [await app.tuples(rights, role) for role in limits]
    function = "create function novelty() returns integer security definer return 1;"

    await migrate(app.url, later_schema(tmp_path, definitions=function))

    assert [await app.tuples(rights, role) for role in limits] == before
    may_call = "select has_function_privilege($1, 'tocsin.novelty()', 'execute')"
    assert [role for role in [*limits, "public"] if await app.value(may_call, role)] == ["admitted"]


async def test_a_view_that_someone_put_in_our_schema_stays(app, tmp_path):
    await app.execute("create view tocsin.mine as select id from tocsin.event_status")
    event = await app.call("enqueue", "notify", HELLO)
    await migrate(app.url, later_schema(tmp_path))
    assert await app.column("select id from tocsin.mine") == [event]


async def test_a_failing_step_is_named_and_the_old_schema_goes_on_working(app, tmp_path):
    await app.execute("create view public.prying as select id from tocsin.live_events")
    schema = later_schema(tmp_path, ADD_COLUMN)
    with pytest.raises(SchemaError, match=r"(?s)stopped at the schema: .*prying depends"):
        await migrate(app.url, schema)
    event = await app.call("enqueue", "notify", HELLO)
    assert await app.column("select id from tocsin.event_status") == [event]

    await app.execute("drop view public.prying")
    assert await migrate(app.url, schema) == [NEXT]


async def test_versions_that_are_passed_on_the_way_take_effect_with_the_last(app, tmp_path):
    await gated_events(app)
    first = f"{ADD_COLUMN}-- step: last, with the schema\nupdate events set visits = 1;"
    async with migrating(app.url, later_schema(tmp_path, first, INDEX)):
        await until_at_the_gate(app)
        assert await app.value(VERSION) == NEXT - 1
        assert await app.value("select sum(visits) from tocsin.events") == 0
        await app.execute(OPEN_GATE)
    assert await app.value(VERSION) == NEXT + 1
    assert await app.value("select sum(visits) from tocsin.events") == 4


async def test_a_version_counts_only_when_its_steps_after_the_schema_have_ended(app, tmp_path):
    await gated_events(app)
    last = "-- step: last, with the schema\nupdate events set visits = visits - 10;\n"
    after = f"-- step: visit, after the schema\nselect novelty(); {VISIT}"
    function = "create or replace function novelty() returns integer return 1;"
    schema = later_schema(tmp_path, ADD_COLUMN + after + last, definitions=function)
    await kill_at_the_gate(app, tmp_path)
    await app.execute(OPEN_GATE)
    assert await app.call("novelty") == 1
    async with open_database(app.url, name="tester") as database:
        assert await installed_version(database, schema) == NEXT - 1

        assert await migrate(app.url, schema) == [NEXT]

        assert await installed_version(database, schema) == NEXT
    assert await app.column("select visits from tocsin.events") == [-9] * 4


async def test_a_limited_role_keeps_a_function_that_is_made_again(app, tmp_path):
    await app.execute(
        "create role retractor; grant execute on function tocsin.retract to retractor"
    )
    step = "-- step: drop, with the schema\ndrop function retract;"

    await migrate(app.url, later_schema(tmp_path, step))

    may_call = "select has_function_privilege('retractor', $1::text::regproc, 'execute')"
    assert await app.value(may_call, "tocsin.retract")
    assert not await app.value(may_call, "tocsin.enqueue")
