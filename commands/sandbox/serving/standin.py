"""What all stand-ins share: keeping records, waiting for them, and applying faults."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import ClassVar, Generic, TypeVar

import attrs
import trio

from commands.sandbox import faults
from commands.sandbox.faults import Answer, Chooser, Fault, Reply, Rule
from commands.sandbox.records import Arrival, Refusal, Request, Signal

A = TypeVar("A", bound=Arrival)
T = TypeVar("T")


class RefusedError(Exception):
    """Raised by a check: what to answer, and the reason to record."""

    def __init__(self, answer: Answer, reason: str) -> None:
        super().__init__(reason)
        self.answer = answer
        self.reason = reason


class StandIn(ABC, Generic[A]):
    name: ClassVar[str]
    errors: ClassVar[Mapping[str, Answer]]

    def __init__(self) -> None:
        self.keep: int | None = None  # The most entries that each list retains.
        self.accepted: list[A] = []
        self.refused: list[Refusal] = []
        self.requests: list[Request] = []
        self.in_flight: list[Request] = []
        self.accepted_count = self.refused_count = self.request_count = 0
        self.connections = self.most_in_flight = 0
        self.on_arrival: Callable[[A], object] | None = None
        self.on_refusal: Callable[[Refusal], object] | None = None
        self._rules: list[Rule] = []
        self._changed = Signal()

    @abstractmethod
    def handle(self, request: Request) -> Answer:
        """Does what the real service would, or raises RefusedError."""

    @abstractmethod
    def addresses(self, request: Request) -> tuple[str, ...]:
        """Whom the request is for, as far as can be told without judging it."""

    def inject(
        self, fault: Fault | Chooser, *, times: int | None = None, address: str | None = None
    ) -> Rule:
        """Applies a fault `times` times, or until cleared. The earliest rule that fits wins."""
        if isinstance(fault, faults.Error) and fault.name not in self.errors:
            raise ValueError(f"{self.name} has no error {fault.name}: {', '.join(self.errors)}")
        self._rules.append(Rule(fault, times, address))
        return self._rules[-1]

    def clear_faults(self) -> None:
        """Removes every rule, and releases what its Hang was holding."""
        for rule in self._rules:
            if isinstance(rule.fault, faults.Hang):
                rule.fault.release()
        self._rules.clear()

    async def wait_for(
        self,
        wanted: int | Callable[[A], object] = 1,
        *,
        count: int = 1,
        timeout: float = 10,  # noqa: ASYNC109
    ) -> list[A]:
        """Waits for that many arrivals in all, or for `count` that fit, and returns them."""
        if isinstance(wanted, int):
            await self._wait(lambda: self.accepted_count >= wanted, timeout)
            return list(self.accepted)
        await self._wait(lambda: sum(1 for _ in filter(wanted, self.accepted)) >= count, timeout)
        return list(filter(wanted, self.accepted))

    async def wait_for_refusals(self, count: int = 1, *, timeout: float = 10) -> list[Refusal]:  # noqa: ASYNC109
        await self._wait(lambda: self.refused_count >= count, timeout)
        return list(self.refused)

    async def respond(self, request: Request) -> Reply:
        request.addresses = self.addresses(request)
        self.request_count += 1
        self._append(self.requests, request)
        self.in_flight.append(request)
        self.most_in_flight = max(self.most_in_flight, len(self.in_flight))
        try:
            return await self.reply_to(request)
        finally:
            self.in_flight.remove(request)

    async def reply_to(self, request: Request) -> Reply:
        fault = next(filter(None, (rule.choose(request) for rule in self._rules)), None)
        return await self._apply(fault, request)

    def accept(self, arrival: A) -> None:
        self.accepted_count += 1
        self._append(self.accepted, arrival)
        if self.on_arrival:
            self.on_arrival(arrival)

    def refuse(
        self, request: Request, status: int | None, reason: str, *, injected: bool = False
    ) -> None:
        address = request.addresses[0] if request.addresses else ""
        refusal = Refusal(
            address=address, status=status, reason=reason, injected=injected, request=request
        )
        self.refused_count += 1
        self._append(self.refused, refusal)
        if self.on_refusal:
            self.on_refusal(refusal)

    def error(self, name: str, detail: str = "") -> RefusedError:
        return RefusedError(self.errors[name], f"{name}: {detail}" if detail else name)

    async def _apply(self, fault: Fault | None, request: Request) -> Reply:
        match fault:
            case None:
                try:
                    return self.handle(request)
                except RefusedError as refused:
                    self.refuse(request, refused.answer.status, refused.reason)
                    return refused.answer
            case faults.Delay():
                await trio.sleep(fault.seconds)
                return await self._apply(fault.then, request)
            case faults.Hang(accept_first=True):
                reply = await self._apply(fault.then, request)
                await fault.hold()
                return reply
            case faults.Hang():
                await fault.hold()
                return await self._apply(fault.then, request)
            case faults.LoseReply():
                await self._apply(None, request)
                return faults.Reset()
            case faults.Error():
                answer = self.errors[fault.name]
                self.refuse(request, answer.status, fault.name, injected=True)
                return attrs.evolve(answer, headers={**answer.headers, **fault.headers})
            case faults.Reset():
                self.refuse(request, None, "connection reset", injected=True)
                return fault
            case _:
                self.refuse(request, fault.status, "scripted answer", injected=True)
                return fault

    def _append(self, records: list[T], record: T) -> None:
        records.append(record)
        if self.keep is not None and len(records) > self.keep:
            del records[: len(records) - self.keep]
        self._changed.notify()

    async def _wait(self, condition: Callable[[], bool], seconds: float) -> None:
        with trio.move_on_after(seconds):
            return await self._changed.wait_until(condition)
        reasons = [refusal.reason for refusal in self.refused[-5:]]
        raise TimeoutError(
            f"after {seconds} s, {self.name} had accepted {self.accepted_count} "
            f"and refused {self.refused_count}; the last reasons: {reasons}"
        )
