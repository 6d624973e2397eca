"""What the benchmarks share: PostgreSQL, the push service, and trials that start afresh."""

import asyncio
import itertools
import json
import resource
import tempfile
import time
from contextlib import asynccontextmanager, contextmanager, nullcontext
from pathlib import Path

import asyncpg

from actors.media.push.vapid import generate_pair
from storage.connection.cluster import running_cluster
from storage.connection.migrate import migrate
from supervision import bridge
from supervision.workers import LONGEST_IDLE
from tests.benchmarks.daemon import running_daemon
from tests.benchmarks.population import message
from tests.benchmarks.processes import peak_bytes, until
from tests.benchmarks.profiling import load_statistics, profiled
from tests.benchmarks.push_service import running_push_service
from tests.benchmarks.report import expect
from tests.support.daemon import ROOT
from tests.support.database import administer

CACHE = ROOT / ".cache" / "benchmarks"
SUBJECT = "mailto:ops@example.org"


class Rig:
    def __init__(self, cluster, push_service, scale, runs, profiles):
        self.cluster = cluster
        self.push_service = push_service
        self.scale = scale
        self.runs = runs
        self.private_key, self.public_key = generate_pair()
        self.postgres_version = (cluster.directory / "data/PG_VERSION").read_text().strip()
        self.peaks = []  # Each daemon's memory with its workers', in bytes.
        self._profiles = profiles
        self._templates = {}
        self._numbers = itertools.count(1)

    def scaled(self, size):
        return max(1, round(size * self.scale))

    async def in_turns(self, *contenders):
        """Each contender's samples. The order reverses each run, so that drift favours nobody."""
        samples = [[] for _ in contenders]
        turns = list(zip(contenders, samples, strict=True))
        for _ in range(self.runs):
            for contender, found in turns:
                found.append(await contender())
            turns.reverse()
        return samples

    @asynccontextmanager
    async def database(self, population=None):
        """The URL of a new database. With no population it lacks Tocsin's schema too."""
        template = await self._template(population) if population else "template0"
        # The checkpoint keeps the cost of the copy out of the trial.
        await self._administer(f"create database trial template {template}", "checkpoint")
        self.push_service.forget()
        yield self.cluster.url_for("trial")
        await self._administer("drop database trial with (force)")

    @asynccontextmanager
    async def trial(self, population, catalog_text=None, **extra_settings):
        async with self.database(population) as url, connected(url) as connection:
            settings = {
                "database_url": url,
                "push": {"web": {"subject": SUBJECT, "private_key": self.private_key}},
                "outbound": {
                    "ca_file": self.push_service.ca_file,
                    "allow_networks": ["127.0.0.1/32"],
                },
            }
            async with running_daemon(settings | extra_settings, catalog_text) as daemon:
                trial = Trial(url, connection, daemon, self.push_service)
                await trial.note_history()
                async with self._profiled(population, trial), self._weighed(daemon.process.pid):
                    yield trial

    @asynccontextmanager
    async def _weighed(self, pid):
        async def weigh_before_workers_leave():
            while True:
                await asyncio.sleep(LONGEST_IDLE / 2)
                self.peaks.append(peak_bytes(pid))

        weighing = asyncio.create_task(weigh_before_workers_leave())
        try:
            yield
        finally:
            weighing.cancel()
        self.peaks.append(peak_bytes(pid))

    def _profiled(self, population, trial):
        if not self._profiles:
            return nullcontext()
        name = f"{next(self._numbers):02}-{population.members}-members-{population.friends}-friends"
        return profiled(self._profiles / name, trial.connection, trial.daemon.process.pid)

    async def _template(self, population):
        if population not in self._templates:
            name = self._templates[population] = f"template_{len(self._templates)}"
            await self._administer(f"create database {name} template migrated")
            async with connected(self.cluster.url_for(name)) as connection:
                await population.fill(connection, self.push_service.origin)
        return self._templates[population]

    async def _administer(self, *statements):
        async with connected(self.cluster.url) as connection:
            for statement in statements:
                await connection.execute(statement)


class Trial:
    """The application's side of one daemon's life. Times are on the wall clock, as nginx's are."""

    def __init__(self, url, connection, daemon, push_service):
        self.url = url
        self.connection = connection
        self.daemon = daemon
        self._push_service = push_service
        self._last_old_event = 0

    async def note_history(self):
        query = "select coalesce(max(id), 0) from tocsin.events"
        self._last_old_event = await self.connection.fetchval(query)

    async def send(self, *channels):
        """Commits a message to each channel, and returns the time just before the commit."""
        async with self.connection.transaction():
            await self.connection.execute(
                "select tocsin.enqueue(k, p) from unnest($1::text[], $2::jsonb[]) t (k, p)",
                *zip(*map(message, channels), strict=True),
            )
            return time.time()

    async def enqueue(self, kind, payload, count):
        """Commits so many like events, and returns the time just before the commit."""
        query = "select tocsin.enqueue($1, $2) from generate_series(1, $3)"
        async with self.connection.transaction():
            await self.connection.execute(query, kind, json.dumps(payload), count)
            return time.time()

    async def fanned_out(self, inbox_rows):
        """Waits for every event to end, and returns when it saw that they had."""
        await self._until_finished("events", "id", every=0.01)
        seen_at = time.time()
        expect("events not done", await self._count("event_status", "id", "status <> 'done'"), 0)
        expect("inbox rows", await self._count("inbox", "event_id"), inbox_rows)
        return seen_at

    async def pushed(self, users):
        """Waits for one push to each user, and returns when each was accepted."""
        await self._push_service.wait_for(len(users), self.daemon.check_alive)
        await self.fanned_out(len(users))
        await self.delivered(len(users))
        return self._push_service.accepted(users, "HTTP/2.0")

    async def delivered(self, count):
        await self._until_finished("deliveries", "event_id", every=0.05)
        sent = await self._count("delivery_status", "event_id", "status = 'sent'")
        expect("deliveries recorded as sent", sent, count)

    async def _until_finished(self, table, event_column, every):
        async def finished():
            self.daemon.check_alive()
            return not await self._count(table, event_column, "finished_at is null")

        await until(f"the {table} to finish", finished, every)

    async def _count(self, relation, event_column, condition="true"):
        query = f"select count(*) from tocsin.{relation} where {event_column} > $1 and {condition}"
        return await self.connection.fetchval(query, self._last_old_event)


@asynccontextmanager
async def connected(url):
    connection = await asyncpg.connect(url)
    try:
        yield connection
    finally:
        connection.terminate()


@contextmanager
def open_rig(scale, runs, profiles):
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    CACHE.mkdir(parents=True, exist_ok=True)
    with (
        # Not under /tmp, which may be memory, where fsync costs nothing.
        tempfile.TemporaryDirectory(prefix="run-", dir=CACHE) as directory,
        running_push_service(Path(directory, "nginx")) as push_service,
        running_cluster(Path(directory, "postgres"), durable=True) as cluster,
    ):
        if profiles:
            profiles.mkdir(parents=True, exist_ok=True)
            load_statistics(cluster)
        bridge.run(administer, cluster, "create database migrated")
        bridge.run(migrate, cluster.url_for("migrated"))
        yield Rig(cluster, push_service, scale, runs, profiles)
