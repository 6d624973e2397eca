"""Brings the `tocsin` schema up to date. Each folder in `migrations/` is one version."""

from importlib.resources import files

import trio
from attrs import frozen

from storage.database import Connection, Database, DatabaseBusy, open_database

# Any fixed number serves; this one is "tocsin" in ASCII.
MIGRATION_LOCK = 0x746F6373696E
OLDEST_POSTGRESQL = 14
LONGEST_MIGRATION = 3600


class SchemaError(Exception):
    """This program and this database cannot work together. The message names the fix."""


@frozen
class Migration:
    version: int
    script: str


def known_migrations() -> list[Migration]:
    folders = sorted((files("storage") / "migrations").iterdir(), key=lambda folder: folder.name)
    return [
        Migration(
            version=int(folder.name.partition("_")[0]),
            script="\n".join(
                part.read_text(encoding="utf-8")
                for part in sorted(folder.iterdir(), key=lambda part: part.name)
            ),
        )
        for folder in folders
    ]


async def migrate(url: str) -> list[int]:
    """Returns the versions that it applied. Safe beside another daemon doing the same."""
    migrations = known_migrations()
    applied: list[int] = []
    async with open_database(url, time_limit=LONGEST_MIGRATION) as database:
        while True:
            try:
                version = await database.transact(_apply_next, migrations)
            except DatabaseBusy:
                await trio.sleep(0.25)  # Lets through whoever queued behind our lock request.
                continue
            if version is None:
                return applied
            applied.append(version)


async def installed_version(database: Database) -> int:
    """0 if there is no schema. Raises `SchemaError` if this program cannot use the database."""
    return await database.transact(_installed_version, known_migrations()[-1].version)


async def require_current_schema(database: Database) -> None:
    """For commands that read or write without migrating."""
    latest = known_migrations()[-1].version
    version = await database.transact(_installed_version, latest)
    if version < latest:
        found = f"is at version {version}, not {latest}" if version else "is not installed"
        raise SchemaError(f"the tocsin schema {found}; run `tocsin migrate`")


async def _apply_next(connection: Connection, migrations: list[Migration]) -> int | None:
    await connection.execute("select pg_advisory_xact_lock($1)", MIGRATION_LOCK)
    version = await _installed_version(connection, migrations[-1].version)
    migration = next((each for each in migrations if each.version > version), None)
    if migration is None:
        return None
    if version == 0:
        await _create_schema(connection)
    await connection.execute(migration.script)
    await connection.execute("insert into migrations (version) values ($1)", migration.version)
    return migration.version


async def _installed_version(connection: Connection, latest: int) -> int:
    if (major := connection.get_server_version().major) < OLDEST_POSTGRESQL:
        raise SchemaError(f"this is PostgreSQL {major}; Tocsin needs {OLDEST_POSTGRESQL} or later")
    # Asks the catalog itself: to_regclass may answer from a cache filled before the lock was won.
    if not await connection.fetch(
        "select from pg_tables where schemaname = 'tocsin' and tablename = 'migrations'"
    ):
        return 0
    version: int = await connection.fetchval("select max(version) from tocsin.migrations")
    if version > latest:
        raise SchemaError(
            f"the tocsin schema is at version {version}, newer than this program's {latest}; "
            "upgrade Tocsin"
        )
    return version


async def _create_schema(connection: Connection) -> None:
    # IF NOT EXISTS would ask for a right that the owner of a ready-made schema need not have.
    if not await connection.fetch("select from pg_namespace where nspname = 'tocsin'"):
        if not await connection.fetchval(
            "select has_database_privilege(current_database(), 'create')"
        ):
            role = await connection.fetchval("select quote_ident(current_user)")
            raise SchemaError(
                f"the role {role} may not create a schema here; have the database's owner run: "
                f"create schema tocsin authorization {role}"
            )
        await connection.execute("create schema tocsin")
    await connection.execute(
        "create table tocsin.migrations"
        " (version integer primary key, applied_at timestamptz not null default now())"
    )
