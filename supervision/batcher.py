"""Lets concurrent tasks share one call, as a database's group commit shares one flush."""

import math
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

import trio
from attrs import define, field

Request = TypeVar("Request")
Reply = TypeVar("Reply")


@define
class Call(Generic[Request, Reply]):
    request: Request
    answered: trio.Event = field(factory=trio.Event)
    reply: Reply = field(init=False)
    error: Exception | None = None

    async def wait(self) -> Reply:
        await self.answered.wait()
        return self.result()

    def result(self) -> Reply:
        if self.error is not None:
            raise self.error
        return self.reply


class Batcher(Generic[Request, Reply]):
    """Makes one call at a time, for whatever requests arrived during the last. It adds no delay.

    `answer_all` returns a reply for each request, in order. If it raises, each request is tried
    again alone, so that a bad one fails by itself.
    """

    def __init__(
        self,
        answer_all: Callable[[Sequence[Request]], Awaitable[Sequence[Reply]]],
        *,
        weigh: Callable[[Request], int] = lambda _: 1,
        max_weight: int,
    ) -> None:
        self._answer_all = answer_all
        self._weigh = weigh
        self.max_weight = max_weight
        self._waiting: deque[Call[Request, Reply]] = deque()
        self._arrived = trio.Event()
        self._serving = trio.Lock()
        self._late_at = math.inf

    async def ask(self, request: Request) -> Reply:
        return await self.submit(request).wait()

    async def ask_and_serve(self, request: Request) -> Reply:
        """Needs no task in `serve`, since the callers take turns at making the calls."""
        call = self.submit(request)
        async with self._serving:
            while not call.answered.is_set():
                if not self._waiting:  # The caller that had taken it was cancelled.
                    self.add(call)
                await self._answer(self._next_batch())
        return call.result()

    def submit(self, request: Request) -> Call[Request, Reply]:
        call: Call[Request, Reply] = Call(request)
        self.add(call)
        return call

    def add(self, call: Call[Request, Reply]) -> None:
        """Calls are answered in the order that they are added."""
        self._waiting.append(call)
        self._arrived.set()

    async def serve(self, patience: float = math.inf) -> None:
        """A call that has taken `patience` seconds goes on, but the next does not wait for it."""
        async with trio.open_nursery() as nursery:
            while True:
                self._late_at = math.inf
                nursery.start_soon(self._serve_until, replaced := trio.Event(), patience)
                # A task or a timer for each call would slow a busy route.
                while (now := trio.current_time()) < self._late_at:  # noqa: ASYNC110
                    await trio.sleep_until(min(self._late_at, now + patience))
                replaced.set()

    async def _serve_until(self, replaced: trio.Event, patience: float) -> None:
        while not replaced.is_set():
            if self._waiting:
                self._late_at = trio.current_time() + patience
                await self._answer(self._next_batch())
            else:
                self._late_at, self._arrived = math.inf, trio.Event()
                await self._arrived.wait()

    def _next_batch(self) -> list[Call[Request, Reply]]:
        batch, weight = [], 0
        while self._waiting and weight < self.max_weight:
            batch.append(self._waiting.popleft())
            weight += self._weigh(batch[-1].request)
        return batch

    async def _answer(self, batch: list[Call[Request, Reply]]) -> None:
        try:
            replies = await self._answer_all([call.request for call in batch])
        except Exception as error:
            if len(batch) == 1:
                batch[0].error = error
                batch[0].answered.set()
                return
            for call in batch:
                await self._answer([call])
            return
        for call, reply in zip(batch, replies, strict=True):
            call.reply = reply
            call.answered.set()
