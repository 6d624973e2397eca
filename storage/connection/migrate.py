"""Brings the `tocsin` schema up to date, as a guest in a database that stays in use."""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from typing import TypeVar

import asyncpg
import structlog
import trio

from storage.connection import older_daemons
from storage.connection.connecting import APPLICATION_NAME
from storage.connection.database import (
    Connection,
    Database,
    DatabaseBusy,
    QueryTooSlow,
    open_database,
)
from storage.connection.versions import Manner, Migration, Schema, Step, own_schema
from storage.sql import load_queries

SQL = load_queries("connection/migrate")
T = TypeVar("T")

log = structlog.get_logger()

# Any fixed number serves; this one is "tocsin" in ASCII.
MIGRATION_LOCK = 0x746F6373696E
OLDEST_POSTGRESQL = 14
# Well inside the time that the server lets one of our transactions stay idle.
LOCK_PING_INTERVAL = 2.0
# Steps have no time limit, so this is what notices a server that has gone silent.
LOCK_PING_TIMEOUT = 60.0
# Others queue behind each request for a lock, so the longer it is refused, the less often we ask.
FIRST_PAUSE = 0.25
LONGEST_PAUSE = 4.0
TRIES_BETWEEN_WARNINGS = 4
# Not a daemon's name, or two that start together would each take the other for an older one.
MIGRATOR_NAME = f"{APPLICATION_NAME} migrate"


class SchemaError(Exception):
    """This program and this database cannot work together. The message names the fix."""


async def migrate(url: str, schema: Schema | None = None) -> list[int]:
    """Returns the versions that it applied. Safe to kill, and beside another doing the same."""
    schema = schema or own_schema()
    async with open_database(url, time_limit=None, name=MIGRATOR_NAME) as database:
        if await database.fetch_value("show server_encoding") == "SQL_ASCII":
            raise SchemaError(
                "this database's encoding is SQL_ASCII, which lets in bytes that are not text; "
                "use one made with `createdb --encoding UTF8 --template template0`"
            )
        version = await _until_free("starting", installed_version, database, schema)
        if version == schema.version:
            return []
        async with _one_at_a_time(database):
            version = await installed_version(database, schema)
            if version == 0:
                await _until_free("the schema", database.transact, _install, schema)
                return [schema.version]
            if pending := [each for each in schema.migrations if each.version > version]:
                await _upgrade(database, schema, pending)
            return [migration.version for migration in pending]


async def needs_migrating(url: str) -> bool:
    async with open_database(url, name=MIGRATOR_NAME) as database:
        return await installed_version(database) < own_schema().version


async def installed_version(database: Database, schema: Schema | None = None) -> int:
    """The last version whose steps have all been taken, or 0 if there is no schema.

    Raises `SchemaError` if this program cannot use the database.
    """
    return await database.transact(_installed_version, (schema or own_schema()).version)


async def require_current_schema(database: Database) -> None:
    """For commands that read or write without migrating."""
    version, own = await installed_version(database), own_schema().version
    if version < own:
        found = f"is at version {version}, not {own}" if version else "is not installed"
        raise SchemaError(f"the tocsin schema {found}; run `tocsin migrate`")


async def _installed_version(connection: Connection, own: int) -> int:
    if (major := connection.get_server_version().major) < OLDEST_POSTGRESQL:
        raise SchemaError(f"this is PostgreSQL {major}; Tocsin needs {OLDEST_POSTGRESQL} or later")
    if not await connection.fetch(SQL["has_table"], "migrations"):
        return 0
    version: int = await connection.fetchval(SQL["latest_version"])
    if version > own:
        raise SchemaError(
            f"the tocsin schema is at version {version}, too new for this program's {own}; "
            "upgrade Tocsin"
        )
    if await connection.fetch(SQL["has_table"], "migration_steps") and (
        unfinished := await connection.fetchval(SQL["first_unfinished_version"])
    ):
        return int(unfinished) - 1
    return version


@asynccontextmanager
async def _one_at_a_time(database: Database) -> AsyncIterator[None]:
    """Holds the lock in an idle transaction of its own, as a pooler would lose a session's lock.

    It asks again rather than wait: a waiting statement has a snapshot, which would in turn keep
    the holder's `create index concurrently` waiting.
    """
    is_held = trio.Event()

    async def hold(connection: Connection) -> None:
        ask = f"select where pg_try_advisory_xact_lock({MIGRATION_LOCK})"
        if await connection.execute(ask) != "SELECT 1":
            raise DatabaseBusy("another process is migrating")
        is_held.set()
        while True:
            await asyncio.sleep(LOCK_PING_INTERVAL)
            await connection.execute("select", timeout=LOCK_PING_TIMEOUT)

    try:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(_until_free, "starting", database.transact, hold)
            await is_held.wait()
            yield
            nursery.cancel_scope.cancel()
    except ExceptionGroup as group:
        error = group.exceptions[0]
        raise error from error.__cause__


async def _upgrade(database: Database, schema: Schema, migrations: Sequence[Migration]) -> None:
    await _refuse_older_daemons(database)
    left: list[tuple[int, Step]] = []
    for each in migrations:
        finished = await _until_free("starting", database.transact, _finished_steps, each.version)
        left += [(each.version, step) for step in each.steps if step.name not in finished]
    together = [(version, step) for version, step in left if step.manner is Manner.WITH_THE_SCHEMA]
    apart = [each for each in left if each not in together]

    await _take_steps(database, [each for each in apart if not each[1].after_schema])
    await _refuse_older_daemons(database)  # Its supervisor may have started one again.
    versions = [each.version for each in migrations]
    await _until_free("the schema", database.transact, _change_schema, schema, versions, together)
    await _take_steps(database, [each for each in apart if each[1].after_schema])
    await _until_free("the end", database.fetch, SQL["finish_upgrade"])


async def _refuse_older_daemons(database: Database) -> None:
    if daemon := await _until_free("starting", older_daemons.find, database):
        raise SchemaError(
            f"an older daemon is still using this database ({daemon}); "
            "stop every older daemon, and then try again"
        )


async def _take_steps(database: Database, steps: Sequence[tuple[int, Step]]) -> None:
    for version, step in steps:
        log.info("migrating", version=version, step=step.name)
        await _until_free(step.name, _take_step, database, version, step)


async def _finished_steps(connection: Connection, version: int) -> set[str]:
    if not await connection.fetch(SQL["has_table"], "migration_steps"):
        await _run(connection, SQL["create_steps"])
    return {name for (name,) in await connection.fetch(SQL["finished_steps"], version)}


async def _take_step(database: Database, version: int, step: Step) -> None:
    script = step.script
    if step.manner is Manner.UNTIL_NO_ROWS:
        while not (await database.transact(_run, script)).endswith(" 0"):
            pass
        script = ""
    elif step.manner is Manner.OUTSIDE_A_TRANSACTION:
        await _run_alone(database, script)
        script = ""

    async def finish(connection: Connection) -> None:
        await _run(connection, script)
        await connection.execute(SQL["finish_step"], version, step.name)

    await database.transact(finish)


async def _run(connection: Connection, script: str) -> str:
    """Returns the last statement's tag, such as `UPDATE 1000`."""
    return await connection.execute(f"{SQL['begin_step']}\n{script}")


async def _run_alone(database: Database, script: str) -> None:
    async def run(statement: str) -> None:
        await database.without_transaction(lambda connection: connection.execute(statement))

    names = re.findall(r"\w+", script)
    try:
        # It looks afterwards, since a killed process's build goes on in the server, and may fail
        # only while ours waits behind it.
        await run(script)
        while unfinished := await database.fetch(SQL["unfinished_indexes"], names):
            for (index,) in unfinished:
                await run(f"drop index concurrently if exists {index}")
            await run(script)
    except QueryTooSlow as error:
        if not database.is_behind_pooler:
            raise
        raise SchemaError(
            f"an index could not be built through the pooler ({error}); "
            "run `tocsin migrate` on a direct connection"
        ) from error


async def _change_schema(
    connection: Connection, schema: Schema, versions: list[int], steps: Sequence[tuple[int, Step]]
) -> None:
    """Every version takes effect here at once, since today's definitions may need all of them."""
    altered = [table for _, step in steps for table in step.altered_tables]
    await connection.execute(SQL["begin_upgrade"], schema.views + altered)
    before = [step.script for _, step in steps if not step.after_schema]
    after = [step.script for _, step in steps if step.after_schema]
    scripts = [schema.preparation, *before, schema.definitions, *after, schema.completion]
    await _run(connection, "\n".join(scripts))
    await connection.execute(SQL["add_versions"], versions)
    # The last of these marks the upgrade as unfinished, while steps after the schema remain.
    names = [(version, step.name) for version, step in steps] + [(versions[0], "the schema")]
    await connection.executemany(SQL["finish_step"], names)


async def _install(connection: Connection, schema: Schema) -> None:
    # IF NOT EXISTS would ask for a right that the owner of a ready-made schema need not have.
    if not await connection.fetch("select from pg_namespace where nspname = 'tocsin'"):
        if not await connection.fetchval(
            "select has_database_privilege(current_database(), 'create')"
        ):
            role = await connection.fetchval("select quote_ident(current_user)")
            raise SchemaError(
                f"the role {role} may not create a schema here; have the database's owner run: "
                f"grant {role} to current_user; create schema tocsin authorization {role}"
            )
        await connection.execute("create schema tocsin")
    await _run(connection, f"{schema.tables}\n{schema.definitions}")
    await connection.execute(SQL["add_versions"], [schema.version])


async def _until_free(what: str, attempt: Callable[..., Awaitable[T]], *args: object) -> T:
    """Gives way to others' locks for as long as it takes, and says so now and then."""
    tries, pause = 0, FIRST_PAUSE
    while True:
        try:
            return await attempt(*args)
        except DatabaseBusy as error:
            if (tries := tries + 1) % TRIES_BETWEEN_WARNINGS == 0:
                log.warning("the migration is waiting for a lock", step=what, error=str(error))
        except asyncpg.PostgresError as error:
            raise SchemaError(
                f"the migration stopped at {what}: {error}; put that right, and it will resume"
            ) from error
        await trio.sleep(pause)
        pause = min(pause * 1.5, LONGEST_PAUSE)
