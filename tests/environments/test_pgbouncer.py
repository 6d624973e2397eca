"""Everything through PgBouncer in transaction mode, the application included."""

import asyncio
import json
import os
import shutil
import subprocess
import tempfile
from contextlib import asynccontextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import trio
import trio.testing

from storage.connection.connecting import Pooler, with_pooler
from storage.connection.database import DatabaseRefused, open_database
from storage.connection.wakeups import listen
from tests.chaos.catalog import CATALOG
from tests.chaos.stage import CALM_SETTINGS, settle_and_audit
from tests.chaos.traffic import Traffic
from tests.support.api import Client
from tests.support.daemon import tocsin
from tests.support.database import PATIENCE, connect
from tests.support.proxy import open_proxy

PGBOUNCER = shutil.which("pgbouncer") or "/usr/sbin/pgbouncer"
POOL_SIZE = 6
# Round robin moves a client to another server connection at nearly every transaction.
INI = """
[databases]
pooled = host=127.0.0.1 port={port} dbname={database} user=postgres
[pgbouncer]
unix_socket_dir = {directory}
auth_type = any
pool_mode = {mode}
default_pool_size = {size}
server_round_robin = 1
log_connections = 0
log_disconnections = 0
"""
LEFT_BEHIND = """
    select name from pg_settings
    where source = 'session' and setting <> reset_val
        and name !~ '^(application_name|client_encoding|transaction_)'
    union all select name from pg_prepared_statements
    union all select pg_listening_channels()
    union all select 'an advisory lock' from pg_locks
    where locktype = 'advisory' and pid = pg_backend_pid()"""


@asynccontextmanager
async def pgbouncer(database_url, mode="transaction"):
    """Yields its URL. It will not run as root, so it reaches the private socket by a proxy."""
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as directory:
        if user:
            shutil.chown(directory, user)
        async with open_proxy(database_url) as proxy:
            database = urlsplit(database_url).path[1:]
            ini = Path(directory, "pgbouncer.ini")
            await trio.Path(ini).write_text(
                INI.format(
                    port=proxy.port,
                    database=database,
                    directory=directory,
                    size=POOL_SIZE,
                    mode=mode,
                )
            )
            await trio.Path(ini).chmod(0o644)
            process = await trio.lowlevel.open_process(
                [PGBOUNCER, ini], stderr=subprocess.PIPE, user=user
            )
            try:
                await _until_up(process)
                yield f"postgresql://postgres@/pooled?host={directory}&port=6432"
            finally:
                process.kill()
                with trio.CancelScope(shield=True):
                    await process.wait()
                    await process.stderr.aclose()


async def _until_up(process):
    said = b""
    with trio.fail_after(PATIENCE):
        while b"process up" not in said:
            more = await process.stderr.receive_some()
            assert more, said.decode()
            said += more


async def left_on_server_connections(url, count=POOL_SIZE):
    """Holds every server connection at once, to see each one."""
    if not count:
        return []
    async with connect(url, statement_cache_size=0) as client:
        await client.execute("begin")
        return await client.column(LEFT_BEHIND) + await left_on_server_connections(url, count - 1)


async def test_mixed_traffic_behind_pgbouncer(empty_database_url, sandbox, daemons):
    async with pgbouncer(empty_database_url) as url, connect(empty_database_url) as direct:
        settings = CALM_SETTINGS | {"database_url": url}
        await tocsin("migrate", "--config", daemons.configure(settings))
        daemon = await daemons.start(settings, catalog=CATALOG)

        async with Client(daemon.url) as client, client.follow("a-r1") as stream:
            async with Traffic(url, sandbox, seed=3).flowing() as traffic:
                first = await stream.expect("notification")
            report = await settle_and_audit(direct, traffic, sandbox)
            assert report.problems == []
            assert first.data["url"] in traffic.model.notes

            event = {"kind": "notify", "payload": {"user": "a-r1", "title": "By HTTP"}}
            summary = (await client.post("/v1/events?wait=true", json=event)).json()
            assert summary["in_app"]["inserted"] == 1
            [row] = (await client.get("/v1/users/a-r1/inbox?limit=1")).json()["items"]
            assert row["title"] == "By HTTP"

        await daemon.command("drain")
        status = json.loads((await daemon.command("status", "--json")).stdout)
        assert (status["state"], status["backlog"]["events"]["due"]) == ("drained", 0)
        await daemon.command("resume")
        assert await daemon.stop() == 0
        assert await left_on_server_connections(url) == []


async def test_a_connection_that_was_opening_when_the_pooler_was_noticed_is_not_kept(database_url):
    async with pgbouncer(database_url) as url, open_database(url) as database:
        connect_now, noticed = database.connect, asyncio.Event()

        async def connect_slowly():
            database.connect = connect_now
            connection = await connect_now()
            await noticed.wait()
            return connection

        database.connect = connect_slowly
        async with trio.open_nursery() as nursery:
            nursery.start_soon(database.fetch, "select 1")
            await trio.testing.wait_all_tasks_blocked()
            await database.fetch("select 2")
            noticed.set()

        assert await left_on_server_connections(url) == []


async def test_a_session_mode_pooler_can_be_listened_through(app):
    async with pgbouncer(app.url, "session") as url, trio.open_nursery() as nursery:
        send, woken = trio.open_memory_channel(100)
        async with open_database(with_pooler(url, Pooler.NONE)) as database:
            assert await database.fetch_value("select count(*) from events") == 0
            nursery.start_soon(listen, database, lambda _, since: send.send_nowait(since), print)
            with trio.fail_after(PATIENCE):
                await woken.receive()
                await app.call("retract", "anything")
                while not await woken.receive():
                    pass
            nursery.cancel_scope.cancel()
        assert not database.is_behind_pooler


async def test_a_setting_that_the_pooler_refuses_is_no_outage(database_url):
    async with pgbouncer(database_url) as url, open_database(f"{url}&work_mem=8MB") as database:
        with pytest.raises(DatabaseRefused, match=r"work_mem.*option of database_url"):
            await database.fetch("select")
