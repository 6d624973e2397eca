"""The ways in which a stand-in can be told to misbehave."""

import json
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import attrs
import trio

from commands.sandbox.records import Request, Signal


@attrs.frozen
class Answer:
    """This reply and nothing else. A body that is neither text nor bytes is sent as JSON."""

    status: int
    body: Any = b""
    headers: Mapping[str, str] = attrs.field(factory=dict)

    def encode(self) -> tuple[dict[str, str], bytes]:
        headers = {name.lower(): value for name, value in self.headers.items()}
        if isinstance(self.body, bytes):
            return headers, self.body
        if isinstance(self.body, str):
            return {"content-type": "text/plain; charset=utf-8", **headers}, self.body.encode()
        return {"content-type": "application/json", **headers}, json.dumps(self.body).encode()


@attrs.frozen
class Error:
    """One of the provider's own errors, by its name in the stand-in's `errors`."""

    name: str
    headers: Mapping[str, str] = attrs.field(factory=dict)


@attrs.frozen
class Endless:
    """A reply whose body never ends: `chunk` again and again, `interval` seconds apart."""

    status: int = 500
    interval: float = 0
    chunk: bytes = attrs.field(default=b"x" * 16384, repr=False)


@attrs.frozen
class Reset:
    """Breaks the connection without accepting the message."""


@attrs.frozen
class LoseReply:
    """Handles the message as usual, then breaks the connection instead of replying."""


@attrs.frozen
class Delay:
    """Waits, then handles the request as usual, or with the fault in `then`."""

    seconds: float
    then: "Fault | None" = None


@attrs.define(eq=False)
class Hang:
    """Holds requests until released. One whose sender hangs up meanwhile is forgotten.

    With `accept_first`, the message is handled at once and only the reply is held.
    """

    accept_first: bool = False
    then: "Fault | None" = None
    held: int = attrs.field(default=0, init=False)
    _released: bool = attrs.field(default=False, init=False)
    _changed: Signal = attrs.field(factory=Signal, init=False, repr=False)

    def release(self) -> None:
        """Lets the held requests go on, and later ones pass."""
        self._released = True
        self._changed.notify()

    async def wait_for(self, count: int = 1, *, timeout: float = 10) -> None:  # noqa: ASYNC109
        """Returns once that many requests are held at the same time."""
        with trio.move_on_after(timeout):
            return await self._changed.wait_until(lambda: self.held >= count)
        raise TimeoutError(f"{self.held} of {count} requests were held after {timeout} s")

    async def hold(self) -> None:
        self.held += 1
        self._changed.notify()
        try:
            await self._changed.wait_until(lambda: self._released)
        finally:
            self.held -= 1


Fault: TypeAlias = Answer | Error | Endless | Reset | LoseReply | Delay | Hang
Chooser: TypeAlias = Callable[[Request], Fault | None]
Reply: TypeAlias = Answer | Endless | Reset


def html_page(status: int = 502) -> Answer:
    """What a proxy in front of the provider would send."""
    page = f"<!doctype html><title>{status}</title><h1>Something went wrong</h1>"
    return Answer(status, page, {"content-type": "text/html"})


def huge_body(status: int = 500, size: int = 16 * 2**20) -> Answer:
    return Answer(status, b"x" * size)


def redirect(location: str, status: int = 307) -> Answer:
    return Answer(status, headers={"location": location})


@attrs.define(eq=False)
class Rule:
    """A fault, and the requests that it applies to."""

    fault: Fault | Chooser
    times: int | None
    address: str | None
    method: str | None = None
    hits: int = 0

    def choose(self, request: Request) -> Fault | None:
        if self.times is not None and self.hits >= self.times:
            return None
        if self.address is not None and self.address not in request.addresses:
            return None
        if self.method not in (None, request.method):
            return None
        fault = self.fault(request) if callable(self.fault) else self.fault
        self.hits += fault is not None
        return fault
