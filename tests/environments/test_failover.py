"""A URL with several hosts, of which one is the primary."""

import socket

import pytest
import trio

from commands.config.database_url import driver_url
from storage.connection import connecting
from storage.connection.connecting import for_each_host
from storage.connection.database import DatabaseUnavailable, open_database
from tests.support.database import connect
from tests.support.failover import running_pair
from tests.support.proxy import open_proxy

TITLES = "select title from tocsin.inbox order by id"
WRITABLE = "target_session_attrs=read-write"


async def test_the_daemon_follows_the_primary_there_and_back(tmp_path_factory, daemons):
    async def notify(title):
        async with connect(pair.primary.url) as app:
            await app.call("set_user", "ana", {})
            await app.send("notify", {"user": "ana", "title": title})
            return await app.column(TITLES)

    with running_pair(tmp_path_factory.mktemp("pair"), durable=False) as pair:
        daemon = await daemons.start({"database_url": pair.url})
        await notify("At first")
        async with pair.standing_by():
            pair.primary.crash()
            await daemon.wait_for_log("database unavailable")
        await notify("Failed over")

        async with pair.standing_by():  # The first host is now the standby.
            await daemon.kill()
            await daemons.start({"database_url": pair.url})
            await notify("Beside a standby")
            pair.primary.crash()
        assert await notify("Back") == ["At first", "Failed over", "Beside a standby", "Back"]


async def test_a_host_that_never_answers_is_waited_for_once(database_url, monkeypatch):
    monkeypatch.setattr(connecting, "CONNECT_TIMEOUT", 2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        async with open_proxy(database_url) as proxy:
            url = proxy.url.replace("@", f"@127.0.0.1:{silent.getsockname()[1]},")
            async with open_database(url) as database:
                for _ in range(2):
                    assert await database.fetch_value("select 1") == 1
                    database.close_idle()
        silent.setblocking(False)
        silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()


async def test_no_server_of_the_wanted_kind_is_an_outage(database_url):
    async with open_database(f"{database_url}&target_session_attrs=standby") as database:
        with trio.fail_after(30), pytest.raises(DatabaseUnavailable, match="cannot connect"):
            await database.fetch("select")


@pytest.mark.parametrize(
    ("url", "each"),
    [
        ("postgres://u:p%2C,w@a/db", ["u:p%2C,w@a/db"]),
        (
            "postgres://u:p,w@a:1,[::1]:2/db",
            [f"u:p,w@{h}/db?{WRITABLE}" for h in ("a:1", "[::1]:2")],
        ),
        ("jdbc:postgresql://a,b/db?targetServerType=primary", [f"{h}/db?{WRITABLE}" for h in "ab"]),
        (
            "postgres://a,b?target_session_attrs=any",
            [f"{h}?target_session_attrs=any" for h in "ab"],
        ),
        ("postgres:///db?host=a,b&port=1", [f"/db?host={h}&port=1&{WRITABLE}" for h in "ab"]),
        (
            "postgres:///db?host=a,b&port=1,2",
            [f"/db?host=a&port=1&{WRITABLE}", f"/db?host=b&port=2&{WRITABLE}"],
        ),
    ],
)
def test_each_host_gets_a_url_of_its_own(url, each):
    assert for_each_host(driver_url(url)) == [f"postgresql://{rest}" for rest in each]
