"""`outbound.proxy`, through a real one. No name is looked up beyond this process."""

import threading

import httpx
import pytest
import pytest_trio
import trio

from actors.transport import proxy_guard
from actors.transport.client import NeverSent, Transport, UnusableAddress
from actors.transport.settings import OutboundSettings
from commands.sandbox import Answer
from commands.sandbox.serving import network
from supervision.settings import SettingError
from tests.support.dispatchers import outbound
from tests.support.http_proxy import HttpProxy


@pytest.fixture(autouse=True)
def dns(monkeypatch):
    names = {}
    monkeypatch.setattr(proxy_guard, "look_up", lambda host: names.get(host, []))
    return names


@pytest_trio.trio_fixture
async def origin(nursery):
    """The port of a plain HTTP server."""

    async def serve(stream):
        async for _ in stream:
            await stream.send_all(b"HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n")

    return await network.listen(nursery, serve)


@pytest_trio.trio_fixture
async def proxy(sandbox, origin):
    ports = [each.port for each in (*sandbox.stand_ins, sandbox.fcm.oauth) if hasattr(each, "port")]
    async with HttpProxy(origin, *ports, password="p@ss/w:rd").running() as running:
        yield running


async def post(sandbox, url, *, guarded=True, **settings):
    async with Transport(outbound(sandbox, **settings), guarded=guarded).connect() as transport:
        return await transport.handle_async_request(httpx.Request("POST", url))


async def test_every_provider_and_webhook_goes_through_it(app, sandbox, daemons, proxy):
    settings = {"outbound": {"proxy": proxy.url}}
    catalog = '[kinds.built.post]\ntitle = "Built"'
    daemon = await daemons.start(settings, catalog=catalog, env={"no_proxy": "*", "NO_PROXY": "*"})
    endpoint = sandbox.webhooks.endpoint()
    await app.call("set_webhook", "audit", {"url": endpoint.url, "secret": endpoint.secret})
    await app.call("set_webhook", "room", {"url": sandbox.slack.room().url, "format": "slack"})
    await app.call("set_user", "ada", {"email": "ada@example.org", "phone": "+14155550123"})
    for device in (
        {"platform": "web", **sandbox.web_push.subscribe().to_json()},
        {"platform": "android", "token": sandbox.fcm.register()},
        {"platform": "ios", "token": sandbox.apns.register()},
        {"platform": "expo", "token": sandbox.expo.register()},
    ):
        await app.call("register_device", "ada", device)
    await app.call("enqueue", "notify", {"user": "ada", "title": "Hi", "email": True, "sms": True})
    await app.call("enqueue", "built", {})

    await app.until("select count(*) from tocsin.delivery_status where status = 'sent'", equals=9)
    reached = [sandbox.web_push, sandbox.fcm, sandbox.fcm.oauth, sandbox.apns, sandbox.resend]
    assert {port for *_, port in proxy.asked} == {
        each.port
        for each in (*reached, sandbox.expo, sandbox.twilio, sandbox.webhooks, sandbox.slack)
    }
    assert "p%40ss" not in str(daemon.logs)


async def test_a_proxy_over_tls_adds_nothing_to_the_reply(sandbox):
    sandbox.webhooks.inject(Answer(500))
    tls = sandbox.authority.server_context("http/1.1")
    async with HttpProxy(sandbox.webhooks.port, tls=tls).running() as proxy:
        response = await post(sandbox, sandbox.webhooks.url, proxy=proxy.url)
    assert (response.status_code, response.headers.get("retry-after")) == (500, None)
    assert proxy.asked == [("CONNECT", "127.0.0.1", sandbox.webhooks.port)]


async def test_a_proxys_refusal_is_not_taken_for_the_providers(sandbox, proxy):
    url = sandbox.webhooks.url
    with pytest.raises(NeverSent, match="407"):
        await post(sandbox, url, proxy=f"http://127.0.0.1:{proxy.port}")
    proxy.ports.clear()
    with pytest.raises(NeverSent, match="403"):
        await post(sandbox, url, proxy=proxy.url)


async def test_the_guard_refuses_what_it_can_tell_is_private(sandbox, proxy, origin, dns):
    dns["hooks.test"] = ["127.0.0.1"]
    numbers = ["127.0.0.1", "127.0.0.1.", "0x7f.1", "2130706433", "%31%32%37.1", "[::ffff:7f00:1]"]
    for host in (*numbers, "localhost", "a.LOCALHOST.", "hooks.test", "intranet", "a.internal"):
        with pytest.raises(UnusableAddress, match="allow_networks"):
            await post(sandbox, f"http://{host}:{origin}/", proxy=proxy.url, allow_networks=())
    dns["hooks.test"].append("::1")  # Only the first is allowed.
    with pytest.raises(UnusableAddress, match="::1"):
        await post(sandbox, f"http://hooks.test:{origin}/", proxy=proxy.url)
    assert proxy.asked == []


async def test_a_name_that_only_the_proxy_knows_is_left_to_it(sandbox, proxy, origin):
    url = f"http://hooks.test:{origin}/"
    response = await post(sandbox, url, proxy=proxy.url, allow_networks=())
    assert (response.status_code, proxy.asked) == (204, [("POST", "hooks.test", origin)])


async def test_a_silent_lookup_is_made_once_and_holds_up_no_other_host(
    sandbox, proxy, origin, monkeypatch
):
    over, looked_up, ended = threading.Event(), [], []
    monkeypatch.setattr(proxy_guard, "LOOKUP_PATIENCE", 1)
    monkeypatch.setattr(
        proxy_guard, "look_up", lambda host: looked_up.append(host) or (over.wait(30) and [])
    )

    async def call(host):
        await transport.handle_async_request(httpx.Request("POST", f"http://{host}:{origin}/"))
        ended.append(host)

    async with Transport(outbound(sandbox, proxy=proxy.url), guarded=True).connect() as transport:
        abandoned = httpx.Request("POST", f"http://slow.test:{origin}/")
        transport.submit(abandoned, ended.append)
        transport.abandon(abandoned)
        async with trio.open_nursery() as nursery:
            for host in ("slow.test", "127.0.0.1"):
                nursery.start_soon(call, host)
    over.set()
    assert (ended, looked_up) == (["127.0.0.1", "slow.test"], ["slow.test"])
    assert len(proxy.asked) == 2


@pytest.mark.parametrize(
    "url",
    [
        "a.test:3128",
        "socks5://a.test:1",
        "http://a.test",
        "http://u:s3cret/x@a.test:1",
        "http://:1",
    ],
)
def test_a_url_that_is_no_proxys_is_refused_without_being_repeated(url):
    with pytest.raises(SettingError, match="must look like") as caught:
        OutboundSettings(proxy=url).check_proxy()
    assert "s3cret" not in str(caught.value)


async def test_a_daemon_does_not_start_with_such_a_url(daemons):
    daemon = await daemons.start({"outbound": {"proxy": "127.0.0.1"}}, wait=False)
    assert await daemon.exit_code() != 0
    await daemon.wait_for_log("(exited)")
    assert "outbound.proxy: must look like" in str(daemon.logs)
