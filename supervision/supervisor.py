"""Starts actors in order, restarts the ones that crash, and stops them in reverse."""

from collections import deque
from collections.abc import Awaitable, Sequence
from typing import Protocol

import structlog
import trio
from attrs import define, field, frozen

log = structlog.get_logger()


@frozen(kw_only=True)
class RestartPolicy:
    """Allows each actor `restarts` restarts in any `within` seconds."""

    restarts: int
    within: float
    first_delay: float
    longest_delay: float


class RestartBudget:
    def __init__(self, policy: RestartPolicy) -> None:
        self._policy = policy
        self._crashes: deque[float] = deque()

    def spend(self, now: float) -> float | None:
        """Seconds to wait before restarting, or None when the budget is spent."""
        while self._crashes and self._crashes[0] <= now - self._policy.within:
            self._crashes.popleft()
        if len(self._crashes) >= self._policy.restarts:
            return None
        delay: float = self._policy.first_delay * 2 ** len(self._crashes)
        self._crashes.append(now)
        return min(delay, self._policy.longest_delay)


class Run(Protocol):
    """An actor's whole life. It calls `task_status.started()` once the next may start."""

    def __call__(self, *, task_status: trio.TaskStatus[None]) -> Awaitable[None]: ...


@frozen
class Actor:
    name: str
    run: Run


class GaveUp(Exception):
    """An actor could not start, or spent its restart budget. The process should exit."""


@define
class Child:
    actor: Actor
    state: str = "starting"
    restarts: int = 0
    last_error: str | None = None
    scope: trio.CancelScope = field(factory=trio.CancelScope)
    ended: trio.Event = field(factory=trio.Event)


class Supervisor:
    def __init__(self, tree: Sequence[Actor], policy: RestartPolicy) -> None:
        self.children = [Child(actor) for actor in tree]
        self._policy = policy
        self._stopping = trio.Event()
        self._failure: GaveUp | None = None

    def stop(self) -> None:
        self._stopping.set()

    async def run(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        """Returns after `stop`, or raises `GaveUp`. Either way every actor has ended."""
        async with trio.open_nursery() as nursery:
            started = []
            for child in self.children:
                if not self._stopping.is_set():
                    await nursery.start(self._keep_running, child)
                    started.append(child)
            if self._failure is None:
                task_status.started()
            await self._stopping.wait()
            for child in reversed(started):
                child.scope.cancel()
                await child.ended.wait()
        if self._failure:
            raise self._failure

    async def _keep_running(self, child: Child, task_status: trio.TaskStatus[None]) -> None:
        name = child.actor.name
        budget = RestartBudget(self._policy)
        with child.scope:
            error = await self._live_once(child, task_status)
            if child.state == "starting":
                # A first start fails for a reason that waiting will not cure: a port in use, say.
                self._give_up(f"{name} could not start: {_describe(error)}")
                task_status.started()
            while self._failure is None:
                child.state, child.last_error = "restarting", _describe(error)
                log.error("actor crashed", actor=name, exc_info=error)
                if (delay := budget.spend(trio.current_time())) is None:
                    self._give_up(f"{name} keeps crashing: {child.last_error}")
                    break
                await trio.sleep(delay)
                child.restarts += 1
                error = await self._live_once(child, trio.TASK_STATUS_IGNORED)
        child.state = "stopped"
        child.ended.set()

    async def _live_once(self, child: Child, task_status: trio.TaskStatus[None]) -> Exception:
        """Returns what ended the actor. Actors run until they are cancelled."""
        try:
            async with trio.open_nursery() as nursery:
                await nursery.start(child.actor.run, name=child.actor.name)
                child.state = "running"
                task_status.started()
        except Exception as error:
            return error
        return RuntimeError("it returned")

    def _give_up(self, reason: str) -> None:
        self._failure = GaveUp(reason)
        self.stop()


def _describe(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return f"{type(error).__name__}: {error}"
