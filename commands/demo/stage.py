"""Sets up all that the demo runs on, in a temporary folder, and takes it down again."""

import os
import tempfile
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any

import trio
from attrs import frozen
from starlette.routing import BaseRoute

from commands.config import loader as config_loader
from commands.config.file import ConfigFile
from commands.config.settings import Config
from commands.demo.cast import PEOPLE
from commands.demo.chat import Chat
from commands.demo.feed import Feed
from commands.demo.receipts import Receipts
from commands.sandbox import Sandbox, open_sandbox
from commands.wiring.daemon import Daemon
from commands.wiring.media import register_media
from commands.wiring.pools import open_pools
from storage.connection.cluster import running_cluster
from storage.connection.database import Database, open_database
from storage.connection.migrate import migrate
from supervision.control import claim_socket

CATALOG = Path(__file__).with_name("catalog.toml")
# A Unix socket's path has 103 bytes, of which the demo's own names take about 40.
LONGEST_TEMPORARY_PATH = 60
# A released hold or a due digest is found by polling, and somebody is watching.
POLL_INTERVAL = 0.2
# The console's charts get a point with each sweep.
SWEEP_INTERVAL = 2
RECORDS_KEPT = 100
REPLY_ADDRESS = "reply+{token}@in.example.org"


@frozen
class Stage:
    directory: Path
    database: Database
    sandbox: Sandbox
    chat: Chat
    feed: Feed


def forget_environment() -> None:
    """Drops the variables that the PostgreSQL driver and libcurl would read by themselves."""
    for name in list(os.environ):
        if name.startswith("PG") or name.lower().endswith("_proxy"):
            del os.environ[name]


@contextmanager
def throwaway_database() -> Iterator[tuple[Path, str]]:
    """A folder, and the URL of a PostgreSQL inside it. Raises `ClusterError`."""
    parent = os.path.realpath(tempfile.gettempdir())
    if len(os.fsencode(parent)) > LONGEST_TEMPORARY_PATH or "," in parent:
        parent = "/tmp"
    with (
        tempfile.TemporaryDirectory(prefix="tocsin-demo-", dir=parent) as directory,
        running_cluster(Path(directory), durable=False) as cluster,
    ):
        yield Path(directory), cluster.url


@asynccontextmanager
async def open_stage(directory: Path, url: str) -> AsyncIterator[Stage]:
    """The stand-ins, and a chat whose users have joined. The daemon is not running yet."""
    await migrate(url)
    async with (
        open_sandbox(directory / "sandbox", keep=RECORDS_KEPT) as sandbox,
        open_database(url) as database,
    ):
        await register_media(database)
        chat, receipts, hook = Chat(database), Receipts(sandbox), sandbox.webhooks.endpoint("demo")
        await chat.create(hook.url, hook.secret)
        for person in PEOPLE.values():
            await chat.join(person, receipts.device_for(person), receipts.contact_for(person))
        yield Stage(directory, database, sandbox, chat, Feed(database, receipts))


def configure(stage: Stage, *, unread_after: float, http: dict[str, Any]) -> Config:
    """Reads no file and no variable, so that nothing real can be reached by accident."""
    settings = stage.sandbox.configuration(email="resend")
    settings["email"] |= {"unread_after": unread_after, "reply_address": REPLY_ADDRESS}
    settings |= {"catalog": str(CATALOG), "poll_interval": POLL_INTERVAL}
    settings |= {"sweeper": {"interval": SWEEP_INTERVAL}}
    settings |= {"http": http}
    return config_loader.load(
        Config,
        ConfigFile(None, settings),
        environ={},
        database_url=stage.database.url,
        state_dir=stage.directory,
    )


@asynccontextmanager
async def running_daemon(config: Config, routes: Sequence[BaseRoute] = ()) -> AsyncIterator[Daemon]:
    """It is stopped without a drain, since its database is about to go."""
    with claim_socket(config.control_socket) as control:
        async with open_pools(config, config.database_url) as pools, trio.open_nursery() as nursery:
            daemon = Daemon(config, pools, control, routes)
            await nursery.start(daemon.run)
            yield daemon
            daemon.supervisor.stop()
