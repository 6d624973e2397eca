"""Databases as hosts offer them: over TLS, behind a proxy, and by a URL with options."""

import os
import socket
from types import SimpleNamespace

import pytest

from commands.config.database_url import driver_url
from commands.sandbox.serving.network import Authority
from storage.connection import cluster as clusters
from storage.connection.connecting import Pooler, with_pooler
from storage.connection.database import DatabaseRefused, open_database
from tests.support.daemon import tocsin
from tests.support.database import administer, connect
from tests.support.proxy import open_proxy

IS_ENCRYPTED = "select ssl from pg_stat_ssl where pid = pg_backend_pid()"
VERIFYING = [
    "sslmode=require&channel_binding=require",
    "sslmode=verify-full",
    "sslmode=verify-ca",
    "sslrootcert=system",
    "sslmode=require&sslrootcert=system",
    "sslaccept=strict",
]


@pytest.fixture(scope="module")
def hosted(tmp_path_factory):
    """A server that takes TLS and plain connections. Its certificate names only 127.0.0.1."""
    directory = tmp_path_factory.mktemp("hosted")
    authority = Authority(directory)
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    settings = {"listen_addresses": "127.0.0.1", "port": port, "max_prepared_transactions": 2}
    settings |= {"ssl": "on", "ssl_cert_file": "server.pem", "ssl_key_file": "server.pem"}
    with clusters.running_cluster(directory / "postgres", durable=False) as cluster:
        cluster.stop()
        pem = cluster.directory / "data/server.pem"
        pem.write_text(authority.server_pem)
        pem.chmod(0o600)
        os.chown(pem, pem.parent.stat().st_uid, -1)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(clusters, "_SETTINGS", clusters._SETTINGS | settings)
            cluster.start()
        url = f"postgresql://postgres@127.0.0.1:{port}/postgres"
        yield SimpleNamespace(url=url, ca_file=str(authority.ca_file))


@pytest.fixture(autouse=True)
def _no_roots_at_home(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))


async def answer(url, query=IS_ENCRYPTED):
    async with open_database(driver_url(url)) as database:
        return await database.fetch_value(query)


@pytest.mark.parametrize("options", VERIFYING)
async def test_the_certificate_is_checked_against_the_systems_roots(hosted, monkeypatch, options):
    with pytest.raises(DatabaseRefused, match=r"certificate was refused.*sslrootcert=FILE"):
        await answer(f"{hosted.url}?{options}")

    monkeypatch.setenv("SSL_CERT_FILE", hosted.ca_file)
    assert await answer(f"{hosted.url}?{options}")
    with pytest.raises(DatabaseRefused, match="mismatch"):  # The same address, by another name.
        await answer(f"{hosted.url.replace('127.0.0.1', '127.1')}?{options}")


async def test_roots_of_ones_own_come_before_the_systems(hosted, tmp_path):
    assert await answer(f"{hosted.url}?channel_binding=require&sslrootcert={hosted.ca_file}")
    (tmp_path / ".postgresql").mkdir()
    (tmp_path / ".postgresql/root.crt").symlink_to(hosted.ca_file)
    assert await answer(f"{hosted.url}?sslmode=verify-full")


@pytest.mark.parametrize("option", ["ssl=true", "ssl=require", "sslmode=no-verify", "requiressl=1"])
async def test_tls_that_is_asked_for_is_insisted_on(hosted, database_url, option):
    assert await answer(f"{hosted.url}?{option}")
    async with open_proxy(database_url) as plain:
        with pytest.raises(DatabaseRefused, match="asks for TLS"):
            await answer(f"{plain.url}?{option}")


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ("sslmode=verify-full&sslrootcert=/absent/root.pem", "sslrootcert file /absent/root.pem"),
        ("sslmode=require&sslcert=/absent/me.pem", "sslcert file /absent/me.pem"),
        (f"sslmode=verify-full&sslrootcert={__file__}", "test_hosted.py"),
        ("sslmod=verify-full", "sslmod"),
        ("require_auth=scram-sha-256", "require_auth"),
        ("work_mem=plenty", "work_mem"),
        ("max_connections=5", "max_connections"),
    ],
)
async def test_a_mistake_in_the_url_is_named_and_is_no_outage(hosted, options, named):
    with pytest.raises(DatabaseRefused, match=named):
        await answer(f"{hosted.url}?{options}")
    assert await answer(hosted.url)  # Meanwhile, the refused connection ends its TLS.


async def test_the_servers_own_settings_are_passed_on(hosted):
    url = f"{hosted.url}?work_mem=9MB&connect_timeout=5&options=-c%20app.tenant%3Da%2Bb"
    query = "select current_setting('work_mem') || current_setting('app.tenant')"
    assert await answer(url, query) == "9MBa+b"


@pytest.mark.parametrize(
    ("pooler", "makes_up_ids", "is_pooled"),
    [
        ("auto", False, False),
        ("auto", True, True),
        ("none", True, False),
        ("transaction", False, True),
    ],
)
async def test_the_setting_overrules_the_guess(database_url, pooler, makes_up_ids, is_pooled):
    async with open_proxy(database_url) as proxy:
        proxy.makes_up_process_ids = makes_up_ids
        async with open_database(with_pooler(proxy.url, Pooler(pooler))) as database:
            prepared = await database.fetch_value("select count(*) from pg_prepared_statements")
    assert (database.is_behind_pooler, prepared == 0) == (is_pooled, is_pooled)


async def test_a_daemon_is_woken_through_a_proxy_that_makes_up_process_ids(app, daemons):
    async with open_proxy(app.url) as proxy:
        proxy.makes_up_process_ids = True
        settings = {"database_url": proxy.url, "poll_interval": 3600}
        guessed = await tocsin("doctor", "--config", daemons.configure(settings))
        assert 'database_pooler = "none"' in guessed.stdout

        daemon = await daemons.start(settings | {"database_pooler": "none"})
        await proxy.wait_for_listener()
        assert (await app.send("notify", {"user": "ana", "title": "Hi"}))["status"] == "done"
        await daemon.kill()


async def test_doctor_warns_while_wake_ups_would_fail_a_prepared_transaction(hosted, daemons):
    config = daemons.configure({"database_url": hosted.url})
    await tocsin("migrate", "--config", config)
    prepare = "begin; select tocsin.enqueue('any', '{}'); prepare transaction 'p'"
    async with connect(hosted.url) as app:
        with pytest.raises(Exception, match="cannot PREPARE"):
            await app.execute(prepare)
    assert "PREPARE TRANSACTION" in (await tocsin("doctor", "--config", config)).stdout

    await administer(hosted, "alter role postgres set tocsin.wakeup = off")
    async with connect(hosted.url) as app:
        await app.execute(prepare)
        await app.execute("rollback prepared 'p'")
    assert "PREPARE TRANSACTION" not in (await tocsin("doctor", "--config", config)).stdout


@pytest.mark.parametrize("command", ["migrate", "run"])
async def test_a_sql_ascii_database_is_refused(cluster, daemons, command):
    name = f"ascii_{command}"
    await administer(
        cluster, f"create database {name} template template0 encoding sql_ascii locale 'C'"
    )
    config = daemons.configure({"database_url": cluster.url_for(name)})

    done = await tocsin(command, "--config", config, check=False)

    assert (done.returncode, "SQL_ASCII" in done.stderr, "Traceback" in done.stderr) == (
        1,
        True,
        False,
    )
    assert await answer(cluster.url_for(name), "select to_regnamespace('tocsin')") is None
