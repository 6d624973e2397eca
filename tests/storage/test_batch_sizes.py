from functools import partial

import pytest
import trio

from actors.runtime.maintenance import Job, Maintenance
from storage.connection.batch_sizes import SUCCESSES_TO_DOUBLE
from storage.connection.database import Database, QueryTooSlow
from storage.connection.pool import Pool, Share
from supervision.drain import Drain


@pytest.fixture
def unconnected():
    return Database(Pool(""), Share(1), time_limit=1, planning={})


def fitting(most, tried):
    async def step(size):
        tried.append(size)
        if size > most:
            raise QueryTooSlow

    return step


async def test_a_step_shrinks_until_it_fits_and_grows_back(unconnected):
    batch_size, tried = unconnected.batch_size("work", 1000), []
    assert batch_size.report() is None

    await batch_size.run(fitting(100, tried))
    assert tried == [1000, 250, 62]
    assert batch_size.report().items() >= {"state": "slow", "step": 62, "timeouts": 2}.items()

    for _ in range(5 * SUCCESSES_TO_DOUBLE):
        await batch_size.run(fitting(1000, tried))
    assert unconnected.batch_size("work", 1000).size == 1000


async def test_work_fails_when_its_smallest_step_is_too_slow(unconnected):
    batch_size, tried = unconnected.batch_size("work", 16), []
    with pytest.raises(QueryTooSlow):
        await batch_size.run(fitting(0, tried))
    assert (tried, batch_size.report()["state"]) == ([16, 4, 1], "failing")


async def test_a_slow_job_waits_for_its_next_turn_and_holds_up_no_other(
    unconnected, autojump_clock
):
    tried, others = [], []
    jobs = [Job("slow", fitting(0, tried), 4), Job("quick", fitting(9, others), 9)]
    with trio.move_on_after(25):
        await Maintenance(jobs, 10, unconnected, Drain()).run()

    assert (tried, others) == ([4, 1, 1, 1], [9, 9, 9])
    assert unconnected.batch_size("slow", 4).report()["state"] == "failing"


async def test_busy_jobs_take_turns_until_a_drain(unconnected, autojump_clock):
    drain, steps = Drain(), []

    async def endless(name, size):
        steps.append(name)
        await trio.sleep(1)
        if len(steps) == 6:
            drain.request()
        return True

    jobs = [Job(name, partial(endless, name)) for name in "ab"]
    with trio.move_on_after(25):
        await Maintenance(jobs, 10, unconnected, drain).run()

    assert "".join(steps) in ("ababab", "bababa")


async def test_every_item_is_worked_through_but_the_one_that_is_slow_alone(unconnected):
    done = []

    async def step(some):
        if 5 in some:
            raise QueryTooSlow
        done.extend(some)

    assert await unconnected.batch_size("work", 16).work_through(range(40), step) == [5]
    assert done == [number for number in range(40) if number != 5]
