import pytest
import trio
from trio.testing import MockClock

from actors.delivery.adaptive import FIRST_SIZE
from actors.media.webhooks.endpoints import FORGET_AFTER, LONGEST_REST, Endpoints
from commands.sandbox import Answer
from tests.support.database import PATIENCE
from tests.support.dispatchers import send
from tests.webhooks.test_calls import call, dispatcher_for


@pytest.mark.parametrize(
    ("status", "allowance"), [(429, 0), (502, 0), (504, 0), (500, FIRST_SIZE), (404, FIRST_SIZE)]
)
async def test_an_overloaded_webhook_alone_gets_a_rest(sandbox, status, allowance):
    busy, other = sandbox.webhooks.endpoint(), sandbox.webhooks.endpoint()
    sandbox.webhooks.inject(Answer(status, headers={"retry-after": "60"}))
    async with (dispatcher := dispatcher_for(sandbox)).connect():
        await send(dispatcher, call(busy.url, busy.secret))
    assert [dispatcher.allowance("webhook", each.url) for each in (busy, other)] == [
        allowance,
        FIRST_SIZE,
    ]


async def test_after_a_rest_calls_come_back_one_at_a_time_and_then_more(sandbox):
    busy = sandbox.webhooks.endpoint()
    sandbox.webhooks.inject(Answer(429), times=1)
    seen = []
    async with (dispatcher := dispatcher_for(sandbox)).connect():
        await send(dispatcher, call(busy.url, busy.secret))
        with trio.fail_after(PATIENCE):
            while not dispatcher.allowance("webhook", busy.url):  # noqa: ASYNC110
                await trio.sleep(0.05)
        for _ in range(5):
            seen.append(dispatcher.allowance("webhook", busy.url))
            await send(dispatcher, call(busy.url, busy.secret))
    assert seen == [1, 1, 2, 2, 3]


def test_a_rest_is_bounded_and_an_idle_webhook_is_forgotten():
    async def delays():
        endpoints = Endpoints(128)
        endpoints.of(call("https://hooks.example/a", "")).rest(86_400)
        delay = endpoints.get("https://hooks.example/a").rate.delay
        await trio.sleep(FORGET_AFTER)
        return delay, endpoints.get("https://hooks.example/a")

    assert trio.run(delays, clock=MockClock(autojump_threshold=0)) == (LONGEST_REST, None)
