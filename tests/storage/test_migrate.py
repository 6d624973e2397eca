import pytest
import trio

from actors.media import all_platforms
from storage.connection.database import open_database
from storage.connection.migrate import SchemaError, migrate, require_current_schema
from storage.connection.versions import own_schema
from tests.support.database import connect

VERSIONS = [own_schema().version]
OBJECTS_OUTSIDE = """
    select count(*) from (
        select relnamespace from pg_class union all select pronamespace from pg_proc
        union all select typnamespace from pg_type
    ) objects (namespace)
    where namespace::regnamespace::text not in ('tocsin', 'pg_toast')"""


async def test_simultaneous_starts_install_it_once(empty_database_url):
    applied = []

    async def start():
        applied.extend(await migrate(empty_database_url))

    async with trio.open_nursery() as nursery:
        for _ in range(4):
            nursery.start_soon(start)

    assert sorted(applied) == VERSIONS


async def test_only_the_tocsin_schema_is_touched(empty_database_url):
    async with connect(empty_database_url) as app:
        before = await app.value(OBJECTS_OUTSIDE)
        await migrate(empty_database_url)
        assert await app.value(OBJECTS_OUTSIDE) == before


async def test_a_newer_schema_is_refused(app):
    await app.execute("insert into tocsin.migrations (version) values (9999)")
    with pytest.raises(SchemaError, match=r"version 9999.*upgrade Tocsin"):
        await migrate(app.url)


async def test_a_missing_schema_names_the_command(empty_database_url):
    async with open_database(empty_database_url) as database:
        with pytest.raises(SchemaError, match="tocsin migrate"):
            await require_current_schema(database)


async def test_a_plain_role_needs_only_a_schema_of_its_own(cluster, empty_database_url):
    async with connect(empty_database_url) as owner:
        await owner.execute("create role modest login")
        url = cluster.url_for(await owner.value("select current_database()"), user="modest")
        with pytest.raises(SchemaError, match="create schema tocsin authorization modest"):
            await migrate(url)
        await owner.execute("create schema tocsin authorization modest")
        assert await migrate(url) == VERSIONS


async def test_commands_can_name_every_platform_before_a_daemon_has_started(app):
    known = await app.column("select unnest(enum_range(null::tocsin.medium))::text")
    assert set(known) == set(all_platforms())
