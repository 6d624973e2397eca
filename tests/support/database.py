"""A real PostgreSQL for the session, and a freshly migrated database in it for each test."""

import itertools
import json
import re
from contextlib import asynccontextmanager

import asyncpg
import pytest
import pytest_trio
import trio

from commands.wiring.media import register_media
from storage.connection.cluster import running_cluster
from storage.connection.database import open_database
from storage.connection.migrate import migrate
from storage.connection.programs import find_programs
from supervision import bridge
from supervision.bridge import in_asyncio

PATIENCE = 30
_numbers = itertools.count()


class Application:
    """A connection that uses Tocsin as an application does. JSON goes in and out as values."""

    def __init__(self, url, connection):
        self.url = url
        self.connection = connection
        self._turn = trio.Lock()

    async def execute(self, query, *args):
        async with self._turn:
            await in_asyncio(self.connection.execute, query, *args)

    async def _fetch(self, query, *args):
        async with self._turn:
            return await in_asyncio(self.connection.fetch, query, *args)

    async def rows(self, query, *args):
        return [dict(row) for row in await self._fetch(query, *args)]

    async def tuples(self, query, *args):
        return [tuple(row) for row in await self._fetch(query, *args)]

    async def column(self, query, *args):
        return [row[0] for row in await self.tuples(query, *args)]

    async def value(self, query, *args):
        return next(iter(await self.column(query, *args)), None)

    async def call(self, function, *args, **named):
        """`app.call("set_user", "ana", {"name": "Ana"}, workspace="acme")`"""
        places = [f"${number}" for number in range(1, len(args) + 1)]
        places += [f"{name} => ${number}" for number, name in enumerate(named, len(args) + 1)]
        query = f"select tocsin.{function}({', '.join(places)})"
        return await self.value(query, *args, *named.values())

    async def until(self, query, *args, equals=True, patience=PATIENCE):
        """Waits for a query's single value. PostgreSQL has no signal for that, so it polls."""
        with trio.move_on_after(patience):
            while (value := await self.value(query, *args)) != equals:  # noqa: ASYNC110
                await trio.sleep(0.01)
            return
        raise AssertionError(f"{query} gave {value!r}, not {equals!r}")

    async def listen(self, channel, payloads):
        await in_asyncio(
            self.connection.add_listener, channel, lambda *args: payloads.append(args[-1])
        )

    async def finished(self, event_id, patience=PATIENCE):
        """Waits for the end of an event's fan-out, and returns its summary."""
        await self.until(
            "select finished_at is not null from tocsin.event_status where id = $1",
            event_id,
            patience=patience,
        )
        return await self.call("summary", event_id)

    async def send(self, kind, payload, **options):
        """Enqueues an event and returns its summary after fan-out."""
        return await self.finished(await self.call("enqueue", kind, payload, **options))

    async def delivered(self, patience=PATIENCE):
        """Waits until every event and delivery has ended."""
        await self.until(
            """select not exists (select from tocsin.events where finished_at is null)
                and not exists (select from tocsin.deliveries where finished_at is null)""",
            patience=patience,
        )

    async def dump(self):
        """Every row of the schema, as pg_dump writes it."""
        command = [find_programs(None) / "pg_dump", "--data-only", "--schema=tocsin", self.url]
        command.insert(1, "--exclude-table-data=tocsin.daemons")  # Each heartbeat changes it.
        text = (await trio.run_process(command, capture_stdout=True)).stdout.decode()
        return re.sub(r"(?m)^\\(un)?restrict .*$", "", text)  # Those lines hold a random key.

    async def channel(self, channel_id, members, **fields):
        """Makes a channel whose members have their id as handle and, capitalised, as name."""
        await self.call("set_channel", channel_id, {"name": channel_id} | fields)
        for member in members:
            await self.call("set_user", member, {"name": member.capitalize(), "handle": member})
            await self.call("set_member", channel_id, member)

    @asynccontextmanager
    async def transaction(self):
        """Another connection, inside a transaction that commits at the end of the block."""
        async with connect(self.url) as other:
            await other.execute("begin")
            yield other
            await other.execute("commit")


@asynccontextmanager
async def connect(url, **options):
    connection = await in_asyncio(asyncpg.connect, url, **options)
    try:
        for name in ("json", "jsonb"):
            await in_asyncio(
                connection.set_type_codec,
                name,
                schema="pg_catalog",
                encoder=json.dumps,
                decoder=json.loads,
            )
        yield Application(url, connection)
    finally:
        connection.terminate()


async def administer(cluster, statement):
    async with connect(cluster.url) as admin:
        await admin.execute(statement)


async def install(url):
    await migrate(url)
    async with open_database(url) as database:
        await register_media(database)


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("postgres"), durable=False) as cluster:
        bridge.run(administer, cluster, "create database migrated")
        bridge.run(install, cluster.url_for("migrated"))
        yield cluster


def scratch_database(cluster, template):
    name = f"test_{next(_numbers)}"
    bridge.run(administer, cluster, f"create database {name} template {template}")
    yield cluster.url_for(name)
    bridge.run(administer, cluster, f"drop database {name} with (force)")


@pytest.fixture
def database_url(cluster):
    yield from scratch_database(cluster, "migrated")


@pytest.fixture
def empty_database_url(cluster):
    yield from scratch_database(cluster, "template0")


@pytest_trio.trio_fixture
async def app(database_url):
    async with connect(database_url) as app:
        yield app


@pytest_trio.trio_fixture
async def database(database_url):
    """The daemon's own kind of pool."""
    async with open_database(database_url, index_plans=True) as database:
        yield database
