"""Two PostgreSQL servers, of which either can take over from the other."""

import os
import shutil
from contextlib import asynccontextmanager, contextmanager
from urllib.parse import parse_qs, quote, urlsplit

import trio

from storage.connection.cluster import Cluster
from tests.support.database import connect
from tests.support.proxy import open_proxy

PATIENCE = 120
IS_IN_SYNC = """select exists (
    select from pg_stat_replication where sync_state = 'sync' and flush_lsn >= $1
)"""


class Pair:
    def __init__(self, directory, durable):
        for name in "ab":
            (directory / name).mkdir(mode=0o700, parents=True)
        self.servers = [Cluster(directory / name, durable=durable, programs=None) for name in "ab"]
        self.primary, self.spare = self.servers

    @property
    def url(self):
        """It names both, and does not say which kind of server it wants."""
        hosts = [parse_qs(urlsplit(each.url).query)["host"][0] for each in self.servers]
        return f"postgresql://postgres@/postgres?host={quote(','.join(hosts))}&port=5432"

    @property
    def primary_url(self):
        """As a careful application would write it."""
        return f"{self.url}&target_session_attrs=read-write"

    @asynccontextmanager
    async def standing_by(self):
        """The spare is a synchronous standby in the block, which must end the primary.

        The standby is promoted afterwards.
        """
        # By TCP, since the servers' own user may be unable to reach each other's folders.
        async with open_proxy(self.primary.url) as link:
            await self._copy(f"host=127.0.0.1 port={link.port} user=postgres")
            await trio.to_thread.run_sync(self.spare.start)
            async with connect(self.primary.url) as admin:
                await admin.execute("alter system set synchronous_standby_names = '*'")
                await admin.execute("select pg_reload_conf()")
                await admin.until(IS_IN_SYNC, 0, patience=PATIENCE)
                await admin.execute("checkpoint")  # It is the checkpointer that makes commits wait.
                so_far = await admin.value("select pg_current_wal_flush_lsn()")
                await admin.until(IS_IN_SYNC, so_far, patience=PATIENCE)
            yield
        async with connect(self.spare.url) as admin:
            assert await admin.value("select pg_promote(true, $1)", PATIENCE)
        self.primary, self.spare = self.spare, self.primary

    async def _copy(self, source):
        original, copy = self.primary.directory / "data", self.spare.directory / "data"
        await trio.to_thread.run_sync(shutil.rmtree, copy, True)
        options = ["--dbname", self.primary.url, "--pgdata", copy, "--checkpoint=fast", "--no-sync"]
        command = [self.primary.programs / "pg_basebackup", *options, "--no-manifest"]
        done = await trio.run_process(command, capture_stderr=True, check=False)
        assert done.returncode == 0, done.stderr
        (copy / ".s.PGSQL.5432.lock").unlink()
        (copy / "standby.signal").touch()
        (copy / "postgresql.auto.conf").write_text(f"primary_conninfo = '{source}'\n")
        owner = original.stat()
        for path in copy, *copy.rglob("*"):
            os.chown(path, owner.st_uid, owner.st_gid)


@contextmanager
def running_pair(directory, *, durable):
    """Only the primary runs at first."""
    pair = Pair(directory, durable)
    try:
        pair.primary.start()
        yield pair
    finally:
        for server in pair.servers:
            server.stop()
