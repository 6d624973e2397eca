"""A daemon on a plan that allows it few connections."""

from contextlib import nullcontext
from types import SimpleNamespace

import trio

from actors.delivery.attempts import NOT_SENT
from actors.delivery.sender import Sender
from commands.wiring.pools import open_pools
from storage.records import Priority
from supervision.mailbox import Mailbox
from supervision.yielding import Yielding
from tests.api.test_fair_shares import slow_down
from tests.chaos.catalog import CATALOG
from tests.chaos.stage import CALM_SETTINGS, settle_and_audit
from tests.chaos.traffic import Traffic
from tests.support.api import Client, as_user
from tests.support.daemon import merged, tocsin
from tests.support.database import PATIENCE, connect

OPERATOR_KEY = "0123456789abcdef" * 2
EVERYTHING = merged(
    CALM_SETTINGS, {"http": {"operator_key": OPERATOR_KEY}, "push": {"active_delay": 0.1}}
)
SESSIONS = "select count(*) from pg_stat_activity where datname = $1 and usename = $1"
SLOW_GROUPS = """
[groups]
slow = "select 'ana' from public.once_open()"
[kinds.slow]
in_app = [{ group = "slow", title = "Slow" }]
[kinds.alarm]
critical = true
in_app = [{ user = "to", title = "Alarm" }]
"""


async def limited_role(admin, cluster):
    """Its name, which is the database's, and its URL."""
    name = await admin.value("select current_database()")
    await admin.execute(f"""
        create role {name} login connection limit 6;
        create schema tocsin authorization {name}""")
    return name, cluster.url_for(name, name)


def was_refused(cluster, role):
    return (
        f'too many connections for role "{role}"'
        in (cluster.directory / "postgres.log").read_text()
    )


async def test_six_connections_carry_mixed_traffic(cluster, empty_database_url, sandbox, daemons):
    async with connect(empty_database_url) as app:
        role, url = await limited_role(app, cluster)
        settings = EVERYTHING | {"database_url": url, "database_connections": 6}
        daemon = await daemons.start(settings, catalog=CATALOG)
        async with (
            Client(daemon.url) as client,
            client.follow("a-r1") as stream,
            Traffic(empty_database_url, sandbox, seed=4).flowing() as traffic,
        ):
            await stream.expect("notification")
            assert (await client.get("/console", auth=("", OPERATOR_KEY))).status_code == 200
            assert (await client.get("/readyz")).status_code == 200
        report = await settle_and_audit(app, traffic, sandbox)
    assert report.problems == []
    assert not was_refused(cluster, role)


async def test_small_work_passes_all_that_is_slow(cluster, empty_database_url, daemons):
    async def read(path, headers):
        assert (await api.get(path, headers=headers)).status_code == 200

    async with connect(empty_database_url) as app:
        role, url = await limited_role(app, cluster)
        settings = {"database_url": url, "database_connections": 6}
        settings |= {"fanout": {"group_timeout": 60, "page_size": 100}}
        daemon = await daemons.start(merged(EVERYTHING, settings), catalog=SLOW_GROUPS)
        await slow_down(app, "slow%")
        await app.execute(f"""
            grant select on tocsin.gate to {role};
            create function public.once_open() returns void language plpgsql as
            'begin while not tocsin.is_open() loop perform pg_sleep(0.02); end loop; end';
            insert into tocsin.user_records (id) select 'u' || generate_series(1, 2000)""")
        await app.call("set_user", "bob", {})
        await app.call("enqueue", "notify", {"group": "everyone", "title": "To all"})
        slow = [await app.call("enqueue", "slow", {"workspace": name}) for name in "abc"]

        async with Client(daemon.url) as api, trio.open_nursery() as nursery:
            for number in range(4):
                nursery.start_soon(read, "/v1/me/inbox", as_user(f"slow{number}"))
                nursery.start_soon(read, f"/v1/users/slow{number}/inbox", {})
            await app.until(f"select ({SESSIONS} and wait_event = 'PgSleep') >= 3", role)
            for event in (
                {"kind": "notify", "payload": {"user": "bob", "title": "Hi"}},
                {"kind": "alarm", "payload": {"to": "bob"}},
            ):
                summary = (await api.post("/v1/events?wait&timeout=20", json=event)).json()
                assert summary["in_app"]["inserted"] == 1, summary
            assert (await api.get("/readyz")).status_code == 200
            await app.execute("insert into tocsin.gate default values")

        await app.delivered()
        assert {(await app.finished(each))["status"] for each in slow} == {"done"}
    assert not was_refused(cluster, role)


async def test_the_applications_quick_queries_pass_all_that_is_slow(app):
    """Without a daemon, which takes any query for slow when the machine stalls for a moment."""
    asleep = """select count(*) from pg_stat_activity
        where datname = current_database() and wait_event = 'PgSleep'"""
    config = SimpleNamespace(database_connections=6, fanout=SimpleNamespace(group_timeout=60))
    async with open_pools(config, app.url) as pools, trio.open_nursery() as nursery:
        for slow in [pools.slow_queries, pools.bulk, pools.http.users] * 2:
            nursery.start_soon(slow.fetch, "select pg_sleep(50)")
        await app.until(asleep, equals=3)
        with trio.fail_after(PATIENCE):
            assert await pools.quick_queries.fetch_value(asleep) == 3
        nursery.cancel_scope.cancel()


async def test_bulk_sends_leave_connections_to_a_direct_one(app):
    asleep = """select count(*) from pg_stat_activity
        where datname = current_database() and wait_event = 'PgSleep'"""
    config = SimpleNamespace(database_connections=20, fanout=SimpleNamespace(group_timeout=60))
    batches, ended = Mailbox(16), Mailbox(16)

    async def check(batch, *, has_waited):
        [send] = batch
        await pools.main.fetch("select pg_sleep($1)", 50 if send.priority is Priority.BULK else 0)
        return [(send, NOT_SENT)]

    async with open_pools(config, app.url) as pools, trio.open_nursery() as nursery:
        sender = Sender(
            SimpleNamespace(connect=nullcontext, deliver=None), check, batches, ended, Yielding()
        )
        await nursery.start(sender.run)
        for number in range(8):
            batches.put([SimpleNamespace(id=number, priority=Priority.BULK)])
        await app.until(f"select ({asleep}) >= 4")
        batches.put([direct := SimpleNamespace(id=8, priority=Priority.DIRECT)])
        with trio.fail_after(PATIENCE), ended.receiver() as outcomes:
            assert await outcomes.receive() == (direct, NOT_SENT)
        nursery.cancel_scope.cancel()


async def test_an_idle_daemon_holds_four_whatever_the_setting(app, daemons):
    held = """select count(*) from pg_stat_activity
        where datname = current_database() and application_name = 'tocsin'"""
    daemon = await daemons.start(merged(EVERYTHING, {"database_connections": 50}))
    async with Client(daemon.url) as api, api.follow("ana"):
        await slow_down(app, "slow%")
        async with trio.open_nursery() as nursery:
            for number in range(3):
                nursery.start_soon(api.get, f"/v1/users/slow{number}/inbox")
            await app.until(f"select ({held}) > 5")
            await app.execute("insert into tocsin.gate default values")
        await app.until(f"select ({held}) <= 4")


async def test_fewer_than_six_is_refused(daemons):
    config = daemons.configure({"database_connections": 5})
    done = await tocsin("run", "--config", config, check=False)
    assert (done.returncode, "database_connections: must be at least 6" in done.stderr) == (2, True)
