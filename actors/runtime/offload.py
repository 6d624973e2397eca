"""Runs pure work whose cost depends on what someone wrote, without holding up the event loop.

Nearly all of it takes microseconds, so it is tried on the loop. What proves slow is abandoned at
its next `effort.check`, and done again on a thread. Each `owner` has its own share of both.
"""

import asyncio
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Hashable
from contextvars import ContextVar
from typing import TypeVar, TypeVarTuple

import trio
from attrs import define, field

from actors.rules.effort import TimeLimit

Args = TypeVarTuple("Args")
T = TypeVar("T")

# Seconds: of one piece of work on the loop, and of an owner's pieces before other tasks get a turn.
ALLOWANCE = 0.015
LONGEST_TURN = 2.5 * ALLOWANCE
# More would finish no sooner, and each takes a share from the loop.
THREADS = 3
# Characters of input that may take about that long even in work that never checks.
LARGE = 32_000
# Seconds that the loop waits for the thread to hand over the interpreter, after each system call.
SWITCH_INTERVAL = 0.0005
# Seconds on the thread, or in the queue for it, after which work counts as slow.
SLOW = 0.2

# What a task wants called when its work is slow, so that others need not wait for it.
when_slow: ContextVar[Callable[[], None] | None] = ContextVar("when_slow", default=None)
# Whose work a task does. There must be few of them, since each is remembered.
owner: ContextVar[Hashable] = ContextVar("owner", default=None)


@define
class _Usage:
    threads: trio.CapacityLimiter = field(factory=lambda: trio.CapacityLimiter(THREADS))
    one_at_a_time: dict[Hashable, trio.Lock] = field(factory=lambda: defaultdict(trio.Lock))
    spent_by: dict[Hashable, float] = field(factory=lambda: defaultdict(float))
    spent: float = 0
    turn: int = 0


_usage: trio.lowlevel.RunVar[_Usage] = trio.lowlevel.RunVar("offload")


async def compute(work: Callable[[*Args], T], *args: *Args, size: int = 0) -> T:
    """`work` must be safe to start twice. `size` is the length of the text that it reads."""
    try:
        usage = _usage.get()
    except LookupError:
        _usage.set(usage := _Usage())
    whose = owner.get()
    if size < LARGE:
        while usage.spent_by[whose] > ALLOWANCE or usage.spent > LONGEST_TURN:
            turn = usage.turn
            await trio.lowlevel.checkpoint()
            if usage.turn == turn:  # The first task to come back starts the next turn.
                usage.turn, usage.spent = turn + 1, 0
                usage.spent_by.clear()
        started = time.monotonic()
        try:
            with TimeLimit(ALLOWANCE):
                return work(*args)
        finally:
            took = time.monotonic() - started
            usage.spent += took
            usage.spent_by[whose] += took
    sys.setswitchinterval(SWITCH_INTERVAL)
    alarm = trio.CancelScope()
    trio.lowlevel.spawn_system_task(_call_later, when_slow.get(), alarm)
    try:
        async with usage.one_at_a_time[whose]:
            return await trio.to_thread.run_sync(
                work, *args, limiter=usage.threads, abandon_on_cancel=True
            )
    finally:
        alarm.cancel()


async def _call_later(callback: Callable[[], None] | None, alarm: trio.CancelScope) -> None:
    """A task outside any nursery, which would wrap the work's own errors in a group."""
    with alarm:
        await trio.sleep(SLOW)
        if callback is not None:
            callback()


async def compute_in_transaction(work: Callable[[], T], *, size: int) -> T:
    """Like `compute`, for a transaction's asyncio coroutine, which cannot wait on Trio."""
    await asyncio.sleep(0)
    if size < LARGE:
        with TimeLimit(ALLOWANCE):
            return work()
    sys.setswitchinterval(SWITCH_INTERVAL)
    return await asyncio.to_thread(work)
