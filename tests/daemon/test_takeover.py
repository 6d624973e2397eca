"""With the default settings, a dead daemon's claims are taken up soon, and a live one's never."""

import signal
from datetime import UTC, datetime
from uuid import uuid4

import pytest
import trio

from actors.runtime.claims import BEGINNING
from commands.sandbox import Hang
from storage.connection import daemons as registry
from storage.erasure import sweeps
from storage.fanout import events
from storage.records import EventQueue, Share
from tests.support.batches import pushes
from tests.support.crashing_daemon import CRASHING, arm
from tests.support.database import connect
from tests.support.failover import running_pair
from tests.support.proxy import open_proxy

DEFAULTS = {"poll_interval": None, "sweeper": None, "outbound": {"timeout": 120}}
USERS = 150
ROWS = "select count(*), count(distinct user_id) from tocsin.inbox where title = 'All'"
STATUSES = "select status from tocsin.event_status order by id"


async def busy_daemon(app, sandbox, daemons, settings=None):
    """It waits for the answer to an email that has arrived, and is amid a broadcast's pages."""
    await app.execute("select tocsin.set_user('u' || n, '{}') from generate_series(1, $1) n", USERS)
    await app.call("set_user", "u1", {"email": "u1@example.org"})
    sandbox.resend.inject(hang := Hang(accept_first=True), times=1)
    daemon = await daemons.start(DEFAULTS | {"fanout": {"page_size": 1}} | (settings or {}))
    await app.send("notify", {"user": "u1", "title": "Code", "email": True})
    await sandbox.resend.wait_for(1)
    return daemon, hang


async def begin_broadcast(app):
    await app.call("enqueue", "notify", {"group": "everyone", "title": "All"})
    await app.until("select count(*) > 10 from tocsin.inbox")


async def seconds_until_taken_up(app, since):
    await app.until(
        """select not exists (select from tocsin.delivery_status where attempts < 2)
        and not exists (
            select from tocsin.events e where e.finished_at is null and (status = 'pending'
                or claimed_by = (select id from tocsin.daemons order by started_at limit 1))
        )"""
    )
    return trio.current_time() - since


async def assert_once_each(app, sandbox):
    await app.delivered()
    assert await app.tuples(ROWS) == [(USERS, USERS)]
    assert len(sandbox.resend.accepted) == 1


async def test_a_restarted_daemon_takes_up_its_claims_at_once(app, sandbox, daemons):
    killed, hang = await busy_daemon(app, sandbox, daemons)
    await begin_broadcast(app)
    await killed.kill()
    hang.release()

    await daemons.start(DEFAULTS)

    assert await seconds_until_taken_up(app, trio.current_time()) < registry.GRACE.total_seconds()
    await assert_once_each(app, sandbox)


@pytest.mark.parametrize(("is_pooled", "limit"), [(False, 5), (True, 20)])
async def test_another_daemon_takes_over_from_one_that_is_killed(
    app, sandbox, daemons, is_pooled, limit
):
    pooler = {"database_pooler": "transaction"} if is_pooled else {}
    killed, hang = await busy_daemon(app, sandbox, daemons, pooler)
    other = await daemons.start(DEFAULTS | pooler)
    await other.ask("drain")
    await app.until("select min(heard_at) > max(loaded_at) from tocsin.daemons")
    await begin_broadcast(app)
    since = trio.current_time()
    await killed.kill()
    hang.release()
    await other.ask("resume")

    assert await seconds_until_taken_up(app, since) < limit
    await assert_once_each(app, sandbox)


@pytest.mark.parametrize("fault", ["frozen", "cut off"])
async def test_one_that_comes_back_after_a_takeover_doubles_nothing(
    app, sandbox, daemons, database_url, fault
):
    async with open_proxy(database_url) as proxy:
        absent, hang = await busy_daemon(app, sandbox, daemons, {"database_url": proxy.url})
        other = await daemons.start(DEFAULTS | {"fanout": {"page_size": 1}})
        await other.ask("drain")
        await begin_broadcast(app)
        since = trio.current_time()
        if fault == "frozen":
            absent.process.send_signal(signal.SIGSTOP)
        else:
            proxy.refuses = True
            proxy.cut()
        hang.release()
        await other.ask("resume")

        seconds = await seconds_until_taken_up(app, since)
        proxy.refuses = False
        absent.process.send_signal(signal.SIGCONT)

        assert 13 < seconds < 20 if fault == "frozen" else seconds < 5
        await app.delivered()
        assert await absent.stop() == 0  # So it has done all that it was going to.
        await assert_once_each(app, sandbox)


async def test_an_outage_takes_no_claim_from_a_daemon_that_returns_late(
    app, sandbox, daemons, database_url
):
    async with open_proxy(database_url) as late, open_proxy(database_url) as early:
        _, hang = await busy_daemon(app, sandbox, daemons, {"database_url": late.url})
        other = await daemons.start({"database_url": early.url})  # It sweeps five times a second.
        for proxy in late, early:
            proxy.refuses = True
            proxy.cut()
        await other.wait_for_log("database unavailable")
        async with app.transaction():  # An hour goes by.
            await app.execute("update tocsin.daemons set heard_at = heard_at - interval '1 hour'")
            await app.execute("update tocsin.deliveries set touched_at = now() - interval '1 hour'")

        for proxy, count in (early, 1), (late, 2):
            proxy.refuses = False
            heard = "select count(*) from tocsin.daemons where heard_at > returned_at + '4 s'"
            await app.until(heard, equals=count)

        assert not other.logged("stale claims")
        hang.release()
        await app.delivered()


async def test_a_restart_of_postgresql_frees_only_the_claims_of_a_daemon_that_died_with_it(
    tmp_path_factory, sandbox, daemons
):
    sandbox.web_push.inject(hang := Hang(accept_first=True))
    with running_pair(tmp_path_factory.mktemp("pg"), durable=True) as pair:
        settings, started = DEFAULTS | {"database_url": pair.primary.url}, {}
        for count, user in enumerate(["survivor", "killed"], 1):
            started[user] = await daemons.start(settings)
            async with connect(pair.primary.url) as app:
                await app.call("register_device", user, sandbox.web_push.subscribe().to_json())
                await app.send("notify", {"user": user, "title": user})
            await sandbox.web_push.wait_for(count)
            await started[user].ask("drain")  # So that the next push is another daemon's.

        await trio.to_thread.run_sync(pair.primary.crash)
        await started["killed"].kill()
        await trio.to_thread.run_sync(pair.primary.start)
        await daemons.start(settings)

        await sandbox.web_push.wait_for(3, timeout=3)
        async with connect(pair.primary.url) as app:
            await app.until("select max(heard_at) > max(loaded_at) + '4 s' from tocsin.daemons")
            hang.release()
            await app.delivered()
        assert [each["title"] for each in pushes(sandbox)] == ["survivor", "killed", "killed"]


async def test_a_claim_whose_answer_was_lost_is_given_back_by_its_daemon(app, sandbox, daemons):
    await app.call("register_device", "bo", sandbox.web_push.subscribe().to_json())
    daemons.expects_faults = True
    daemon = await daemons.start(DEFAULTS, program=CRASHING)
    for actor in "intake", "push.claimer":
        await arm(daemon, actor, "after")

    await app.call("enqueue", "notify", {"user": "bo", "title": "Hi"})

    await app.delivered()
    assert len(daemon.logged("actor crashed")) == 2
    assert len(sandbox.web_push.accepted) == 1


async def test_a_daemon_that_stops_at_once_is_taken_over_like_a_killed_one(app, sandbox, daemons):
    stopped, _ = await busy_daemon(app, sandbox, daemons)
    stopped.process.send_signal(signal.SIGTERM)
    await stopped.wait_for_log("stopping")
    await stopped.stop()

    await daemons.start(DEFAULTS)

    assert await seconds_until_taken_up(app, trio.current_time()) < 3


@pytest.mark.parametrize(
    ("theirs", "own", "is_dead"),
    [
        ("heard_at = now() - interval '16 s'", "", True),
        ("heard_at = now() - interval '14 s'", "", False),
        ("heard_at = now() - interval '3 s', backend_pid = 0", "", True),
        ("heard_at = now() - interval '1 s', backend_pid = 0", "", False),
        ("heard_at = now() - interval '3 s', backend_pid = 0", "reconnected_at = now()", False),
        ("heard_at = now() - interval '3 s', backend_pid = 0", "backend_pid = 0", False),
        ("heard_at = now() - interval '3 s', backend_pid = 0", "loaded_at = now()", False),
        ("heard_at = now() - interval '1 h'", "returned_at = now() - interval '14 s'", False),
        ("heard_at = now() - interval '1 h'", "returned_at = now() - interval '16 s'", True),
        ("heard_at = now() - interval '1 h'", "heard_at = now() - interval '1 h'", False),
    ],
)
async def test_silence_counts_only_while_the_database_was_there(
    app, database, theirs, own, is_dead
):
    await app.until("select pg_postmaster_start_time() < now() - interval '17 s'")
    ids = uuid4(), uuid4()
    for id_ in ids:
        process = registry.Process(id_, str(id_), 1, "2", datetime.now(UTC))
        await registry.beat(database, process, state="running", providers={}, catalog="", kinds={})
    await app.execute("update tocsin.daemons set loaded_at = now() - interval '2 h'")
    for id_, change in zip(ids, [own, theirs], strict=True):
        await app.execute(f"update tocsin.daemons set {change or 'pid = 1'} where id = $1", id_)

    assert any(each.is_dead for each in await registry.absent(database, ids[0])) == is_dead


async def test_only_the_dead_daemons_claims_are_taken(app, database):
    dead, alive = uuid4(), uuid4()
    for daemon in dead, alive:
        await app.call("enqueue", "notify", {"user": "bo", "title": "Hi"})
        await events.claim(
            database, [Share(EventQueue("direct"), (BEGINNING, 0), 1)], [], (), daemon
        )

    await sweeps.rescue(database, "events", 5, dead=[dead])

    assert await app.column(STATUSES) == ["pending", "processing"]
