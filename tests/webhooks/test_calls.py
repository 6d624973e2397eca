import json
import time

import pytest
import trio
from attrs import evolve
from standardwebhooks import Webhook as Verifier

from actors.media.webhooks.dispatcher import WebhookDispatcher
from actors.media.webhooks.medium import WebhookSettings
from actors.media.webhooks.signing import signed_headers
from commands.sandbox import Answer, Endless, Hang, Reset, html_page, huge_body, redirect
from commands.sandbox.messaging.webhooks import new_secret
from storage.records import Verdict, Webhook
from tests.support.dispatchers import delivery, outbound, send, send_all

BODY = json.dumps({"type": "notify", "data": {"text": "héllo"}}, ensure_ascii=False)


def call(url, *secrets):
    target = Webhook("hook", 1, url, secrets, "ab" * 16)
    return evolve(delivery("webhook", url, target), call_body=BODY.encode())


def dispatcher_for(sandbox, **changes):
    return WebhookDispatcher(
        outbound(sandbox, **changes), None, WebhookSettings(concurrency=256).limits
    )


@pytest.mark.parametrize("dress", ["whsec_{}", "{}", "whsec_{}\r\n"])
def test_the_specifications_vector(dress):
    secret = dress.format("MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw")
    call_id, body = "msg_p5jXN8AQM9LWM0D4loKWxJek", b'{"test": 2432232314}'
    headers = signed_headers([secret], call_id, 1614265330, body)
    assert headers["webhook-signature"] == "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="


async def test_attempts_share_an_id_and_a_body_and_are_signed_afresh(sandbox, monkeypatch):
    endpoint, now = sandbox.webhooks.endpoint(), int(time.time())
    async with (dispatcher := dispatcher_for(sandbox)).connect():
        for moment in (now - 100, now):
            monkeypatch.setattr(time, "time", lambda moment=moment: moment)
            assert (
                await send(dispatcher, call(endpoint.url, endpoint.secret))
            ).verdict is Verdict.SENT
    first, second = sandbox.webhooks.accepted
    assert first.id == second.id == "msg_" + "ab" * 16
    assert first.request.body == second.request.body == BODY.encode()
    assert [int(sent.headers["webhook-timestamp"]) for sent in (first, second)] == [now - 100, now]


async def test_either_secret_verifies_during_a_rotation(sandbox):
    endpoint, newer = sandbox.webhooks.endpoint(), new_secret()
    async with (dispatcher := dispatcher_for(sandbox)).connect():
        await send(dispatcher, call(endpoint.url, newer.rstrip("="), endpoint.secret))
    [sent] = sandbox.webhooks.accepted
    for secret in (newer, endpoint.secret):
        assert Verifier(secret).verify(sent.request.body, dict(sent.headers)) == json.loads(BODY)


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        *[(Answer(status), Verdict.SENT) for status in (200, 202, 204)],
        (Endless(200), Verdict.SENT),
        (Answer(410), Verdict.GONE),
        *[(Answer(status), Verdict.RETRY) for status in (400, 401, 404, 413, 429, 500, 504)],
        *[(fault, Verdict.RETRY) for fault in (html_page(), huge_body(), Endless(), Reset())],
        (redirect("/elsewhere"), Verdict.RETRY),
    ],
    ids=lambda value: str(value)[:24],
)
async def test_what_each_answer_means(sandbox, answer, verdict):
    endpoint = sandbox.webhooks.endpoint()
    sandbox.webhooks.inject(answer)
    async with (dispatcher := dispatcher_for(sandbox)).connect():
        assert (await send(dispatcher, call(endpoint.url, endpoint.secret))).verdict is verdict
    assert sandbox.webhooks.request_count == 1


async def test_retry_after_is_passed_on_and_an_echoed_path_is_not(sandbox):
    endpoint = sandbox.webhooks.endpoint("s3cret")
    sandbox.webhooks.inject(Answer(503, "Cannot POST /hooks/s3cret", {"retry-after": "30"}))
    async with (dispatcher := dispatcher_for(sandbox)).connect():
        outcome = await send(dispatcher, call(endpoint.url, endpoint.secret))
    assert (outcome.reason, outcome.reply, outcome.retry_after) == ("http_503", "Cannot POST …", 30)


async def test_a_private_address_is_refused(sandbox):
    endpoint = sandbox.webhooks.endpoint()
    async with (dispatcher := dispatcher_for(sandbox, allow_networks=())).connect():
        outcome = await send(dispatcher, call(endpoint.url, endpoint.secret))
    assert outcome.verdict is Verdict.DROP
    assert "allow_networks" in outcome.reason
    assert sandbox.webhooks.connections == 0


async def test_a_call_that_cannot_be_made_is_dropped_alone(sandbox):
    endpoint = sandbox.webhooks.endpoint()
    url, secret = endpoint.url, endpoint.secret
    batch = [call("nowhere", secret), call(url, "whsec_!"), call(url), call(url, secret)]
    async with (dispatcher := dispatcher_for(sandbox)).connect():
        outcomes = await send_all(dispatcher, batch)
    assert [outcome.verdict for outcome in outcomes] == [Verdict.DROP] * 3 + [Verdict.SENT]


@pytest.mark.parametrize("http1", [False, True])
async def test_an_endpoint_that_hangs_does_not_hold_up_another_on_its_host(sandbox, http1):
    receiver = sandbox.webhooks
    if http1:
        receiver.offer_only_http1()
    stuck, quick = receiver.endpoint(), receiver.endpoint()
    receiver.inject(hang := Hang(), address=stuck.url)
    batch = [call(stuck.url, stuck.secret) for _ in range(8)] + [call(quick.url, quick.secret)]
    async with (dispatcher := dispatcher_for(sandbox)).connect(), trio.open_nursery() as nursery:
        nursery.start_soon(send_all, dispatcher, batch)
        [first] = await receiver.wait_for(1)
        assert first.address == quick.url
        hang.release()
