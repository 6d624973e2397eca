"""A webhook gets as many calls at once as it can take, and no other pays for them."""

from collections import Counter

import trio
from attrs import evolve

from actors.delivery.adaptive import FIRST_SIZE
from commands.sandbox import Answer, Delay, Hang
from tests.daemon.test_deliveries import HELLO, webhook
from tests.support.dispatchers import send, send_all
from tests.webhooks.test_calls import call, dispatcher_for

ENQUEUE = "select tocsin.enqueue('notify', $1) from generate_series(1, $2)"


async def test_one_that_has_grown_and_then_hangs_holds_up_no_other(app, sandbox, daemons):
    receiver, hang = sandbox.webhooks, Hang()
    busy = await webhook(app, sandbox, "busy")
    receiver.inject(
        lambda _: hang if receiver.most_in_flight > 64 else Delay(0.3), address=busy.url
    )
    await app.execute(ENQUEUE, HELLO, 1000)
    await daemons.start({"outbound": {"timeout": 300}})
    await hang.wait_for(32, timeout=60)  # On a busy machine, its limit may have just fallen again.

    other = await webhook(app, sandbox, "other")
    await app.execute(ENQUEUE, HELLO, 50)

    await receiver.wait_for(lambda each: each.address == other.url, count=50, timeout=30)
    assert hang.held <= 256
    await app.call("delete_webhook", "busy")
    hang.release()


async def test_large_calls_that_hang_hold_up_no_small_one(app, sandbox, daemons):
    receiver, hang = sandbox.webhooks, Hang()
    for number in range(6):
        receiver.inject(hang, address=(await webhook(app, sandbox, f"stuck{number}")).url)
    await app.execute(ENQUEUE, HELLO | {"data": {"text": "x" * 1_000_000}}, 1)
    # Each call takes 16 slots, so four would take them all.
    await daemons.start({"outbound": {"timeout": 300}, "webhooks": {"concurrency": 64}})
    await hang.wait_for(3, timeout=30)

    other = await webhook(app, sandbox, "other")
    await app.execute(ENQUEUE, HELLO, 20)

    await receiver.wait_for(lambda each: each.address == other.url, count=20, timeout=30)
    hang.release()
    await app.delivered()
    calls = "select status, attempts, count(*) from tocsin.delivery_status group by 1, 2"
    assert await app.tuples(calls) == [("sent", 1, 6 + 7 * 20)]


async def test_busy_webhooks_leave_room_for_the_large_call_of_another(sandbox):
    receiver, hang = sandbox.webhooks, Hang()
    busy, other = [receiver.endpoint() for _ in range(2)], receiver.endpoint()
    for each in busy:
        receiver.inject(hang, address=each.url)

    def large(endpoint):
        return evolve(call(endpoint.url, endpoint.secret), weight=16)

    dispatcher = dispatcher_for(sandbox, timeout=300)
    async with dispatcher.connect(), trio.open_nursery() as nursery:
        nursery.start_soon(send_all, dispatcher, [large(each) for each in 8 * busy])
        await hang.wait_for(10, timeout=30)
        assert [dispatcher.allowance("webhook", each.url) for each in busy] == [0, 0]
        assert (await send(dispatcher, large(other))).verdict == "sent"
        hang.release()
    assert all(dispatcher.allowance("webhook", each.url) for each in busy)


async def test_a_receiver_of_four_calls_at_a_time_is_not_flooded(app, sandbox, daemons):
    receiver, count = sandbox.webhooks, 160
    queues, refuses = [(await webhook(app, sandbox, name)).url for name in ("queues", "refuses")]
    workers = {url: trio.Semaphore(4) for url in (queues, refuses)}
    most_at_once = Counter()

    async def reply_to(request):
        [url] = request.addresses
        at_once = sum(url in each.addresses for each in receiver.in_flight)
        most_at_once[url] = max(most_at_once[url], at_once)
        if url == refuses and not workers[url].value:
            return Answer(503)
        async with workers[url]:
            await trio.sleep(0.1)
            return receiver.handle(request)

    receiver.reply_to = reply_to
    await app.execute(ENQUEUE, HELLO, count)
    await daemons.start()

    await receiver.wait_for(2 * count, timeout=60)
    assert FIRST_SIZE < most_at_once[queues] <= 32
    assert 0 < receiver.request_count - 2 * count < count / 4


async def test_calls_that_time_out_together_leave_one_at_a_time(sandbox):
    stuck = sandbox.webhooks.endpoint()
    sandbox.webhooks.inject(Hang())
    async with (dispatcher := dispatcher_for(sandbox, timeout=0.2)).connect():
        await send_all(dispatcher, [call(stuck.url, stuck.secret) for _ in range(4)])
    assert dispatcher.allowance("webhook", stuck.url) == 1
