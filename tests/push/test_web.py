import os
from datetime import UTC, datetime

import pytest
from attrs import evolve
from cryptography.hazmat.primitives.asymmetric import ec

from actors.media.push.encryption import encrypt
from actors.media.push.keys import to_base64url
from actors.media.push.links import navigate
from actors.media.push.vapid import generate_pair
from actors.media.push.web import DEVICES_TO_PAUSE
from actors.rules.parsing.encoding import from_base64
from commands.sandbox import Answer, Error
from storage.records import Priority, Verdict
from tests.support.dispatchers import (
    Clock,
    device,
    health,
    push_dispatcher,
    send,
    send_all,
    to_browser,
)

SENT, RETRY, DROP, GONE, PAUSED, DEFERRED = (
    Verdict[name] for name in ("SENT", "RETRY", "DROP", "GONE", "PAUSED", "DEFERRED")
)
APP = "https://app.example.org/"


def test_the_vector_of_rfc_8291(monkeypatch):
    scalar = int.from_bytes(from_base64("yfWPiYE-n46HLnH0KqZOF1fJJU3MYrct3AELtAQ-oRw"))
    sender = ec.derive_private_key(scalar, ec.SECP256R1())
    receiver = device(
        "https://push.example.net/",
        auth=from_base64("BTBZMqHH6r4Tts7J_aSIgg"),
        p256dh=from_base64(
            "BCVxsr7N_eNgVRqvHtD0zTZsEc6-VV-JvLexhqUzORcxaOzi6-AYWXvTBHm4bjyPjs7Vd8pZGH6SRpkNtoIAiw4"
        ),
    )
    with monkeypatch.context() as patch:
        patch.setattr(ec, "generate_private_key", lambda *_: sender)
        patch.setattr(os, "urandom", lambda _: from_base64("DGv6ra1nlYgDCS1FRnbzlw"))
        body = encrypt(b"When I grow up, I want to be a watermelon", receiver)
    assert to_base64url(body) == (
        "DGv6ra1nlYgDCS1FRnbzlwAAEABBBP4z9KsN6nGRTbVYI_c7VJSPQTBtkgcy27mlmlMoZIIgDll6e3vCYLocInmY"
        "WAmS6TlzAC8wEqKK6PBru3jl7A_yl95bQpu6cVPTpK4Mqgkf1CXztLVBSt2Ks3oZwbuwXPXLWyouBWLVWGNWQexS"
        "gSxsj_Qulcy4a-fN"
    )


async def test_a_browser_reads_the_same_payload_on_every_attempt(sandbox):
    subscription = sandbox.web_push.subscribe(query="token=A%2bb%2Fc")
    push = to_browser(subscription, data={"thread": 42})
    async with (dispatcher := push_dispatcher(sandbox, ttl=600)).connect():
        assert (await send(dispatcher, push)).verdict is SENT
        await send(dispatcher, evolve(push, attempts=2, claim=2, priority=Priority.BULK))
    first, second = sandbox.web_push.accepted
    assert first.json == second.json
    assert first.json == {
        "notification": {
            "title": "Ada",
            "body": "Lunch?",
            "tag": f"tocsin-{push.notification_id}",
            "data": {
                "id": push.notification_id,
                "event_id": 9,
                "user_id": "bob",
                "type": "dm_message",
                "url": "/c/7",
                "thread": 42,
            },
        }
    }
    assert (first.ttl, first.urgency, second.urgency) == (600, "high", "normal")
    assert first.body[:16] != second.body[:16]  # The salt.
    assert first.body[21:86] != second.body[21:86]  # The sender's key.


async def test_a_long_declarative_push_fits_every_browser(sandbox):
    async with (dispatcher := push_dispatcher(sandbox, app_url=APP)).connect():
        await send(dispatcher, to_browser(sandbox.web_push.subscribe(), body="語" * 50_000))
    [push] = sandbox.web_push.accepted
    assert 2597 < len(push.plaintext) <= 2600
    assert (push.json["web_push"], push.json["notification"]["navigate"]) == (8030, f"{APP}c/7")


@pytest.mark.parametrize(
    ("url", "page"),
    [
        (None, ""),
        ("/a?b=1#c", "a?b=1#c"),
        ("HTTPS://App.Example.org/x", "x"),
        ("//elsewhere.example/x", ""),
        ("https://app.example.org.elsewhere.example/x", ""),
        ("https://app.example.org@elsewhere.example/x", ""),
        ("https://elsewhere.example\\@app.example.org/x", ""),
        ("https://app.example.org:8443/x", ""),
        ("http://app.example.org/x", ""),
        ("javascript:alert(1)", ""),
        ("https://[", ""),
        ("/\n/elsewhere.example", ""),
    ],
)
def test_a_tap_never_leaves_the_application(url, page):
    assert navigate(APP, url) == APP + page


async def test_each_origin_has_one_token_until_it_ages(sandbox):
    service, clock = sandbox.web_push, Clock()
    pushes = [to_browser(service.subscribe(host=host)) for host in ("127.0.0.1", "localhost") * 2]
    async with (dispatcher := push_dispatcher(sandbox, clock=clock)).connect():
        for hours, tokens in ((0, 2), (1, 2), (6, 4)):
            clock.now += hours * 3600
            assert {outcome.verdict for outcome in await send_all(dispatcher, pushes)} == {SENT}
            assert len({push.headers["authorization"] for push in service.accepted}) == tokens


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        *[(Answer(status), SENT) for status in (200, 201, 202)],
        *[(Answer(status, "plain words"), DROP) for status in (400, 413)],
        *[(Answer(status, {"errno": 106}), GONE) for status in (404, 410)],
        *[(Answer(status), RETRY) for status in (301, 401, 403, 406, 429, 500, 502, 503)],
        (Answer(403, {"reason": ["BadJwtToken"]}), RETRY),
        (Answer(400, {"reason": "VapidPkHashMismatch"}), DROP),
        (Error("BadTtl"), DROP),
        (Error("BadUrgency"), DROP),
        (Error("BadWebPushTopic"), DROP),
        (Error("BadWebPushRequest"), DROP),
        (Error("PayloadTooLarge"), DROP),
        (Error("BadPath"), GONE),
        (Error("Unregistered"), GONE),
        (Error("MethodNotAllowed"), RETRY),
        (Error("VapidPkHashMismatch"), RETRY),
        (Error("TooManyRequests"), RETRY),
        (Error("InternalServerError"), RETRY),
        (Error("ServiceUnavailable"), RETRY),
        (Error("Shutdown"), RETRY),
        (Error("BadJwtToken"), PAUSED),
        (Error("BadAuthorizationHeader"), PAUSED),
        (Error("BadVapidPublicKey"), PAUSED),
    ],
    ids=str,
)
async def test_what_each_answer_means(sandbox, answer, verdict):
    sandbox.web_push.inject(answer)
    async with (dispatcher := push_dispatcher(sandbox)).connect():
        outcome = await send(dispatcher, to_browser(sandbox.web_push.subscribe()))
    assert outcome.verdict is verdict
    assert health(dispatcher, "web").state == ("paused" if verdict is PAUSED else "ok")
    if verdict is GONE:
        assert outcome.reason == f"http_{sandbox.web_push.refused[0].status}"


async def test_microsoft_gives_its_reason_in_a_header(sandbox):
    sandbox.web_push.inject(Answer(406, headers={"x-wns-error-description": "Throttled"}))
    async with (dispatcher := push_dispatcher(sandbox)).connect():
        assert (
            await send(dispatcher, to_browser(sandbox.web_push.subscribe()))
        ).reply == "Throttled"


async def test_a_refused_key_pauses_one_origin_which_probes_and_resumes(sandbox):
    service, clock = sandbox.web_push, Clock()
    pushes = [to_browser(service.subscribe()) for _ in range(20)]
    service.inject(lambda sent: Answer(401) if "127.0.0.1" in sent.headers["host"] else None)
    async with (dispatcher := push_dispatcher(sandbox, clock=clock)).connect():

        async def verdicts():
            return [outcome.verdict for outcome in await send_all(dispatcher, pushes)]

        assert (await verdicts()).count(RETRY) == DEVICES_TO_PAUSE - 1
        elsewhere = await send(dispatcher, to_browser(service.subscribe(host="localhost")))
        assert elsewhere.verdict is SENT
        assert health(dispatcher, "web").reason.startswith(
            f"{service.url}: VAPID credentials refused"
        )

        assert await verdicts() == [DEFERRED] * 20
        clock.now += 1
        assert await verdicts() == [PAUSED] + [DEFERRED] * 19
        assert service.request_count == 22

        service.clear_faults()
        clock.now += 2
        assert (await verdicts())[0] is SENT
        assert health(dispatcher, "web").state == "ok"
        assert await verdicts() == [SENT] * 20


@pytest.mark.parametrize("refusal", ["VapidPkHashMismatch", "BadJwtToken"])
async def test_subscriptions_of_an_old_key_cannot_starve_the_others(sandbox, refusal):
    service, (_, old_key) = sandbox.web_push, generate_pair()
    stale = [to_browser(service.subscribe(old_key)) for _ in range(10)]
    for push in stale:
        service.inject(Error(refusal), address=push.target.address)
    good = to_browser(service.subscribe())
    async with (dispatcher := push_dispatcher(sandbox, clock=Clock())).connect():
        await send_all(dispatcher, stale)
        assert health(dispatcher, "web").state == "paused"
        assert dispatcher.allowance(good.platform, good.concurrency_key) is None
        assert (await send(dispatcher, good)).verdict is SENT
        # They now spend attempts, and so come to an end.
        assert {outcome.verdict for outcome in await send_all(dispatcher, stale)} == {RETRY}
        assert health(dispatcher, "web").state == "ok"


async def test_a_subscription_that_cannot_be_used_is_dropped_alone(sandbox):
    def broken(**changes):
        push = to_browser(sandbox.web_push.subscribe())
        return evolve(push, target=evolve(push.target, **changes))

    batch = [
        broken(p256dh=b"\x04" * 65),
        broken(auth=None),
        broken(address="push.example"),
        broken(),
    ]
    async with (dispatcher := push_dispatcher(sandbox)).connect():
        outcomes = await send_all(dispatcher, batch)
    assert [outcome.verdict for outcome in outcomes] == [DROP, DROP, DROP, SENT]
    assert "p256dh" in outcomes[0].reason


async def test_a_push_that_a_pause_has_held_for_days_fails(sandbox):
    sandbox.web_push.inject(Error("BadJwtToken"))
    clock = Clock()
    push = to_browser(sandbox.web_push.subscribe(), enqueued_at=datetime.now(UTC))
    async with (dispatcher := push_dispatcher(sandbox, clock=clock)).connect():
        assert (await send(dispatcher, push)).verdict is PAUSED
        assert "VAPID credentials refused" in (await send(dispatcher, push)).reason
        clock.now += 4 * 86_400
        assert (await send(dispatcher, push)).verdict is DROP


async def test_a_long_url_goes_without_the_declarative_members(sandbox):
    url = "/signed?" + "x" * 3000
    push = to_browser(sandbox.web_push.subscribe(), url=url, body="word " * 500)
    async with (dispatcher := push_dispatcher(sandbox, app_url=APP)).connect():
        assert (await send(dispatcher, push)).verdict is SENT
    [sent] = sandbox.web_push.accepted
    assert (list(sent.json), sent.json["notification"]["data"]["url"]) == (["notification"], url)


async def test_a_push_that_is_not_declarative_still_leads_under_the_path_of_app_url(sandbox):
    url, browser = "/signed?" + "x" * 3000, sandbox.web_push.subscribe()
    async with (dispatcher := push_dispatcher(sandbox, app_url=f"{APP}app")).connect():
        await send(dispatcher, to_browser(browser, url=url))
        await send(dispatcher, to_browser(browser, title=""))
    long, untitled = (push.json["notification"] for push in sandbox.web_push.accepted)
    assert (long["data"]["url"], untitled["navigate"]) == (f"{APP}app{url}", f"{APP}app/c/7")


async def test_a_key_without_a_subject_leaves_web_push_unconfigured(sandbox):
    web = health(push_dispatcher(sandbox, web={"subject": None}), "web")
    assert (web.state, "push.web.subject" in web.reason) == ("unconfigured", True)


@pytest.mark.parametrize(
    ("status", "verdict", "reason"),
    [
        ("received", SENT, None),
        ("dropped", DROP, "wns_dropped"),
        ("ChannelThrottled", RETRY, "wns_channelthrottled"),
    ],
)
async def test_microsofts_status_header_overrules_a_success(sandbox, status, verdict, reason):
    sandbox.web_push.inject(Answer(200, headers={"X-WNS-Status": status}))
    async with (dispatcher := push_dispatcher(sandbox)).connect():
        outcome = await send(dispatcher, to_browser(sandbox.web_push.subscribe()))
    assert (outcome.verdict, outcome.reason) == (verdict, reason)
