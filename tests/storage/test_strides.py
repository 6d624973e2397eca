import pytest
import trio

from actors.runtime.periodic import Periodic
from storage.connection.database import Database, QueryTooSlow
from storage.connection.strides import SUCCESSES_TO_DOUBLE
from supervision.drain import Drain


@pytest.fixture
def unconnected():
    return Database("", size=1, time_limit=1, index_plans=False, name="tocsin")


def fitting(most, tried):
    async def step(size):
        tried.append(size)
        if size > most:
            raise QueryTooSlow

    return step


async def test_a_step_shrinks_until_it_fits_and_grows_back(unconnected):
    stride, tried = unconnected.stride("work", 1000), []
    assert stride.report() is None

    await stride.take(fitting(100, tried))
    assert tried == [1000, 250, 62]
    assert stride.report().items() >= {"state": "slow", "step": 62, "timeouts": 2}.items()

    for _ in range(5 * SUCCESSES_TO_DOUBLE):
        await stride.take(fitting(1000, tried))
    assert unconnected.stride("work", 1000).size == 1000


async def test_work_fails_when_its_smallest_step_is_too_slow(unconnected):
    stride, tried = unconnected.stride("work", 16), []
    with pytest.raises(QueryTooSlow):
        await stride.take(fitting(0, tried))
    assert (tried, stride.report()["state"]) == ([16, 4, 1], "failing")


async def test_a_slow_chore_waits_for_its_next_turn(unconnected, autojump_clock):
    tried = []
    periodic = Periodic(lambda: fitting(0, tried)(1), 10, unconnected, Drain())
    with trio.move_on_after(25):
        async with trio.open_nursery() as nursery:
            nursery.start_soon(periodic.run, name="tidier")

    assert len(tried) == 3
    assert unconnected.stride("tidier").report()["state"] == "failing"


async def test_every_item_is_worked_through_but_the_one_that_is_slow_alone(unconnected):
    done = []

    async def step(some):
        if 5 in some:
            raise QueryTooSlow
        done.extend(some)

    assert await unconnected.stride("work", 16).work_through(range(40), step) == [5]
    assert done == [number for number in range(40) if number != 5]
