"""The stored kinds, `tocsin.strict`, and the script of `tocsin migrate --sql`."""

import asyncpg
import pytest
import trio

from storage.connection.programs import find_programs
from tests.fields.conftest import run
from tests.support.daemon import tocsin
from tests.support.database import connect

CATALOG = """
[kinds."booking.reminder".fields]
booking = "id"
declined = "id[]?"

[kinds."it's$install_tocsin$%s"]
"""
SCHEMA = "--schema-only", "--schema=tocsin"


async def refusal(app, kind, payload):
    with pytest.raises(asyncpg.InvalidParameterValueError) as caught:
        await app.call("enqueue", kind, payload)
    return str(caught.value)


async def test_only_a_strict_enqueue_knows_the_catalog(app, daemons):
    await app.execute("set tocsin.strict = on")
    assert "run `tocsin migrate`" in await refusal(app, "booking.reminder", {})
    await tocsin("migrate", "--config", daemons.configure(catalog=CATALOG))
    await tocsin("migrate", "--config", daemons.configure())  # With no catalog, it keeps them.

    assert await app.call("enqueue", "booking.reminder", {"booking": 1, "workspace": "acme"})
    assert await app.call("enqueue", "it's$install_tocsin$%s", {"anything": 1})
    assert await app.call("enqueue", "message_edited", {"message_id": 1, "text": "x"})
    assert await refusal(app, "booking.remindr", {}) == (
        "tocsin: unknown kind 'booking.remindr'; did you mean 'booking.reminder'?"
    )
    assert await refusal(app, "booking.reminder", {"booking": 1, "declinedIds": []}) == (
        "tocsin: booking.reminder: the payload has the unknown field 'declinedIds'; "
        "did you mean 'declined'?"
    )
    mistyped = await refusal(app, "booking.reminder", {"booking": 1, "declined": [1, True]})
    assert "'declined[2]' must be an id" in mistyped
    for lenient in "set tocsin.strict = off", "set tocsin.strict = 'what'", "reset tocsin.strict":
        await app.execute(lenient)
        assert await app.call("enqueue", "booking.remindr", {})

    await app.execute("create role strict_app; select tocsin.grant_access('strict_app')")
    await app.execute("set role strict_app; set tocsin.strict = true")
    assert "lacks the field 'booking'" in await refusal(app, "booking.reminder", {})


async def test_the_script_installs_what_a_migration_does(app, empty_database_url, tmp_path):
    (tmp_path / "catalog.toml").write_text(CATALOG)
    config = 'catalog = "catalog.toml"\ndatabase_url_file = "/no/such/secret"'
    (tmp_path / "tocsin.toml").write_text(config)
    script = (await tocsin("migrate", "--sql", cwd=tmp_path)).stdout
    (tmp_path / "install.sql").write_text(script)

    def program(name, *args):
        lines = run(find_programs(None) / name, *args, cwd=tmp_path).stdout.splitlines()
        return [line for line in lines if not line.startswith("\\")]  # Those hold a random key.

    async with connect(empty_database_url) as fresh:
        await fresh.execute(f"begin; set local search_path = public; {script}")
        settings = "select current_setting('search_path'), current_setting('check_function_bodies')"
        assert await fresh.tuples(settings) == [("public", "on")]
        await fresh.execute("rollback")

        psql = "psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", "--file=install.sql", fresh.url
        for _ in range(2):
            await trio.to_thread.run_sync(program, *psql)
        assert program("pg_dump", *SCHEMA, fresh.url) == program("pg_dump", *SCHEMA, app.url)
        await fresh.execute("set tocsin.strict = on")
        assert await fresh.call("enqueue", "it's$install_tocsin$%s", {})
        assert "lacks the field" in await refusal(fresh, "booking.reminder", {})
        again = await tocsin("migrate", env={"DATABASE_URL": fresh.url})
        assert "already at version" in again.stdout

        await fresh.execute("update tocsin.migrations set version = version - 1")
        with pytest.raises(asyncpg.RaiseError, match="the database has another"):
            await fresh.execute(script)
