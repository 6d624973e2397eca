import asyncpg
import pytest
import trio

from storage.connection import wakeups
from storage.connection.database import (
    DatabaseBusy,
    DatabaseUnavailable,
    QueryTooSlow,
    open_database,
)
from tests.support.proxy import open_proxy

WAITING = """select count(*) from pg_stat_activity
    where datname = current_database() and wait_event = 'PgSleep'"""
OF_THE_DAEMON = """from pg_stat_activity
    where datname = current_database() and application_name = 'tocsin'"""


async def test_a_cancelled_transaction_commits_nothing_and_spoils_no_later_one(app):
    async def write_then_hang(connection):
        await connection.execute("insert into users (id) values ('cancelled')")
        await connection.execute("select pg_sleep(2)")

    async with open_database(app.url, size=1) as database:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(database.transact, write_then_hang)
            await app.until(WAITING, equals=1)
            nursery.cancel_scope.cancel()
        await database.fetch("insert into users (id) values ('kept')")

    assert await app.column("select id from tocsin.users") == ["kept"]


async def test_the_daemon_gives_way_to_the_applications_locks(app, database):
    await app.call("set_user", "ana", {})
    async with app.transaction() as other:
        await other.call("set_user", "ana", {"name": "Ana"})
        with pytest.raises(DatabaseBusy):
            await database.fetch("delete from users")


async def test_a_silent_or_lost_connection_is_an_outage_and_a_bad_query_is_not(app):
    async def fall_silent(connection):
        await connection.execute("set local statement_timeout = 0")
        await connection.execute("select pg_sleep(5)")

    async with open_database(app.url, size=1, time_limit=1) as database:
        with pytest.raises(DatabaseUnavailable):
            await database.transact(fall_silent)
        with pytest.raises(DatabaseUnavailable):
            await database.fetch("select pg_terminate_backend(pg_backend_pid())")
    async with open_database(app.url) as database:
        with pytest.raises(asyncpg.DivisionByZeroError):
            await database.retrying(database.fetch, "select 1 / 0")
        assert await database.fetch_value("select 1") == 1


async def end_sessions(app, proxy):
    """The clients have read why their sessions ended, and their sockets are still open."""
    proxy.delays_closing = True
    await app.execute(f"select pg_terminate_backend(pid) {OF_THE_DAEMON}")
    await proxy.wait_for_last_words()
    await app.execute("select")  # A turn of the event loop.


async def test_a_session_that_has_ended_before_its_socket_is_an_outage(app):
    async def bug(connection):
        raise asyncpg.InternalClientError("no decoder for OID 1")

    async with open_proxy(app.url) as proxy, open_database(proxy.url) as database:
        await database.fetch("select")
        await end_sessions(app, proxy)
        with pytest.raises(DatabaseUnavailable) as outage:
            await database.fetch("select")

        assert isinstance(outage.value.__cause__, asyncpg.InternalClientError)
        assert await database.fetch_value("select 1") == 1
        with pytest.raises(asyncpg.InternalClientError):
            await database.transact(bug)


async def test_the_listener_takes_it_for_an_outage_too(app, monkeypatch):
    monkeypatch.setattr(wakeups, "PING_INTERVAL", 0.5)

    async def end_between_pings():
        await app.until(f"select state = 'idle' and query = 'select' {OF_THE_DAEMON}")
        await end_sessions(app, proxy)

    async with (
        open_proxy(app.url) as proxy,
        open_database(proxy.url) as database,
        trio.open_nursery() as nursery,
    ):
        nursery.start_soon(end_between_pings)
        with pytest.raises(DatabaseUnavailable):
            await wakeups.listen(database, lambda *_: None, lambda *_: None)


@pytest.mark.parametrize("limit_of", ["the pool", "the operator"])
async def test_a_slow_statement_is_ended_and_is_not_waited_out(app, limit_of):
    url, time_limit = app.url, 0.5
    if limit_of == "the operator":
        url, time_limit = f"{url}{'&' if '?' in url else '?'}statement_timeout=500", 60
    async with open_database(url, size=1, time_limit=time_limit) as database:
        with trio.fail_after(20), pytest.raises(QueryTooSlow):
            await database.retrying(database.fetch, "select pg_sleep(30)")
        assert await database.fetch_value(WAITING) == 0
