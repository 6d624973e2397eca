import itertools
import ssl
from datetime import UTC, datetime, timedelta

import httpx
import pytest
import trio
from standardwebhooks.webhooks import Webhook

from commands.sandbox import (
    Answer,
    Delay,
    Endless,
    Error,
    Hang,
    LoseReply,
    Reset,
    html_page,
    huge_body,
    open_sandbox,
    redirect,
)
from commands.sandbox.messaging.webhooks import new_secret

pytestmark = pytest.mark.parametrize("http2", [False, True], ids=["http1", "http2"])


def signed(endpoint, *, body="{}", call_id="msg_1", age=0, secret=None):
    at = datetime.now(UTC) - timedelta(seconds=age)
    headers = {
        "content-type": "application/json",
        "webhook-id": call_id,
        "webhook-timestamp": str(int(at.timestamp())),
        "webhook-signature": Webhook(secret or endpoint.secret).sign(call_id, at, body),
    }
    return httpx.Request("POST", endpoint.url, headers=headers, content=body)


async def status(client, endpoint, **changes):
    return (await client.send(signed(endpoint, **changes))).status_code


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"secret": new_secret()}, 401),
        ({"age": 400}, 401),
        ({"call_id": "a.b"}, 400),
        ({"body": "NaN"}, 400),
    ],
)
async def test_refuses_a_call(sandbox, client, change, expected):
    assert await status(client, sandbox.webhooks.endpoint(), **change) == expected
    assert sandbox.webhooks.accepted == []


async def test_records_large_calls_over_one_connection(sandbox, client, http2):
    endpoint, text = sandbox.webhooks.endpoint(), "x" * 200_000
    for call_id in "ab":
        assert await status(client, endpoint, call_id=call_id, body=f'"{text}"') == 204
    [got] = await sandbox.webhooks.wait_for(lambda call: call.id == "b")
    assert (got.address, got.json, sandbox.webhooks.connections) == (endpoint.url, text, 1)
    assert got.request.protocol == ("HTTP/2" if http2 else "HTTP/1.1")


async def test_faults_apply_by_count_by_address_or_by_choice(sandbox, client):
    hooks = sandbox.webhooks
    one, other = hooks.endpoint(), hooks.endpoint()
    hooks.inject(Answer(500), times=1)
    hooks.inject(Error("gone"), address=one.url)
    hooks.inject(lambda request: Answer(418) if request.body == b"1" else None)
    assert [await status(client, to) for to in (other, one, other, one)] == [500, 410, 204, 410]
    assert await status(client, other, body="1") == 418
    hooks.clear_faults()
    assert await status(client, one) == 204
    assert [refusal.injected for refusal in hooks.refused] == [True] * 4
    with pytest.raises(ValueError, match="no error Gone"):
        hooks.inject(Error("Gone"))


async def test_odd_answers(sandbox, client):
    endpoint = sandbox.webhooks.endpoint()
    for fault in html_page(), huge_body(size=2**20), redirect("/x"), Delay(0.01, Answer(503)):
        sandbox.webhooks.inject(fault, times=1)
    page, huge, moved, empty = [await client.send(signed(endpoint)) for _ in range(4)]
    assert (page.headers["content-type"], len(huge.content)) == ("text/html", 2**20)
    assert (moved.status_code, moved.headers["location"]) == (307, "/x")
    assert (empty.status_code, empty.content) == (503, b"")


async def test_an_endless_body_goes_on(sandbox, http2):
    def read_a_while():
        context = ssl.create_default_context(cafile=sandbox.ca_file)
        with httpx.Client(verify=context, http2=http2, trust_env=False) as client:
            response = client.send(signed(sandbox.webhooks.endpoint()), stream=True)
            return len(list(itertools.islice(response.iter_raw(2**16), 32)))

    sandbox.webhooks.inject(Endless())
    assert await trio.to_thread.run_sync(read_a_while) == 32


@pytest.mark.parametrize(("fault", "accepted"), [(Reset(), 0), (LoseReply(), 1)])
async def test_a_broken_connection(sandbox, client, fault, accepted):
    sandbox.webhooks.inject(fault, times=1)
    with pytest.raises((httpx.NetworkError, httpx.RemoteProtocolError)):
        await status(client, sandbox.webhooks.endpoint())
    assert sandbox.webhooks.accepted_count == accepted
    assert await status(client, sandbox.webhooks.endpoint()) == 204


@pytest.mark.parametrize(("accept_first", "meanwhile"), [(False, 0), (True, 1)])
async def test_a_hang_holds_until_released(sandbox, client, accept_first, meanwhile):
    sandbox.webhooks.inject(hang := Hang(accept_first))
    async with trio.open_nursery() as nursery:
        nursery.start_soon(status, client, sandbox.webhooks.endpoint())
        await hang.wait_for(1)
        assert sandbox.webhooks.accepted_count == meanwhile
        hang.release()
    assert sandbox.webhooks.accepted_count == 1


async def test_keeps_few_records_and_closes_on_a_hanging_request(tmp_path, http2):
    async def hang_on(client, endpoint):
        with pytest.raises(httpx.TransportError):
            await status(client, endpoint)

    async with trio.open_nursery() as nursery, open_sandbox(tmp_path, keep=2) as sandbox:
        context = ssl.create_default_context(cafile=sandbox.ca_file)
        client = httpx.AsyncClient(verify=context, http2=http2, trust_env=False, timeout=None)
        for call_id in "abc":
            await status(client, sandbox.webhooks.endpoint(), call_id=call_id)
        assert [call.id for call in await sandbox.webhooks.wait_for(3)] == ["b", "c"]
        sandbox.webhooks.inject(hang := Hang())
        nursery.start_soon(hang_on, client, sandbox.webhooks.endpoint())
        await hang.wait_for(1)
    await client.aclose()
    assert hang.held == 0


async def test_a_wait_that_runs_out_says_what_was_refused(sandbox, client):
    await status(client, sandbox.webhooks.endpoint(), age=400)
    with pytest.raises(TimeoutError, match="timestamp too old"):
        await sandbox.webhooks.wait_for(1, timeout=0)
