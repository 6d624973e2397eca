import math
from itertools import pairwise

import pytest
import trio
from trio.testing import MockClock, wait_all_tasks_blocked

from actors.delivery.limiter import (
    LONGEST_HOLD,
    RECOVERY,
    REST,
    SHRUNK_FOR,
    ConcurrencyLimiter,
    RateLimiter,
)
from storage.records import Priority

CRITICAL, DIRECT, BULK = Priority.CRITICAL, Priority.DIRECT, Priority.BULK


def in_virtual_time(main):
    return trio.run(main, clock=MockClock(autojump_threshold=0))


async def times_of_calls(limiter, count):
    start, times = trio.current_time(), []
    for _ in range(count):
        await limiter.acquire(BULK)
        times.append(trio.current_time() - start)
    return times


@pytest.mark.parametrize(("rate", "limit", "gap"), [(10, 10, 0.1), (10, 2, 0.5), (2, 100, 0.5)])
def test_calls_are_spaced_by_the_lower_of_our_rate_and_the_providers(rate, limit, gap):
    limiter = RateLimiter(rate)
    limiter.limit(limit)
    times = in_virtual_time(lambda: times_of_calls(limiter, 20))
    assert times[0] == 0
    assert all(gap <= later - earlier < gap * 1.1 for earlier, later in pairwise(times))


@pytest.mark.parametrize(("asked", "held"), [(3, 3), (86400, LONGEST_HOLD)])
def test_a_hold_delays_the_next_call(asked, held):
    async def main():
        limiter = RateLimiter(10)
        limiter.hold(asked)
        return await times_of_calls(limiter, 1)

    assert in_virtual_time(main) == [pytest.approx(held)]


def test_the_most_urgent_has_the_next_turn_and_one_who_leaves_holds_up_nobody():
    async def main():
        limiter, order = RateLimiter(1), []

        async def call(priority, patience):
            with trio.move_on_after(patience):
                await limiter.acquire(priority)
                order.append(priority)

        async with trio.open_nursery() as nursery:
            for priority, patience in [(BULK, 9)] * 3 + [
                (DIRECT, 9),
                (CRITICAL, 0.5),
                (CRITICAL, 9),
            ]:
                nursery.start_soon(call, priority, patience)
                await wait_all_tasks_blocked()
        return order

    assert in_virtual_time(main) == [BULK, CRITICAL, DIRECT, BULK, BULK]


@pytest.mark.parametrize(
    ("size", "running"), [(1, [BULK]), (2, [BULK, CRITICAL]), (4, [BULK, BULK, BULK, CRITICAL])]
)
def test_one_slot_of_several_is_kept_for_critical_mail(size, running):
    async def main():
        slots, started = ConcurrencyLimiter(size), []

        async def work(priority):
            async with slots.take(priority):
                started.append(priority)
                await trio.sleep(1)

        async with trio.open_nursery() as nursery:
            for priority in [BULK] * 5 + [CRITICAL]:
                nursery.start_soon(work, priority)
                await wait_all_tasks_blocked()
            assert started == running
        assert len(started) == 6

    in_virtual_time(main)


def test_each_complaint_halves_the_pace_which_then_recovers():
    async def main():
        limiter, gaps = RateLimiter(math.inf), []
        for _ in range(3):
            limiter.slow_down()
            limiter.slow_down()  # From a call that was under way with the first.
            first, second = await times_of_calls(limiter, 2)
            assert first == pytest.approx(REST)
            gaps.append(second - first)
        assert gaps == pytest.approx([0.05, 0.1, 0.2], rel=0.1)
        await trio.sleep(10 * RECOVERY)
        assert (await times_of_calls(limiter, 2))[1] < 0.001

    in_virtual_time(main)


def test_slots_shrink_for_a_while_and_never_to_none():
    async def main():
        slots = ConcurrencyLimiter(4)
        async with slots.take(BULK):
            slots.shrink()
        assert slots.size == 1
        await trio.sleep(SHRUNK_FOR)
        assert slots.size == 4

    in_virtual_time(main)
