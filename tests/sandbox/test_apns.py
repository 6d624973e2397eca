import io
import json
import ssl
import time

import h2.connection
import h2.events
import httpx
import jwt
import pycurl
import pytest
import trio

from commands.sandbox import Error, Hang

PAYLOAD = {"aps": {"alert": "Hi"}}


def sign(apns, *, age=0, kid=None, iss=None):
    claims = {"iss": iss or apns.team_id, "iat": int(time.time()) - age}
    return jwt.encode(claims, apns.auth_key, "ES256", {"kid": kid or apns.key_id})


def headers_for(apns, token):
    return {"authorization": f"bearer {token}", "apns-topic": apns.topic, "apns-push-type": "alert"}


async def push(client, apns, device=None, *, token=None, url=None, headers=(), payload=PAYLOAD):
    headers = headers_for(apns, token or sign(apns)) | dict(headers)
    return await client.post(
        f"{url or apns.url}/3/device/{device or apns.register()}",
        json=payload,
        headers={name: value for name, value in headers.items() if value is not None},
    )


@pytest.mark.parametrize(
    ("change", "status", "reason"),
    [
        ({"headers": {"authorization": None}}, 403, "MissingProviderToken"),
        ({"token": "a.b.c"}, 403, "InvalidProviderToken"),
        ({"headers": {"apns-topic": None}}, 400, "MissingTopic"),
        ({"headers": {"apns-topic": "org.other"}}, 400, "TopicDisallowed"),
        ({"headers": {"apns-push-type": None}}, 400, "InvalidPushType"),
        ({"headers": {"apns-push-type": "background"}}, 400, "BadPriority"),
        ({"headers": {"apns-priority": "7"}}, 400, "BadPriority"),
        ({"headers": {"apns-expiration": "3600"}}, 400, "BadExpirationDate"),
        ({"headers": {"apns-collapse-id": "x" * 65}}, 400, "BadCollapseId"),
        ({"headers": {"apns-id": "42"}}, 400, "BadMessageId"),
        ({"payload": {}}, 400, "PayloadEmpty"),
        ({"payload": {"aps": {"alert": "x" * 4096}}}, 413, "PayloadTooLarge"),
        ({"device": "abcd"}, 400, "BadDeviceToken"),
    ],
)
async def test_refuses(sandbox, client, change, status, reason):
    response = await push(client, sandbox.apns, **change)
    assert (response.status_code, response.json()) == (status, {"reason": reason})
    assert sandbox.apns.accepted == []


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"kid": "OTHERKEY00"}, "InvalidProviderToken"),
        ({"iss": "OTHERTEAM0"}, "InvalidProviderToken"),
        ({"age": 3601}, "ExpiredProviderToken"),
    ],
)
async def test_refuses_a_provider_token(sandbox, client, change, reason):
    response = await push(client, sandbox.apns, token=sign(sandbox.apns, **change))
    assert response.json() == {"reason": reason}


async def test_a_token_is_renewed_after_twenty_minutes_or_on_demand(sandbox, client):
    apns = sandbox.apns
    tokens = [sign(apns, age=age) for age in (1500, 600, 0)]
    statuses = [(await push(client, apns, token=token)).status_code for token in tokens]
    assert statuses == [200, 429, 200]
    apns.expire_tokens()
    assert (await push(client, apns, token=tokens[-1])).status_code == 403
    assert (await push(client, apns)).status_code == 200
    apns.inject(Error("ExpiredProviderToken"), times=1)
    assert [(await push(client, apns)).status_code for _ in range(2)] == [403, 200]


async def test_a_device_belongs_to_one_environment(sandbox, client):
    apns = sandbox.apns
    device = apns.register(environment="sandbox")
    assert (await push(client, apns, device)).json() == {"reason": "BadDeviceToken"}
    response = await push(client, apns, device, url=apns.sandbox_url)
    [got] = apns.accepted
    assert (got.environment, got.json, got.id) == ("sandbox", PAYLOAD, response.headers["apns-id"])


async def test_an_unregistered_device_comes_with_its_time(sandbox, client):
    sandbox.apns.unregister(device := sandbox.apns.register(), at=1700000000)
    response = await push(client, sandbox.apns, device)
    assert response.status_code == 410
    assert response.json() == {"reason": "Unregistered", "timestamp": 1700000000000}


async def test_does_not_speak_http1(sandbox):
    context = ssl.create_default_context(cafile=sandbox.ca_file)
    with (
        httpx.Client(verify=context, trust_env=False) as client,
        pytest.raises((httpx.NetworkError, httpx.RemoteProtocolError)),
    ):
        await trio.to_thread.run_sync(client.post, f"{sandbox.apns.url}/3/device/ab")
    assert sandbox.apns.requests == []


async def test_allows_one_stream_until_a_valid_token(sandbox, client):
    await push(client, sandbox.apns, token="a.b.c")
    [connection] = sandbox.apns.http2_connections.values()
    assert connection.limit == 1
    await push(client, sandbox.apns)
    assert connection.limit == 1000


def curl_many(sandbox, count):
    """With libcurl, because httpx's own transport survives neither a lower limit nor GOAWAY."""
    apns, multi, handles = sandbox.apns, pycurl.CurlMulti(), []
    headers = [f"{name}: {value}" for name, value in headers_for(apns, sign(apns)).items()]
    for _ in range(count):
        handles.append(curl := pycurl.Curl())
        curl.setopt(pycurl.URL, f"{apns.url}/3/device/{apns.register()}")
        curl.setopt(pycurl.PROXY, "")
        curl.setopt(pycurl.CAINFO, str(sandbox.ca_file))
        curl.setopt(pycurl.HTTPHEADER, headers)
        curl.setopt(pycurl.POSTFIELDS, json.dumps(PAYLOAD))
        curl.setopt(pycurl.WRITEDATA, io.BytesIO())
        curl.setopt(pycurl.PIPEWAIT, 1)
        curl.setopt(pycurl.TIMEOUT, 20)
        multi.add_handle(curl)
    while multi.perform()[1]:
        multi.select(0.05)
    return [curl.getinfo(pycurl.RESPONSE_CODE) for curl in handles]


@pytest.mark.parametrize(
    "upset", [lambda apns: apns.set_stream_limit(1), lambda apns: apns.go_away()]
)
async def test_answers_what_is_in_flight_after_a_lower_limit_or_goaway(sandbox, upset):
    async def interfere():
        await hang.wait_for(5)
        upset(sandbox.apns)
        hang.release()

    sandbox.apns.inject(hang := Hang())
    async with trio.open_nursery() as nursery:
        nursery.start_soon(interfere)
        assert await trio.to_thread.run_sync(curl_many, sandbox, 5) == [200] * 5
    assert sandbox.apns.accepted_count == 5


async def test_a_stream_over_the_limit_is_refused_and_goaway_has_a_reason(sandbox):
    context = ssl.create_default_context(cafile=sandbox.ca_file)
    context.set_alpn_protocols(["h2"])
    peer = h2.connection.H2Connection()
    peer.initiate_connection()
    head = {":method": "POST", ":scheme": "https", ":authority": "127.0.0.1", ":path": "/"}
    for stream_id in (1, 3):
        peer.send_headers(stream_id, list(head.items()))
    seen = []
    async with await trio.open_ssl_over_tcp_stream(
        "127.0.0.1", sandbox.apns.port, ssl_context=context, https_compatible=True
    ) as stream:
        await stream.send_all(peer.data_to_send())
        with trio.fail_after(10):
            while len(seen) < 2:
                for event in peer.receive_data(await stream.receive_some()):
                    if isinstance(event, h2.events.StreamReset):
                        seen.append((event.stream_id, event.error_code.name))
                        sandbox.apns.go_away()
                    elif isinstance(event, h2.events.ConnectionTerminated):
                        seen.append(json.loads(event.additional_data))
    assert seen == [(3, "REFUSED_STREAM"), {"reason": "Shutdown"}]
