"""The daemon as a role with no special rights, and the application as another."""

from urllib.parse import urlsplit

import asyncpg
import pytest

from tests.chaos.catalog import CATALOG
from tests.chaos.stage import CALM_SETTINGS, settle_and_audit
from tests.chaos.traffic import Traffic
from tests.support.api import Client
from tests.support.database import connect


async def test_mixed_traffic_with_no_superuser(cluster, empty_database_url, sandbox, daemons):
    database = urlsplit(empty_database_url).path[1:]
    owner, user = f"{database}_daemon", f"{database}_app"
    async with connect(empty_database_url) as admin:
        await admin.execute(f"""
            create role {owner} login;
            create role {user} login;
            create schema tocsin authorization {owner};
            revoke all on schema public from public;
            revoke temporary on database {database} from public""")
    owner_url, user_url = (cluster.url_for(database, role) for role in (owner, user))
    daemon = await daemons.start(CALM_SETTINGS | {"database_url": owner_url}, catalog=CATALOG)

    async with connect(owner_url) as tocsin, connect(user_url) as app:
        with pytest.raises(asyncpg.InsufficientPrivilegeError):
            await app.call("set_user", "ana", {})
        await tocsin.call("grant_access", user)
        await app.call("set_workspace", "acme", {"defaults": {}})
        await app.call("add_to_group", "admins", "ana", "elsewhere")
        await app.call("set_contact", "ana", "telegram", "42")
        await app.call("set_account", "acme", "slack", sandbox.slack_api.settings())
        await app.call("set_wording", "acme", "unused", {"email": {"subject": "Hello"}})

        async with (
            Client(daemon.url) as client,
            client.follow("a-r1") as stream,
            Traffic(user_url, sandbox, seed=4).flowing() as traffic,
        ):
            await stream.expect("notification")
        report = await settle_and_audit(tocsin, traffic, sandbox)

        assert report.problems == []
        assert await app.value("select count(*) from tocsin.inbox") == report.counts["inbox rows"]
        await tocsin.execute("""
            set search_path = tocsin;
            select add_feedback('bounced', '{}', 'once', min(id)) from deliveries
            where medium = 'email' and status = 'sent' and address is not null and exists (
                select from live_events e where e.id = event_id
            )""")
        views = "select table_name from information_schema.tables where table_schema = 'tocsin'"
        await app.execute("begin")  # `outbox` shows only this transaction's events.
        await app.call("enqueue", "notify", {"user": "ana", "title": "Never committed"})
        for view in await app.column(views):
            assert await app.value(f"select count(*) from tocsin.{view}") > 0, view
        await app.execute("rollback")
        with pytest.raises(asyncpg.InsufficientPrivilegeError):
            await app.rows("select * from tocsin.devices")
