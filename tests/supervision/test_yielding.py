"""Bulk work pauses for small work, and is not starved by it."""

from functools import partial

import pytest
import trio
import trio.testing

from actors.delivery.attempts import CHECK_HOLDS_FOR, NOT_SENT
from supervision.bridge import in_asyncio
from supervision.yielding import (
    HANDOVER,
    LONGEST_PAUSE,
    LongWork,
    Yielding,
    doing,
    give_way,
    is_doing_bulk_work,
)
from tests.support.dispatchers import StrictAttempts, to_expo


async def pause(yielding, *, is_bulk=True):
    began = trio.current_time()
    await yielding.give_way(is_bulk=is_bulk)
    return trio.current_time() - began


async def work(yielding, who, seconds):
    yielding.note(who, True)
    await trio.sleep(seconds)
    yielding.note(who, False)


async def test_only_bulk_work_pauses_and_only_until_every_stage_is_done(autojump_clock, nursery):
    yielding = Yielding()
    assert await pause(yielding) == 0
    nursery.start_soon(work, yielding, "intake", 0.01)
    nursery.start_soon(work, yielding, "claimer", 0.02)
    assert await pause(yielding, is_bulk=False) == 0
    assert 0.02 <= await pause(yielding) <= 0.02 + 2.1 * HANDOVER


async def test_small_work_that_never_ends_gets_one_pause(autojump_clock):
    yielding = Yielding()
    yielding.note("intake", True)
    assert await pause(yielding) == pytest.approx(LONGEST_PAUSE, abs=1.1 * HANDOVER)
    assert await pause(yielding) == 0


@pytest.mark.parametrize(("busy", "idle"), [(0.04, 0.003), (0.04, 0.04), (0.005, 0.003), (1, 0.1)])
async def test_a_stream_of_it_leaves_bulk_work_half_of_the_time(
    autojump_clock, nursery, busy, idle
):
    yielding = Yielding()

    async def stream():
        while True:
            await work(yielding, "intake", busy)
            await trio.sleep(idle)

    nursery.start_soon(stream)
    paused = 0
    for _ in range(2000):
        await trio.sleep(0.001)
        paused += yielding.is_pausing
    assert 50 < paused <= 1050


async def test_small_work_that_overlaps_still_gets_its_half(autojump_clock):
    yielding, paused = Yielding(), 0
    for step in range(2000):
        if step % 10 == 0:
            yielding.note("intake", True)
        await trio.sleep(0.001)
        paused += yielding.is_pausing
    assert 800 < paused <= 1050


async def test_a_task_and_its_transactions_pause_only_while_it_does_bulk_work():
    async def pauses(step):
        yielding.note("intake", False)
        await trio.sleep(LONGEST_PAUSE + HANDOVER)  # It earns a whole pause.
        yielding.note("intake", True)
        await step()
        return not yielding.is_pausing

    yielding = Yielding()
    with doing(LongWork(yielding, is_bulk=True)):
        assert await pauses(give_way)
        assert await pauses(partial(in_asyncio, give_way))
        with doing(None), trio.testing.assert_no_checkpoints():
            await give_way()
    with trio.testing.assert_no_checkpoints():
        await give_way()


async def test_an_urgent_send_is_checked_as_small_work_by_a_bulk_task(autojump_clock):
    """Expo's requests take pushes from every batch, whichever task makes them."""
    send, checked_as_bulk = to_expo("token"), []

    async def check(batch, *, has_waited):
        checked_as_bulk.append(is_doing_bulk_work())
        return [(each, NOT_SENT) for each in batch]

    urgent = StrictAttempts([send], check, None)
    await trio.sleep(2 * CHECK_HOLDS_FOR)
    with doing(LongWork(Yielding(), is_bulk=True)):
        await urgent.last_check(send)
    assert checked_as_bulk == [False]
