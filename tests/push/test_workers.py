"""The processes that help encrypt a broadcast."""

import io
import os
import signal
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
import trio
import trio.testing
from attrs import evolve
from structlog.testing import capture_logs

from actors.delivery.attempts import CHECK_HOLDS_FOR, Attempts
from actors.media.push import encryption
from actors.media.push.settings import PushSettings
from storage.records import Outcome, Priority, Verdict
from supervision import workers
from supervision.settings import SettingError
from supervision.workers import BUSY, Workers
from tests.support.database import PATIENCE
from tests.support.dispatchers import push_dispatcher, send_all, to_browser

SENT = Outcome(Verdict.SENT)
SMALLEST_JOB, BURST = (encryption.SMALLEST_JOBS[each] for each in (Priority.BULK, Priority.DIRECT))


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setattr(workers, "LONGEST_SILENCE", 2 * PATIENCE)
    monkeypatch.setattr(workers, "LONGEST_IDLE", 2 * PATIENCE)


@pytest.fixture
def logs():
    with capture_logs() as logs:
        yield logs


@pytest.fixture
def in_the_daemon(monkeypatch):
    """What the daemon has encrypted itself."""
    done, encrypt = [], encryption.encrypt
    monkeypatch.setattr(encryption, "encrypt", lambda *args: done.append(args) or encrypt(*args))
    return done


async def until(condition):
    with trio.fail_after(PATIENCE):
        while not (found := condition()):  # noqa: ASYNC110
            await trio.sleep(0.01)
    return found


def logged(logs, event):
    return [each for each in logs if each["event"] == event]


def is_gone(pid):
    return not Path(f"/proc/{pid}").exists()


def pushes(sandbox, count=SMALLEST_JOB, priority=Priority.BULK, **changes):
    return [
        to_browser(sandbox.web_push.subscribe(), priority=priority, **changes) for _ in range(count)
    ]


async def all_are_sent(dispatcher, batch):
    assert await send_all(dispatcher, batch) == [SENT] * len(batch)


@asynccontextmanager
async def with_a_worker(sandbox, logs):
    dispatcher = push_dispatcher(sandbox, workers=1)
    async with dispatcher.connect():
        await all_are_sent(dispatcher, pushes(sandbox))
        [started] = await until(lambda: logged(logs, "worker started"))
        yield dispatcher, started["pid"]
    assert is_gone(started["pid"])


async def test_a_worker_encrypts_a_broadcast_once_it_is_ready(sandbox, logs, in_the_daemon):
    async with with_a_worker(sandbox, logs) as (dispatcher, _):
        assert len(in_the_daemon) == SMALLEST_JOB
        # The stand-in accepts only what it can decrypt with that subscription's keys.
        async with trio.open_nursery() as nursery:
            for _ in range(3):
                nursery.start_soon(all_are_sent, dispatcher, pushes(sandbox, 100, body="é" * 4000))
        assert len(in_the_daemon) == SMALLEST_JOB


async def test_it_helps_with_a_burst_of_direct_messages_but_not_of_critical_ones(
    sandbox, logs, in_the_daemon
):
    async with with_a_worker(sandbox, logs) as (dispatcher, _):
        await all_are_sent(dispatcher, pushes(sandbox, BURST, Priority.DIRECT))
        assert len(in_the_daemon) == SMALLEST_JOB
        await all_are_sent(dispatcher, pushes(sandbox, BURST, Priority.CRITICAL))
        assert len(in_the_daemon) == SMALLEST_JOB + BURST


async def test_a_faulty_subscription_fails_alone(sandbox, logs):
    async with with_a_worker(sandbox, logs) as (dispatcher, _):
        off_curve, keyless, *rest = pushes(sandbox, SMALLEST_JOB + 2)
        off_curve = evolve(off_curve, target=evolve(off_curve.target, p256dh=b"\4" + bytes(64)))
        keyless = evolve(keyless, target=evolve(keyless.target, auth=None))
        assert await send_all(dispatcher, [off_curve, keyless, *rest]) == [
            Outcome(Verdict.DROP, "the subscription's p256dh is not a point on P-256"),
            Outcome(Verdict.DROP, "the subscription has no keys"),
            *[SENT] * len(rest),
        ]
        assert not logged(logs, "worker failed")


async def test_small_work_passes_a_frozen_worker_whose_death_loses_nothing(
    sandbox, logs, in_the_daemon, monkeypatch
):
    monkeypatch.setattr(workers, "REST", 0)
    async with with_a_worker(sandbox, logs) as (dispatcher, pid):
        os.kill(pid, signal.SIGSTOP)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(all_are_sent, dispatcher, pushes(sandbox))
            for priority in Priority.CRITICAL, Priority.DIRECT, Priority.GROUP:
                await all_are_sent(dispatcher, pushes(sandbox, priority=priority))
            assert len(in_the_daemon) == 4 * SMALLEST_JOB
            os.kill(pid, signal.SIGKILL)
        assert len(in_the_daemon) == 5 * SMALLEST_JOB

        await until(lambda: logged(logs, "worker failed"))
        await all_are_sent(dispatcher, pushes(sandbox))
        await until(lambda: len(logged(logs, "worker started")) == 2)


async def test_a_push_that_waited_for_a_worker_is_checked_again(sandbox, logs, monkeypatch):
    retracted = Outcome(Verdict.CANCELLED, "retracted")

    async def check(batch, *, has_waited):
        return [(each, retracted if has_waited else None) for each in batch]

    async with with_a_worker(sandbox, logs) as (dispatcher, pid):
        monkeypatch.setattr(workers, "LONGEST_SILENCE", 2 * CHECK_HOLDS_FOR)
        os.kill(pid, signal.SIGSTOP)
        outcomes = []
        attempts = Attempts(pushes(sandbox), check, lambda _, outcome: outcomes.append(outcome))
        await attempts.make(dispatcher.deliver)
    assert outcomes == [retracted] * SMALLEST_JOB
    assert len(sandbox.web_push.accepted) == SMALLEST_JOB  # Those that started the worker.


async def test_a_stuck_worker_is_killed(sandbox, logs, monkeypatch):
    async with with_a_worker(sandbox, logs) as (dispatcher, pid):
        monkeypatch.setattr(workers, "LONGEST_SILENCE", 0.1)
        os.kill(pid, signal.SIGSTOP)
        await all_are_sent(dispatcher, pushes(sandbox))
        await until(lambda: is_gone(pid))


async def test_an_idle_worker_is_let_go(sandbox, logs, monkeypatch):
    monkeypatch.setattr(workers, "LONGEST_IDLE", 0.05)
    async with with_a_worker(sandbox, logs) as (_, pid):
        await until(lambda: is_gone(pid))
    assert not logged(logs, "worker failed")


async def test_one_that_cannot_start_says_why_and_is_not_tried_again_at_once(
    tmp_path, logs, monkeypatch
):
    monkeypatch.setattr(workers, "REST", 3600)
    (script := tmp_path / "broken.py").write_text("import missing_library")
    async with (pool := Workers(script, 1)).open():
        assert await pool.ask([]) is None
        [failed] = await until(lambda: logged(logs, "worker failed"))
        assert "missing_library" in failed["error"]
        assert await pool.ask([]) is None
        assert pool._workers == []


async def test_another_is_started_only_when_all_are_busy_and_there_is_room(logs):
    async with (pool := Workers(encryption.WORKER, 2)).open(), trio.open_nursery() as nursery:

        async def ask(times):
            for _ in range(times):
                nursery.start_soon(pool.ask, [])
            await trio.testing.wait_all_tasks_blocked()

        async def freeze(number):
            started = await until(lambda: logged(logs, "worker started")[number:])
            os.kill(started[0]["pid"], signal.SIGSTOP)

        await ask(10)
        await freeze(0)
        await ask(BUSY)
        assert len(pool._workers) == 1
        await ask(1)
        await freeze(1)
        await ask(10)
        assert len(pool._workers) == 2
        nursery.cancel_scope.cancel()


async def test_a_job_that_comes_as_a_worker_is_let_go_is_answered(mock_clock, tmp_path):
    (script := tmp_path / "echo.py").write_text("from supervision.serving import serve\nserve(str)")
    async with (pool := Workers(script, 1)).open():
        for number in range(10):  # Trio wakes the two tasks in either order.
            assert await pool.require(number) == str(number)
            mock_clock.jump(workers.LONGEST_IDLE + 1)
            await trio.lowlevel.checkpoint()


async def test_a_required_job_waits_while_the_pool_is_closed(tmp_path):
    (script := tmp_path / "echo.py").write_text("from supervision.serving import serve\nserve(str)")
    pool = Workers(script, 1)

    async def reopen():
        await trio.testing.wait_all_tasks_blocked()
        async with pool.open():
            await trio.sleep_forever()

    async with pool.open():
        assert await pool.require(1) == "1"
    async with trio.open_nursery() as nursery:
        nursery.start_soon(reopen)
        assert await pool.require(2) == "2"
        nursery.cancel_scope.cancel()


async def test_zero_is_none():
    async with (pool := Workers(encryption.WORKER, 0)).open():
        assert await pool.ask([]) is None
        assert pool._workers == []


@pytest.mark.parametrize(
    ("cores", "quota", "expected"),
    [(64, "max", 1), (2, "max", 1), (1, "max", 0), (64, "100000", 0), (64, "200000", 1)],
)
def test_the_default_counts_only_the_cores_that_it_may_use(monkeypatch, cores, quota, expected):
    with monkeypatch.context() as patch:
        patch.setattr(os, "cpu_count", lambda: 64)
        patch.setattr(os, "sched_getaffinity", lambda _: set(range(cores)))
        patch.setattr(os.path, "exists", lambda path: path == "/sys/fs/cgroup/cpu.max")
        patch.setattr("builtins.open", lambda _: io.StringIO(f"{quota} 100000\n"))
        assert encryption.default_workers() == expected


def test_the_setting_has_bounds():
    with pytest.raises(SettingError, match="workers: must be from 0 to 64, not -1"):
        PushSettings(workers=-1)
