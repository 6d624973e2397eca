"""What a stand-in saw, and the signal that lets others wait for it."""

import time
from collections.abc import Callable

import attrs
import httpx
import trio


@attrs.define(kw_only=True, eq=False)
class Request:
    """One HTTP request or SMTP transaction, before it is judged."""

    method: str = "POST"
    target: str = ""  # The path and query, exactly as sent.
    headers: httpx.Headers = attrs.field(factory=httpx.Headers)
    body: bytes = attrs.field(default=b"", repr=False)
    protocol: str = "HTTP/1.1"
    connection: int = 0  # Counted from 1 by each stand-in.
    addresses: tuple[str, ...] = ()
    at: float = attrs.field(factory=time.time)

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    @property
    def media_type(self) -> str:
        return str(self.headers.get("content-type", "")).partition(";")[0].strip().lower()


@attrs.frozen(kw_only=True)
class Arrival:
    """A message that was accepted. Each stand-in adds its decoded content."""

    address: str
    request: Request = attrs.field(repr=False)
    at: float = attrs.field(factory=time.time)

    @property
    def headers(self) -> httpx.Headers:
        return self.request.headers

    @property
    def summary(self) -> str:
        """The content, briefly, for a person watching."""
        return self.request.body.decode(errors="replace")


@attrs.frozen(kw_only=True)
class Refusal:
    address: str
    status: int | None  # None when the connection was reset instead.
    reason: str
    injected: bool  # Caused by a fault, not by anything wrong with the request.
    request: Request = attrs.field(repr=False)
    at: float = attrs.field(factory=time.time)


class Signal:
    """Wakes waiters to look at their condition again."""

    def __init__(self) -> None:
        self._waiters = trio.lowlevel.ParkingLot()

    def notify(self) -> None:
        self._waiters.unpark_all()

    async def wait_until(self, condition: Callable[[], object]) -> None:
        await trio.lowlevel.checkpoint()
        while not condition():
            await self._waiters.park()


@attrs.frozen
class File:
    """An email's attachment."""

    filename: str
    content_type: str | None
    content: bytes = attrs.field(repr=False)
