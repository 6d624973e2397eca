import asyncio
import contextlib
import gc

import pytest
import trio

from storage.connection.connecting import Hosts
from supervision.bridge import in_asyncio


async def test_a_coroutine_that_swallows_its_cancellation_is_cancelled_again():
    ran_on = []

    async def deaf_once(scope):
        scope.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.sleep(20)
        await asyncio.sleep(20)
        ran_on.append(True)

    with trio.CancelScope() as scope:
        await in_asyncio(deaf_once, scope)

    assert scope.cancelled_caught
    assert not ran_on


async def test_giving_up_at_any_step_of_connecting_logs_no_error(caplog):
    async def give_up_after(steps, url):
        task = asyncio.create_task(Hosts(url).connect(statement_cache_size=0))
        for _ in range(steps):
            await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task])
        assert task.cancelled()

    with trio.socket.socket() as silent:
        await silent.bind(("127.0.0.1", 0))
        silent.listen(32)
        for steps in range(20):
            url = f"postgresql://ana@127.0.0.1:{silent.getsockname()[1]}/app"
            await in_asyncio(give_up_after, steps, url)
    gc.collect()

    assert caplog.messages == []


@pytest.mark.parametrize(("is_task", "error"), [(True, ConnectionError), (False, ValueError)])
async def test_other_errors_that_nobody_reads_are_logged(caplog, is_task, error):
    async def fail():
        raise error("unread")

    async def abandon():
        if is_task:
            await asyncio.wait([asyncio.create_task(fail())])
        else:
            asyncio.get_running_loop().create_future().set_exception(error("unread"))

    await in_asyncio(abandon)
    gc.collect()

    assert f"{error.__name__}('unread')" in caplog.text
