"""One user's requests, or one slow query, hold up nobody else."""

from contextlib import asynccontextmanager

import pytest
import trio
from hypothesis import given
from hypothesis import strategies as st

from actors.api import limits
from actors.api.problems import Problem
from actors.api.routes import preferences
from actors.api.streams import hub
from storage.erasure import sweeps
from tests.api.test_end_to_end import HTTP
from tests.support.api import Client, as_user, assert_problem, serving, write_inbox

WAITING = """select count(*) from pg_stat_activity
    where datname = current_database() and wait_event = 'PgSleep'"""


async def slow_down(app, users):
    """Counting these users' rows takes until `tocsin.gate` has a row."""
    await app.execute(
        f"""create table tocsin.gate ();
        create function tocsin.is_open() returns boolean language plpgsql
        as 'begin return exists (select from tocsin.gate); end';
        alter function tocsin.unread_count rename to quick_count;
        create function tocsin.unread_count(who text, workspace text) returns bigint
        language plpgsql stable as $$ begin
            while who like '{users}' and not tocsin.is_open() loop perform pg_sleep(0.02); end loop;
            return tocsin.quick_count(who, workspace);
        end $$"""
    )


@asynccontextmanager
async def stuck(api, app, requests, *, connections):
    async def list_inbox(path, headers):
        assert (await api.get(path, headers=headers)).status_code == 200

    async with trio.open_nursery() as nursery:
        for request in requests:
            nursery.start_soon(list_inbox, *request)
        await app.until(WAITING, equals=connections)
        yield
        assert await app.value(WAITING) <= connections
        await app.execute("insert into tocsin.gate default values")


@pytest.mark.parametrize("path", ["/v1/me/inbox", "/v1/users/slow/inbox"])
async def test_requests_for_one_user_take_one_connection(api, app, path):
    await slow_down(app, "slow")
    headers = as_user("slow") if "/me/" in path else {}
    async with stuck(api, app, [(path, headers)] * 12, connections=1):
        assert (await api.get("/v1/me/inbox", headers=as_user("bob"))).status_code == 200
        assert (await api.get("/v1/users/bob/inbox")).status_code == 200


async def test_a_request_waits_only_so_long_for_its_turn(api, app, monkeypatch):
    await slow_down(app, "slow")
    async with stuck(api, app, [("/v1/me/inbox", as_user("slow"))], connections=1):
        monkeypatch.setattr(limits, "LONGEST_WAIT_FOR_TURN", 0.01)
        response = await api.get("/v1/me/preferences", headers=as_user("slow"))
        assert_problem(response, 503, "earlier requests")


async def test_users_cannot_take_the_connections_of_the_server_streams_or_readiness(app, daemons):
    await slow_down(app, "slow%")
    daemon = await daemons.start(HTTP)
    requests = [("/v1/me/inbox", as_user(f"slow{number}")) for number in range(12)]
    async with (
        Client(daemon.url) as api,
        api.follow("bob") as events,
        stuck(api, app, requests, connections=3),
    ):
        event = {"kind": "notify", "payload": {"user": "bob", "title": "Hi"}}
        assert (await api.put("/v1/users/bob")).status_code == 204
        assert (await api.post("/v1/events", json=event)).status_code == 202
        assert (await events.expect("notification")).data["title"] == "Hi"
        assert (await api.get("/readyz")).status_code == 200


async def test_a_slow_query_fails_its_own_user_alone_and_status_says_so(app, daemons):
    await slow_down(app, "slow")
    await app.execute("insert into tocsin.gate default values")
    name = await app.value("select current_database()")
    await app.execute(f"alter database {name} set statement_timeout = '1s'")
    daemon = await daemons.start(HTTP)
    async with Client(daemon.url) as api, api.follow("slow") as slow, api.follow("bob") as events:
        await app.execute("delete from tocsin.gate")
        await write_inbox(app, ["slow", "bob"], "to both")
        assert (await events.expect("notification")).data["title"] == "to both"
        await write_inbox(app, "bob", "next")
        assert (await events.expect("notification")).data["title"] == "next"
        assert await slow.next() is None
        assert_problem(await api.get("/v1/me/inbox", headers=as_user("slow")), 503, "too long")

        reported = {each["work"] for each in (await daemon.status())["slow"]}
        assert reported >= {"streams", "one stream", "GET /v1/me/inbox"}
        await app.execute("insert into tocsin.gate default values")
        async with api.follow("slow", after=slow.ready.id) as resumed:
            assert (await resumed.expect("notification")).data["title"] == "to both"


async def test_with_too_much_news_for_one_query_each_stream_reads_its_own(api, app, monkeypatch):
    monkeypatch.setattr(hub, "MOST_CHANGES_AT_ONCE", 1)
    async with api.follow("ana") as ana, api.follow("bob") as bob, api.follow("cy") as cy:
        await write_inbox(app, ["ana", "bob"], "first")
        await write_inbox(app, ["ana", "bob", "cy"], "second")
        for events, titles in (ana, "first second"), (bob, "first second"), (cy, "second"):
            for title in titles.split():
                assert (await events.expect("notification")).data["title"] == title
    assert api.hub_pool.batch_sizes["streams/1"].report() is None


async def test_a_user_past_the_rate_is_refused_and_nobody_else(database_url):
    async with serving(database_url, settings={"user_rate": 0.01}) as api:
        assert (await api.get("/v1/me/inbox", headers=as_user("ana"))).status_code == 200
        for path in "/v1/me/preferences", "/v1/me/stream":
            refused = await api.get(path, headers=as_user("ana"))
            assert_problem(refused, 429, "at most 0.01 requests a second")
            assert 50 < int(refused.headers["retry-after"]) <= 100
        assert (await api.get("/v1/me/inbox", headers=as_user("bob"))).status_code == 200
        for _ in range(2):
            assert (await api.get("/v1/users/ana/inbox")).status_code == 200


def admitted(limit, user, now, tries):
    for count in range(tries):
        try:
            limit.spend(user, now)
        except Problem:
            return count
    return tries


@given(st.integers(1, 60), st.integers(0, 10))
def test_the_rate_allows_a_burst_of_five_seconds_and_then_refills(rate, pause):
    limit = limits.RateLimit(rate)
    assert admitted(limit, "ana", 0, 1000) == 5 * rate
    assert admitted(limit, "bob", pause, 1) == 1
    assert admitted(limit, "ana", pause, 1000) == min(pause, 5) * rate


def test_the_rate_forgets_idle_users():
    limit = limits.RateLimit(50)
    for second in range(100):
        limit.spend(f"user{second}", second)
    assert len(limit._left) == 1


async def test_a_token_can_save_preferences_in_only_so_many_workspaces(api, app, monkeypatch):
    monkeypatch.setattr(preferences, "MOST_OWN_WORKSPACES", 2)

    def save(workspace, push=False):
        return api.patch(
            f"/v1/me/preferences?workspace={workspace}", json={"push": push}, headers=as_user("ana")
        )

    await app.call("set_user", "ana", {"name": "Ana"}, workspace="named")
    for workspace in "one", "two", "named", "one":
        assert (await save(workspace)).status_code == 200
    for push in False, None:
        assert_problem(await save("three", push), 422, "at most 2 workspaces")
    await save("one", None)
    assert (await save("three")).status_code == 200
    by_the_server = await api.patch("/v1/users/ana/preferences?workspace=four", json={"push": True})
    assert by_the_server.status_code == 200
    kept = await app.column("select workspace from tocsin.profiles order by 1")
    assert kept == ["four", "named", "three", "two"]


async def test_a_user_keeps_only_the_newest_inactive_devices(app):
    await app.call("register_device", "ana", {"platform": "android", "token": "active"})
    for number in range(103):
        await app.call("register_device", "ana", {"platform": "android", "token": str(number)})
        await app.execute(
            """insert into tocsin.dead_devices select id, registration, 'gone'
            from tocsin.devices where address = $1""",
            str(number),
        )
    kept = await app.column("select address from tocsin.device_status order by id")
    assert kept == ["active", *map(str, range(2, 103))]


async def test_the_verdict_on_a_removed_device_is_pruned_with_its_delivery(app, database):
    await write_inbox(app, "ana")
    for token in "kept", "removed":
        await app.call("register_device", "ana", {"platform": "android", "token": token})
    await app.execute(
        """insert into tocsin.dead_devices select id, registration, 'gone' from tocsin.devices;
        insert into tocsin.deliveries (event_id, medium, concurrency_key, priority, device_id,
        status,
            finished_at)
        select 1, platform, concurrency_key, 1, id, 'failed', now() from tocsin.devices"""
    )
    await app.call("remove_device", "ana", "removed")
    await sweeps.prune_events(database, 0, 10)
    assert await app.column("select device_id from tocsin.dead_devices") == [1]
