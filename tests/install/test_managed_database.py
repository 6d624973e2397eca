"""The manual's set-up, by an administrator who is no superuser, as on a managed host."""

import re

import pytest

from storage.connection.cluster import running_cluster
from tests.support.daemon import ROOT, open_daemons, tocsin
from tests.support.database import administer, connect


def sql_under(page, heading):
    text = (ROOT / "docs" / page).read_text()
    return re.search(rf"(?ms)^## {heading}\n.*?^```sql\n(.*?)^```", text)[1]


@pytest.fixture
def host(tmp_path_factory):
    """A cluster of its own, since the manual's roles would outlive a database."""
    with running_cluster(tmp_path_factory.mktemp("host"), durable=False) as cluster:
        yield cluster


async def create_shop(host):
    await administer(host, "create role administrator login createrole createdb")
    await administer(host, "create database shop owner administrator")
    return (host.url_for("shop", role) for role in ("administrator", "tocsin"))


async def test_the_manuals_lines_lead_to_a_notification(host, tmp_path_factory):
    administrator_url, tocsin_url = await create_shop(host)
    async with (
        connect(administrator_url) as administrator,
        open_daemons(tmp_path_factory.mktemp("run"), {"database_url": tocsin_url}) as daemons,
    ):
        await administrator.execute(sql_under("deployment.md", "The database"))
        await tocsin("migrate", "--config", daemons.configure())
        await administrator.execute(sql_under("sql.md", "Access"))
        await administrator.execute("alter role my_app login")
        await daemons.start()

        async with connect(host.url_for("shop", "my_app")) as app:
            await app.call("set_user", "ana", {})
            await app.send("notify", {"user": "ana", "title": "Hello"})
            assert await app.column("select title from tocsin.inbox") == ["Hello"]


async def test_what_migrate_advises_without_a_schema_works(host):
    administrator_url, tocsin_url = await create_shop(host)
    environ = {"TOCSIN_DATABASE_URL": tocsin_url}
    async with connect(administrator_url) as administrator:
        await administrator.execute("create role tocsin login")
        refusal = await tocsin("migrate", env=environ, check=False)
        await administrator.execute(refusal.stderr.partition(" run: ")[2])

    await tocsin("migrate", env=environ)
