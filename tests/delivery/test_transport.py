import gzip
import socket

import httpx
import pytest
import trio

from actors.transport.client import LONGEST_REPLY, NeverSent, Transport, UnusableAddress
from actors.transport.requests import Flight
from commands.sandbox import Answer, Endless, Hang, Reset, huge_body, redirect
from tests.support.dispatchers import outbound
from tests.support.sandbox import sandbox  # noqa: F401

# ruff: noqa: F811

both_protocols = pytest.mark.parametrize("protocol", ["HTTP/2", "HTTP/1.1"])


def connect(sandbox, *, guarded=True, bursts=False, **changes):
    return Transport(outbound(sandbox, **changes), guarded=guarded, bursts=bursts).connect()


def serve(sandbox, fault, protocol="HTTP/2"):
    if protocol == "HTTP/1.1":
        sandbox.webhooks.offer_only_http1()
    sandbox.webhooks.inject(fault)
    return sandbox.webhooks


async def post(transport, url, body=b"{}"):
    return await transport.handle_async_request(httpx.Request("POST", url, content=body))


@both_protocols
async def test_bytes_go_both_ways_unchanged_on_one_connection(sandbox, protocol):
    server = serve(sandbox, Answer(202, b"\x00ok", {"x-note": "a: b"}), protocol)
    bodies = [b"\x00\xff" * 100_000, b"", b"short"]
    async with connect(sandbox) as transport:
        for body in bodies:
            response = await post(transport, server.url, body)
            assert (response.status_code, response.content) == (202, b"\x00ok")
            assert response.headers["x-note"] == "a: b"
            assert not response.extensions["resent"]
    assert [request.body for request in server.requests] == bodies
    assert {(sent.protocol, sent.connection) for sent in server.requests} == {(protocol, 1)}


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"])
async def test_the_guard_refuses_a_private_address_however_it_is_spelled(sandbox, host):
    server = serve(sandbox, Answer(200))
    async with connect(sandbox, allow_networks=()) as transport:
        with pytest.raises(UnusableAddress, match="allow_networks"):
            await post(transport, f"https://{host}:{server.port}/")
    assert server.connections == 0


async def test_a_trusted_connection_is_not_lent_to_the_guarded_pool(sandbox):
    server = serve(sandbox, Answer(200))
    async with (
        connect(sandbox, guarded=False, allow_networks=()) as trusted,
        connect(sandbox, allow_networks=()) as guarded,
    ):
        assert (await post(trusted, server.url)).status_code == 200
        with pytest.raises(UnusableAddress):
            await post(guarded, server.url)


async def test_only_http_is_spoken(sandbox):
    async with connect(sandbox) as transport:
        with pytest.raises(UnusableAddress):
            await post(transport, f"gopher://127.0.0.1:{sandbox.webhooks.port}/")
    assert sandbox.webhooks.connections == 0


async def test_proxy_variables_and_redirects_are_ignored(sandbox, monkeypatch):
    for name in ("https_proxy", "ALL_PROXY"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{sandbox.fcm.port}")
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    server = serve(sandbox, redirect(sandbox.fcm.url))
    async with connect(sandbox) as transport:
        assert (await post(transport, server.url)).status_code == 307
    assert sandbox.fcm.connections == 0


@both_protocols
@pytest.mark.parametrize("fault", [huge_body(503), Endless(503)], ids=["huge", "endless"])
async def test_a_long_reply_is_cut_and_keeps_its_status(sandbox, protocol, fault):
    server = serve(sandbox, fault, protocol)
    async with connect(sandbox) as transport:
        response = await post(transport, server.url)
        assert (response.status_code, len(response.content)) == (503, LONGEST_REPLY)
        server.clear_faults()
        assert (await post(transport, server.url)).json() == {"error": "not_found"}


async def test_a_dripping_reply_ends_at_the_timeout_and_keeps_its_status(sandbox):
    server = serve(sandbox, Endless(200, interval=0.05, chunk=b"."))
    async with connect(sandbox, timeout=1) as transport:
        assert (await post(transport, server.url)).status_code == 200


async def test_a_compressed_reply_is_not_inflated(sandbox):
    packed = gzip.compress(b"0" * 10_000_000)
    server = serve(sandbox, Answer(500, packed, {"content-encoding": "gzip"}))
    async with connect(sandbox) as transport:
        assert (await post(transport, server.url)).content == packed


async def test_a_closed_port_and_an_unknown_certificate_mean_never_sent(sandbox):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        async with connect(sandbox, ca_file=None) as transport:
            with pytest.raises(NeverSent) as refused:
                await post(transport, f"https://127.0.0.1:{closed.getsockname()[1]}/")
            with pytest.raises(NeverSent, match="certificate"):
                await post(transport, sandbox.webhooks.url)
    assert not isinstance(refused.value, UnusableAddress)
    assert sandbox.webhooks.requests == []


@both_protocols
async def test_a_reset_or_silence_leaves_the_outcome_unknown(sandbox, protocol):
    server = serve(sandbox, Reset(), protocol)
    async with connect(sandbox, timeout=1) as transport:
        with pytest.raises(httpx.ReadError):
            await post(transport, server.url)
        server.clear_faults()
        server.inject(Hang())
        with pytest.raises(httpx.ReadTimeout):
            await post(transport, server.url)


async def test_a_request_that_libcurl_repeats_says_so(sandbox):
    server = sandbox.webhooks
    server.offer_only_http1()
    async with connect(sandbox) as transport:
        await post(transport, server.url)
        server.inject(Reset(), times=1)
        response = await post(transport, server.url)
    assert server.request_count == 3
    assert response.extensions["resent"]


async def test_a_cancelled_request_does_not_answer_for_the_next(sandbox):
    server = sandbox.webhooks
    server.inject(hang := Hang(then=Answer(500)), times=1)
    async with connect(sandbox) as transport:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(post, transport, server.url)
            await hang.wait_for(1)
            nursery.cancel_scope.cancel()
        hang.release()
        assert (await post(transport, server.url)).status_code == 404


@pytest.mark.parametrize("upset", ["lower_limit", "go_away"])
async def test_a_lower_stream_limit_or_a_goaway_loses_and_repeats_nothing(sandbox, upset):
    server = serve(sandbox, hang := Hang(then=Answer(200)))
    replies = {}

    def start(numbers):
        for number in numbers:
            flight.start(number, transport, httpx.Request("POST", f"{server.url}/{number}"))

    async with connect(sandbox, bursts=True) as transport:
        with Flight(replies.__setitem__) as flight:
            start(range(20))
            await hang.wait_for(20)
            server.set_stream_limit(1) if upset == "lower_limit" else server.go_away()
            start(range(20, 40))
            hang.release()
            await flight.land()
    assert [getattr(reply, "status_code", reply) for reply in replies.values()] == [200] * 40
    assert server.request_count == 40


async def test_a_connection_that_has_gone_silent_is_not_used_again(sandbox):
    server = serve(sandbox, lambda sent: Hang() if sent.connection == 1 else Answer(200))
    async with connect(sandbox, timeout=1.5) as transport:
        with Flight(lambda *_: None) as flight:
            async with trio.open_nursery() as nursery:

                async def keep_it_busy():
                    while True:
                        flight.start(None, transport, httpx.Request("POST", server.url))
                        await trio.sleep(0.3)

                nursery.start_soon(keep_it_busy)
                with pytest.raises(httpx.ReadTimeout):
                    await post(transport, server.url)
                assert (await post(transport, server.url)).status_code == 200
                nursery.cancel_scope.cancel()
