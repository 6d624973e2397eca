import pytest
import trio
from starlette.responses import PlainTextResponse
from starlette.routing import Route
from structlog.testing import capture_logs

from actors.api import bodies, connections
from actors.api.auth import require_key
from actors.api.calls import HttpPools
from actors.api.server import CannotListen
from actors.api.streams.hub import Hub
from supervision.mailbox import Mailbox
from tests.support.api import API_KEY, Client, assert_problem, make_server, serving, write_inbox
from tests.support.database import PATIENCE

PUT = f"PUT /v1/users/ana HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {API_KEY}\r\n".encode()
FILLER = b"".join(b"X-%d: %b\r\n" % (number, b"x" * 1000) for number in range(17))
EVENT = b'{"kind": "notify", "payload": {"user": "ana", "title": "Hi"}}'


def post_event(query=b""):
    head = PUT.replace(b"PUT /v1/users/ana", b"POST /v1/events" + query)
    return head + b"Content-Length: %d\r\n\r\n%b" % (len(EVENT), EVENT)


async def exchange(api, request, *, then_eof=False):
    """All that the server says before it closes the connection."""
    async with await api.connect() as socket:
        with trio.fail_after(PATIENCE):
            await socket.send_all(request)
            if then_eof:
                await socket.send_eof()
            return b"".join([chunk async for chunk in socket])


async def test_health_readiness_and_the_vapid_key(database_url, api):
    assert (await api.get("/readyz")).status_code == 200
    assert_problem(await api.get("/v1/vapid-key"), 404, "not configured")
    async with serving(database_url, is_ready=lambda: False, vapid_public_key="BKey") as draining:
        assert (await draining.get("/healthz")).status_code == 200
        assert_problem(await draining.get("/readyz"), 503)
        assert (await draining.get("/v1/vapid-key")).json() == {"public_key": "BKey"}


async def test_the_client_is_served_as_javascript_and_nothing_beside_it(api):
    for name in "tocsin.js", "sw.js":
        response = await api.get(f"/client/{name}")
        assert response.headers["content-type"] == "text/javascript; charset=utf-8"
        again = await api.get(response.url, headers={"If-None-Match": response.headers["etag"]})
        assert again.status_code == 304
    assert "export class Tocsin" in (await api.get("/client/tocsin.d.ts")).text
    for name in "missing.js", "..%2Fserver.py":
        assert_problem(await api.get(f"/client/{name}"), 404)


async def test_unknown_paths_and_methods_are_problems(api):
    assert_problem(await api.get("/v1/users/ana/inbox/"), 404)
    assert_problem(response := await api.post("/v1/users/ana"), 405)
    assert set(response.headers["allow"].split(", ")) == {"PUT", "DELETE"}
    assert (await api.head("/v1/users/ana/stream")).status_code == 200
    assert (await api.get("/healthz")).status_code == 200


async def test_extra_routes_share_the_key_check_and_the_error_handling(database_url):
    async def guarded(request):
        require_key(request, "the key", "operator_key")
        return PlainTextResponse(str(1 / len(request.path_params["word"].strip("0"))))

    async with serving(database_url, extra_routes=[Route("/extra/{word}", guarded)]) as api:
        assert_problem(await api.get("/extra/a"), 401, "operator_key")
        api.headers["Authorization"] = "Bearer the key"
        with capture_logs() as logs:
            assert_problem(await api.get("/extra/0"), 500)
        assert [(log["event"], log["route"]) for log in logs] == [
            ("request failed", "/extra/{word}")
        ]
        assert (await api.get("/extra/a")).text == "1.0"


async def test_it_ends_streams_and_waits_when_stopped_and_restarts_on_its_port(database, app):
    hub = Hub(database, Mailbox(1), 0.02)
    pools = HttpPools(quick=database, server=database, users=database, readiness=database)
    server, stop, urls = make_server(pools, hub), trio.CancelScope(), []
    stopped = trio.Event()

    async def run(task_status):
        with stop:
            await server.run(task_status)
        stopped.set()

    async def wait():
        event = {"kind": "notify", "payload": {"user": 1, "title": "Hi"}}
        assert (await api.post("/v1/events?wait=1&timeout=60", json=event)).status_code == 202

    async with trio.open_nursery() as nursery:
        await nursery.start(hub.run)
        await nursery.start(run)
        urls.append(server.url)
        async with Client(server.url) as api, api.follow("ana") as events:
            async with trio.open_nursery() as waiting:
                waiting.start_soon(wait)
                await app.until("select count(*) from tocsin.events", equals=1)
                stop.cancel()
            assert await events.next() is None
        await stopped.wait()
        await nursery.start(server.run)
        async with Client(urls[0]) as api, api.follow("ana") as events:
            assert events.ready.data == {"unread": 0}
        nursery.cancel_scope.cancel()


async def test_a_port_in_use_is_a_clear_error(api):
    second = make_server(api.pools, api.hub, settings={"listen": f"127.0.0.1:{api.base_url.port}"})
    with pytest.raises(CannotListen, match=rf"{api.base_url.port}.*in use.*http\.listen"):
        await second.run()


async def test_a_large_body_is_refused_however_it_comes(api, monkeypatch):
    async def chunks():
        for _ in range(200):
            yield b" " * 10_000

    assert_problem(await api.put("/v1/users/ana", content=chunks()), 413, "65536 bytes")
    monkeypatch.setattr(connections, "LINGER", 0.05)
    assert b" 413 " in await exchange(api, PUT + b"Content-Length: 999999999999\r\n\r\n")


async def test_an_unread_body_leaves_the_connection_usable(api):
    refused = b"PUT /v1/users/ana HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n\r\n"
    refused += b"1\r\n \r\n" * 50 + b"0\r\n\r\n"
    replies = await exchange(api, refused + PUT + b"Connection: close\r\n\r\n")
    assert replies.startswith(b"HTTP/1.1 401")
    assert b"HTTP/1.1 204" in replies


async def test_a_body_that_never_comes_times_out(api, monkeypatch):
    monkeypatch.setattr(bodies, "READ_TIMEOUT", 0.05)
    monkeypatch.setattr(connections, "LINGER", 0.05)
    assert b" 408 " in await exchange(api, PUT + b"Content-Length: 10\r\n\r\n{")


@pytest.mark.parametrize(
    "broken",
    [
        b"\x16\x03\x01 not HTTP\r\n\r\n",
        b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
        "GET /v1/é HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n".encode(),
        b"GET /healthz HTTP/1.1\r\n\r\n",
        PUT + b"Content-Length: 2\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
        PUT + b"Content-Length: -1\r\n\r\n",
        PUT + b"Transfer-Encoding: chunked\r\n\r\nnot a size\r\n",
    ],
)
async def test_a_broken_connection_ends_alone(api, app, broken, caplog):
    async with api.follow("ana") as events:
        assert b" 400 " in await exchange(api, broken)
        await write_inbox(app, "ana")
        await events.expect("notification")
    assert API_KEY not in caplog.text


async def test_a_head_that_is_too_long_or_too_slow_is_cut_off(api, monkeypatch):
    assert b" 431 " in await exchange(api, PUT + FILLER)
    cookie = b"Cookie: %b\r\nConnection: close\r\n\r\n" % (b"x" * 15_000)
    assert b" 204 " in await exchange(api, PUT + cookie)

    monkeypatch.setattr(connections, "IDLE_TIMEOUT", 0.05)
    for unfinished in b"", PUT:
        assert await exchange(api, unfinished) == b""


async def test_a_head_behind_a_request_under_way_has_the_same_limit(api, app):
    async with await api.connect() as socket:
        with trio.fail_after(PATIENCE):
            await socket.send_all(post_event(b"?wait&timeout=1"))
            await app.until("select count(*) from tocsin.events", equals=1)
            await socket.send_all(PUT + FILLER)
            assert b" 202 " in b"".join([chunk async for chunk in socket])


async def test_a_client_that_closes_its_sending_side_still_gets_its_reply(api, app):
    """As `nc` and `socat` do at the end of their input."""
    assert b" 202 " in await exchange(api, post_event(), then_eof=True)
    for unfinished in b"", PUT, post_event()[:-1]:
        assert await exchange(api, unfinished, then_eof=True) == b""
    assert await app.value("select count(*) from tocsin.events") == 1


async def test_an_offer_of_http2_is_declined_and_its_body_is_read(api, app):
    """Java's client makes one with every first request."""
    offer = {"Connection": "Upgrade", "Upgrade": "h2c", "HTTP2-Settings": "AAMAAABk"}
    body = b'{"name":"Ana"%b}' % (b" " * 40_000)

    async def chunks():
        yield body

    for content in body, chunks(), body:
        assert (await api.put("/v1/users/ana", content=content, headers=offer)).status_code == 204
        assert await app.column("select name from tocsin.users") == ["Ana"]
        await app.call("set_user", "ana", {"name": "Other"})


async def test_a_client_that_asks_before_it_sends_is_told_to_go_on(api):
    async with await api.connect() as socket:
        with trio.fail_after(PATIENCE):
            await socket.send_all(PUT + b"Expect: 100-continue\r\nContent-Length: 2\r\n\r\n")
            assert await socket.receive_some() == b"HTTP/1.1 100 Continue\r\n\r\n"
            await socket.send_all(b"{}")
            assert b" 204 " in await socket.receive_some()
