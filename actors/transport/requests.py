"""Building requests cheaply, and keeping many in flight from one task."""

import re
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any, Generic, Self, TypeVar

import httpx
import trio

from actors.rules.caching import MEGABYTE, cached
from actors.transport.client import Reply, Transport
from supervision.settings import SettingError

K = TypeVar("K")

_URL = re.compile(r"(https?://[^/?#\x00-\x20]+)([/?][!-\"$-~]*)?(?:#.*)?", re.I | re.ASCII)


class Unsendable(ValueError):
    """No request can be made of this delivery. The message holds no address or text."""


def split_url(url: str) -> tuple[httpx.URL, bytes]:
    """The origin, parsed once for all its URLs, and the path and query exactly as they are."""
    match = _URL.fullmatch(url.strip())
    if match is None:
        raise Unsendable("the address is not a valid HTTP or HTTPS URL")
    return _origin(match[1]), (match[2] or "/").encode()


@cached(MEGABYTE)
def _origin(text: str) -> httpx.URL:
    return parse_url(text.lower())


def parse_url(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text.strip())
        if url.scheme in ("http", "https") and url.host:
            return url
    except (httpx.InvalidURL, ValueError):
        pass
    raise Unsendable("the address is not a valid HTTP or HTTPS URL")


def configured_url(key: str, text: str) -> str:
    """A URL from the configuration, without its final slash."""
    try:
        return str(parse_url(text)).rstrip("/")
    except Unsendable:
        raise SettingError(key, "must be a URL that starts with https:// or http://") from None


def post(url: httpx.URL, headers: httpx.Headers, body: bytes, **extensions: Any) -> httpx.Request:
    """A request made of parts that are parsed already: a tenth of the usual cost."""
    stream = httpx.ByteStream(body)
    request = httpx.Request("POST", url, headers=headers, stream=stream, extensions=extensions)
    request.url = url  # It has made a copy, which a handle would not know from its last request.
    return request


class Flight(Generic[K]):
    """Requests in flight together. Leaving the `with` block abandons those not yet answered.

    `on_reply` runs in the task that calls `collect` or `land`, so its errors are that task's.
    """

    def __init__(self, on_reply: Callable[[K, Reply], None]) -> None:
        self._on_reply = on_reply
        self._started: list[tuple[Transport, httpx.Request]] = []
        self._awaited = 0
        self._arrived: deque[tuple[K, Reply]] = deque()
        self._wakeup = trio.Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        for transport, request in self._started:
            transport.abandon(request)
        if error_type is trio.Cancelled:
            self.collect()  # Or what has been delivered would be sent again.

    def start(self, key: K, transport: Transport, request: httpx.Request) -> None:
        transport.submit(request, partial(self._arrive, key))
        self._started.append((transport, request))
        self._awaited += 1

    def collect(self) -> None:
        """Hands over the replies that have arrived."""
        while self._arrived:
            self._awaited -= 1
            self._on_reply(*self._arrived.popleft())

    async def land(self) -> None:
        """Hands over each remaining reply as it arrives."""
        self.collect()
        while self._awaited:
            self._wakeup = trio.Event()
            await self._wakeup.wait()
            self.collect()

    def _arrive(self, key: K, reply: Reply) -> None:
        self._arrived.append((key, reply))
        self._wakeup.set()
