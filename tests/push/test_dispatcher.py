"""What holds for all three providers."""

from datetime import UTC, datetime

import pytest
import trio

from actors.media.push.dispatcher import RUN, PushDispatcher
from actors.media.push.settings import PushSettings
from actors.transport.settings import OutboundSettings
from commands.sandbox import Answer, Endless, Hang, Reset, html_page, huge_body
from storage.records import Outcome, Priority, Verdict
from tests.support.dispatchers import (
    Clock,
    attempt,
    health,
    push_dispatcher,
    send,
    send_all,
    to_android,
    to_browser,
    to_ios,
)


def one_of_each(sandbox, **changes):
    return [
        to_browser(sandbox.web_push.subscribe(), **changes),
        to_android(sandbox.fcm.register(), **changes),
        to_ios(sandbox.apns.register(), **changes),
    ]


def inject(sandbox, fault):
    for stand_in in (sandbox.web_push, sandbox.fcm, sandbox.apns):
        stand_in.inject(fault)


async def verdicts(dispatcher, batch):
    return [outcome.verdict for outcome in await send_all(dispatcher, batch)]


async def test_a_provider_without_credentials_cancels_its_deliveries(sandbox):
    dispatcher = PushDispatcher(PushSettings(), OutboundSettings(), None)
    async with dispatcher.connect():
        outcomes = await send_all(dispatcher, one_of_each(sandbox))
    assert outcomes == [Outcome(Verdict.CANCELLED, "provider_unconfigured")] * 3
    assert [(provider.name, provider.state) for provider in dispatcher.health] == [
        (name, "unconfigured") for name in ("web", "fcm", "apns", "expo")
    ]
    assert (dispatcher.platforms, dispatcher.vapid_public_key) == (frozenset(), None)


async def test_far_too_much_text_and_data_still_arrive(sandbox):
    data = {"blob": "x" * 500_000, "nested": {"q": '"' * 400}}
    batch = one_of_each(sandbox, title="😀" * 5000, body='"\n語' * 100_000, data=data)
    async with (dispatcher := push_dispatcher(sandbox)).connect():
        assert await verdicts(dispatcher, batch) == [Verdict.SENT] * 3


@pytest.mark.parametrize(
    "fault",
    [Answer(503), Answer(500, b"\x00\xff"), html_page(), huge_body(), Endless(), Reset(), Hang()],
    ids=["empty", "binary", "html", "huge", "endless", "reset", "silence"],
)
async def test_a_broken_reply_is_retried_and_the_next_send_works(sandbox, fault):
    timeout = 1 if isinstance(fault, Hang) else 15
    async with (dispatcher := push_dispatcher(sandbox, network={"timeout": timeout})).connect():
        inject(sandbox, fault)
        for outcome in await send_all(dispatcher, one_of_each(sandbox)):
            assert outcome.verdict is Verdict.RETRY
            assert "\x00" not in (outcome.reply or "")
            assert len(outcome.reply or "") <= 300
        sandbox.clear_faults()
        assert await verdicts(dispatcher, one_of_each(sandbox)) == [Verdict.SENT] * 3


async def test_retry_after_is_passed_on_and_an_echoed_address_is_not(sandbox):
    inject(sandbox, lambda sent: Answer(429, f"slow {sent.addresses[0]}", {"retry-after": "90"}))
    batch = one_of_each(sandbox)
    async with (dispatcher := push_dispatcher(sandbox)).connect():
        outcomes = await send_all(dispatcher, batch)
    for push, outcome in zip(batch, outcomes, strict=True):
        assert outcome.retry_after == 90
        assert outcome.reply.startswith("slow")
        assert push.target.address[-12:] not in outcome.reply


async def test_a_push_lives_no_longer_than_its_event(sandbox):
    clock = Clock()
    batch = one_of_each(sandbox, expires_at=datetime.fromtimestamp(clock.now + 30.5, UTC))
    async with (dispatcher := push_dispatcher(sandbox, clock=clock)).connect():
        await send_all(dispatcher, batch)
        assert sandbox.web_push.accepted[0].ttl == 30
        assert sandbox.fcm.accepted[0].message["android"]["ttl"] == "30s"
        assert int(sandbox.apns.accepted[0].headers["apns-expiration"]) == int(clock.now) + 30
        clock.now += 31
        assert await send_all(dispatcher, batch) == [Outcome(Verdict.CANCELLED, "expired")] * 3


async def test_the_guard_covers_users_endpoints_and_not_configured_ones(sandbox):
    async with (dispatcher := push_dispatcher(sandbox, network={"allow_networks": ()})).connect():
        web, android, ios = await send_all(dispatcher, one_of_each(sandbox))
    assert (web.verdict, android.verdict, ios.verdict) == (Verdict.DROP, Verdict.SENT, Verdict.SENT)
    assert "allow_networks" in web.reason
    assert sandbox.web_push.connections == 0


async def test_a_direct_message_overtakes_a_broadcast(sandbox):
    service = sandbox.web_push
    broadcast = [
        [to_browser(service.subscribe(), priority=Priority.BULK) for _ in range(2 * RUN)]
        for _ in range(10)
    ]
    direct = to_browser(service.subscribe())
    service.initial_stream_limit = 1000
    async with (dispatcher := push_dispatcher(sandbox)).connect(), trio.open_nursery() as nursery:
        await send(dispatcher, to_browser(service.subscribe()))
        for batch in broadcast:
            nursery.start_soon(send_all, dispatcher, batch)
        await send(dispatcher, direct)
    order = [request.addresses[0] for request in service.requests]
    assert order.index(direct.target.address) <= 1 + 2 * RUN


async def test_each_answer_is_reported_at_once_and_a_restart_starts_clean(sandbox):
    quick, stuck = (to_browser(sandbox.web_push.subscribe()) for _ in range(2))
    sandbox.web_push.inject(Hang(), address=stuck.target.address, times=1)
    dispatcher, reported = push_dispatcher(sandbox), []

    def report(push, _outcome):
        reported.append(push)
        scope.cancel()

    with trio.CancelScope() as scope:
        async with dispatcher.connect():
            await attempt(dispatcher, [stuck, quick], report)
    assert reported == [quick]
    async with dispatcher.connect():
        assert await verdicts(dispatcher, [stuck]) == [Verdict.SENT]


async def test_a_setting_that_kills_every_token_raises_a_warning(sandbox):
    batch = [to_ios(sandbox.apns.register(environment="sandbox")) for _ in range(10)]
    async with (dispatcher := push_dispatcher(sandbox)).connect():
        assert await verdicts(dispatcher, batch) == [Verdict.GONE] * 10
    assert health(dispatcher, "apns").warning.endswith("sends found a dead address")


async def test_checking_credentials_notifies_nobody(sandbox):
    sandbox.fcm.revoke_key()
    web, fcm, apns, expo = await push_dispatcher(
        sandbox, apns={"key_id": "short"}
    ).check_credentials()
    assert (web.ok, fcm.ok, apns.ok, expo.ok) == (True, False, False, True)
    assert "invalid_grant" in fcm.message
    assert "key_id" in apns.message
    assert sandbox.web_push.requests + sandbox.fcm.requests + sandbox.apns.requests == []
    assert [each.path for each in sandbox.expo.requests] == ["/--/api/v2/push/getReceipts"]
