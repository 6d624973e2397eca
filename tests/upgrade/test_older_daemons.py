"""No daemon runs on a schema but its own."""

import signal

import pytest

from storage.connection.migrate import SchemaError, migrate
from tests.environments.test_pgbouncer import pgbouncer
from tests.support.daemon import tocsin
from tests.upgrade.release import from_release

HELLO = {"user": "ana", "title": "Hello"}


async def test_a_migration_refuses_while_an_older_daemon_is_alive(app, daemons, release):
    old = await release.start(daemons, {})
    name = "the role postgres" if release.version == "1.0" else f"pid {old.process.pid}"

    for command in "migrate", "run":
        refused = await tocsin(command, "--config", daemons.configure(), check=False)
        assert refused.returncode == 1
        assert "an older daemon is still using this database" in refused.stderr
        assert name in refused.stderr
    assert (await app.send("notify", HELLO))["status"] == "done"
    assert "its own release's command" in (await old.command("status", check=False)).stderr

    await old.stop()
    await daemons.start()
    assert (await app.send("notify", HELLO))["status"] == "done"
    with pytest.raises(AssertionError, match="upgrade Tocsin"):
        await release.migrate(app.url)


@from_release("1.0")
async def test_a_frozen_daemon_counts_as_alive(app, daemons, release):
    old = await release.start(daemons, {})
    old.process.send_signal(signal.SIGSTOP)
    with pytest.raises(SchemaError, match="an older daemon"):
        await migrate(app.url)


@from_release("1.0")
async def test_behind_a_pooler_it_counts_until_it_has_stopped(app, daemons, release):
    async with pgbouncer(app.url) as url:
        old = await release.start(daemons, {"database_url": url})
        with pytest.raises(SchemaError, match="an older daemon"):
            await migrate(url)
        await old.stop()
        assert await migrate(url)


async def test_doctor_reads_the_database_before_it_is_upgraded(daemons):
    done = await tocsin("doctor", "--config", daemons.configure(), check=False)
    assert "run `tocsin migrate`" in done.stdout
    assert "Traceback" not in done.stderr
