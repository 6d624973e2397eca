"""Kinds of work that share one pool."""

import asyncio

import pytest
import trio

from storage.connection import database as databases
from storage.connection import pool as pools
from storage.connection.database import FRESH_PLANS, INDEX_PLANS, Database
from storage.connection.pool import Pool, Share
from storage.directory.application_queries import members
from supervision import bridge
from tests.support.database import PATIENCE

SESSIONS = """select count(*) from pg_stat_activity
    where datname = current_database() and application_name = 'tocsin'"""
SLEEPING = f"{SESSIONS} and wait_event = 'PgSleep'"
SETTINGS = """select pg_backend_pid(), current_setting('statement_timeout'),
    current_setting('enable_seqscan'), current_setting('plan_cache_mode')"""


@pytest.fixture(autouse=True)
def _wait_for_sessions_to_end(monkeypatch):
    """A loaded server may take more than the usual second."""
    monkeypatch.setattr(databases, "CLOSE_TIMEOUT", PATIENCE)
    monkeypatch.setattr(bridge, "CANCEL_AGAIN_AFTER", PATIENCE)


def user_of(pool, most=6, **options):
    return Database(pool, Share(most, **options), time_limit=60, planning={})


async def test_slow_work_of_every_kind_leaves_a_connection_for_quick_work(app):
    pool = Pool(app.url, 4)
    async with trio.open_nursery() as nursery:
        for asleep in 2, 3, 3:
            slow = user_of(pool)
            for _ in range(6):
                nursery.start_soon(slow.fetch, "select pg_sleep(50)")
            await app.until(SLEEPING, equals=asleep)
        with trio.fail_after(PATIENCE):
            assert await user_of(pool, is_quick=True).fetch_value(SESSIONS) == 4
        nursery.cancel_scope.cancel()
    assert await app.value(SLEEPING) == 0
    pool.close_idle()


async def test_a_cancelled_query_ends_its_session_before_another_opens(app, cluster):
    name = await app.value("select current_database()")
    await app.execute(f"create role {name}_one login connection limit 1")
    database = user_of(Pool(cluster.url_for(name, f"{name}_one"), 1), is_quick=True)
    for _ in range(3):
        async with trio.open_nursery() as nursery:
            nursery.start_soon(database.fetch, "select pg_sleep(50)")
            nursery.start_soon(database.fetch, "select pg_sleep(50)")
            await app.until(SLEEPING, equals=1)
            nursery.cancel_scope.cancel()
        assert await database.fetch_value("select 1") == 1
    database.close_idle()


async def test_each_kind_of_work_gets_its_own_settings_on_one_connection(app):
    async def give_up(connection):
        await connection.execute("create table public.undone ()")
        raise LookupError

    pool = Pool(f"{app.url}&statement_timeout=40000")
    ours = Database(pool, Share(1), 5, INDEX_PLANS)
    expected = {
        ours: ["5s", "off", "force_generic_plan"],
        Database(pool, Share(1), 30, FRESH_PLANS): ["30s", "on", "force_custom_plan"],
        Database(pool, Share(1), 60, {}): ["40s", "on", "auto"],
    }
    session = await ours.fetch_value(SETTINGS)
    for database in [*expected, *reversed(expected)]:
        with pytest.raises(LookupError):
            await database.transact(give_up)
        assert list((await database.fetch(SETTINGS))[0]) == [session, *expected[database]]
    pool.close_idle()


async def test_what_a_group_sets_for_its_session_does_not_reach_other_work(app):
    state = """select pg_backend_pid(), current_user, current_setting('transaction_read_only')"""
    group = """select set_config('role', 'pg_monitor', false)
        || set_config('default_transaction_read_only', 'on', false)"""
    pool = Pool(app.url)
    ours = Database(pool, Share(1), 5, INDEX_PLANS)
    before = await ours.fetch(state)
    assert await members(user_of(pool), group, {}, PATIENCE)
    assert await ours.fetch(state) == before
    pool.close_idle()


async def test_polls_keep_two_connections_and_work_opens_more_by_degrees(app, monkeypatch):
    async def sessions_of_six_at_once():
        found = set()

        async def poll(connection):
            found.add(connection.get_server_pid())
            await asyncio.sleep(0)

        async with trio.open_nursery() as nursery:
            for _ in range(6):
                nursery.start_soon(database.transact, poll)
        return found

    monkeypatch.setattr(pools, "SOON_BACK", PATIENCE)
    database = user_of(pool := Pool(app.url), polls=True)
    assert len(await sessions_of_six_at_once()) == 2
    pool.has_work = lambda: True
    monkeypatch.setattr(pools, "OPENING_GAP", PATIENCE)
    assert len(await sessions_of_six_at_once()) == 2
    monkeypatch.setattr(pools, "OPENING_GAP", 0)
    assert len(await sessions_of_six_at_once()) > 2

    pool.has_work = lambda: False
    monkeypatch.setattr(pools, "LONGEST_IDLE", 0)
    await sessions_of_six_at_once()
    for _ in range(4):
        await database.fetch("select")
    await app.until(SESSIONS, equals=2)
    pool.close_idle()


async def test_a_statement_returns_to_the_connection_that_has_planned_it(app):
    statements = [f"select pg_backend_pid(), {n}" for n in range(2)]
    database = user_of(pool := Pool(app.url))
    sessions = {}

    async def run(statement):
        sessions[statement] = await database.fetch_value(statement)

    async with trio.open_nursery() as nursery:
        for statement in statements:
            nursery.start_soon(run, statement)
    assert len(set(sessions.values())) == 2
    for statement in statements * 2:
        assert await database.fetch_value(statement) == sessions[statement]
    pool.close_idle()


@pytest.mark.parametrize("polls", [True, False])
async def test_a_query_does_not_wait_for_slow_ones(app, polls):
    database = user_of(pool := Pool(app.url), polls=polls)
    async with trio.open_nursery() as nursery:
        for _ in range(3):
            nursery.start_soon(database.fetch, "select pg_sleep(50)")
        await app.until(SLEEPING, equals=3)
        nursery.cancel_scope.cancel()
    pool.close_idle()
