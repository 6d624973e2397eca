"""An httpx transport on libcurl, for POST requests.

httpx's own transport costs ten times the CPU, hangs when an HTTP/2 server lowers its stream
limit, and fails requests that the server answers after a GOAWAY.
"""

import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial

import httpx
import trio

from actors.transport.handle import LONGEST_REPLY, Handle, NeverSent, Reply, UnusableAddress
from actors.transport.multi import Failure, Multi
from actors.transport.proxy_guard import Judgement, ProxyGuard
from actors.transport.settings import OutboundSettings

__all__ = ["LONGEST_REPLY", "NeverSent", "Reply", "Transport", "UnusableAddress"]

# Enough that a burst to an HTTP/1.1 service keeps its connections between batches.
IDLE_CONNECTIONS = 256
# Fewer requests than this dial for themselves, so that one which hangs holds up no other.
# Under 5, which is how many closing connections libcurl tries before it gives a request up.
SMALLEST_BURST = 3
# Users choose the hosts, so what is remembered of them needs a bound.
MOST_SILENT_HOSTS = 1024


class Transport(httpx.AsyncBaseTransport):
    """One pool of connections, usable inside `async with transport.connect()`.

    Addresses that users supply need a `guarded` pool of their own: the check is made when a
    socket is opened, so a connection shared with trusted requests would skip it.

    Three request extensions are read. `target` is a path and query to send exactly as they are,
    to a URL that is only an origin. `http2_only` rules out HTTP/1.1.

    libcurl sends a request again when a kept connection dies before any reply. A response's
    `resent` extension says so: an earlier copy may have arrived, whatever this one's status.
    The request extension `once` forbids that.
    """

    def __init__(
        self,
        settings: OutboundSettings,
        *,
        guarded: bool,
        bursts: bool = False,
        connections_per_host: int = 0,
        handle: type[Handle] = Handle,
    ) -> None:
        """With `bursts`, requests wait to learn whether a connection that is opening can be shared.
        If it cannot, libcurl leaves them waiting until some other request has ended.

        With `connections_per_host`, requests queue for a stream rather than dial again.
        """
        self._bursts = bursts
        self._new_handle = handle
        self._settings = settings
        self._checks_sockets = guarded and not settings.proxy
        self._proxy_guard = (
            ProxyGuard(settings.allow_networks) if guarded and settings.proxy else None
        )
        self._unjudged: set[httpx.Request] = set()
        self._connections_per_host = connections_per_host
        self._multi: Multi | None = None
        self._idle: list[Handle] = []
        self._busy: dict[httpx.Request, Handle] = {}
        self._silent_at: dict[bytes, float] = {}

    @asynccontextmanager
    async def connect(self) -> AsyncIterator["Transport"]:
        self._multi = multi = Multi(
            idle_connections=IDLE_CONNECTIONS, connections_per_host=self._connections_per_host
        )
        try:
            yield self
        finally:
            self._multi = None
            multi.close()
            for handle in (*self._idle, *self._busy.values()):
                handle.curl.close()
            self._idle.clear()
            self._busy.clear()
            self._unjudged.clear()

    async def handle_async_request(
        self, request: httpx.Request, on_start: Callable[[], None] = lambda: None
    ) -> httpx.Response:
        """Sends one request. The response is already read, up to `LONGEST_REPLY` bytes."""
        replies: list[Reply] = []
        answered = trio.Event()

        def take(reply: Reply) -> None:
            replies.append(reply)
            answered.set()

        await trio.lowlevel.checkpoint_if_cancelled()
        self.submit(request, take)
        on_start()
        try:
            await answered.wait()
        finally:
            self.abandon(request)
        if isinstance(replies[0], httpx.TransportError):
            raise replies[0]
        replies[0].request = request
        replies[0].read()
        return replies[0]

    def submit(self, request: httpx.Request, take: Callable[[Reply], None]) -> None:
        """Starts a request without a task of its own.

        `take` is called later, outside any Trio task, and must not raise.
        """
        if self._multi is None:
            raise RuntimeError("the transport is not connected")
        if self._proxy_guard is None:
            self._start(self._multi, request, take)
        else:
            self._unjudged.add(request)
            judgement = self._proxy_guard.judge(request.url.raw_host)
            judgement.add_done_callback(partial(self._start_if_allowed, request, take))

    def _start_if_allowed(
        self, request: httpx.Request, take: Callable[[Reply], None], judgement: Judgement
    ) -> None:
        if self._multi and request in self._unjudged:
            self._unjudged.remove(request)
            if why_not := judgement.result():
                take(UnusableAddress(why_not))
            else:
                self._start(self._multi, request, take)

    def _start(self, multi: Multi, request: httpx.Request, take: Callable[[Reply], None]) -> None:
        handle = (
            self._idle.pop()
            if self._idle
            else self._new_handle(self._settings, self._checks_sockets)
        )
        shares = self._bursts and len(self._busy) >= SMALLEST_BURST
        handle.load(request, shares, self._oldest_connection(request.url))
        multi.start(handle.curl, partial(self._finish, request, take))
        self._busy[request] = handle

    def abandon(self, request: httpx.Request) -> None:
        """Does nothing if the request has ended."""
        self._unjudged.discard(request)
        if self._multi and (handle := self._busy.pop(request, None)):
            self._multi.abandon(handle.curl)
            self._idle.append(handle)

    def _oldest_connection(self, url: httpx.URL) -> int:
        """In seconds, or 0 for any age. It rules out those opened before the host's last timeout.

        libcurl would go on using an HTTP/2 connection that has died silently, for many minutes.
        """
        if self._silent_at and (silent_at := self._silent_at.get(url.netloc)):
            return int(time.monotonic() - silent_at) + 1
        return 0

    def _finish(
        self, request: httpx.Request, take: Callable[[Reply], None], failure: Failure | None
    ) -> None:
        handle = self._busy.pop(request)
        self._idle.append(handle)
        reply = handle.reply(failure)
        if isinstance(reply, httpx.ReadTimeout):
            if len(self._silent_at) >= MOST_SILENT_HOSTS:
                self._silent_at.clear()
            self._silent_at[request.url.netloc] = time.monotonic()
        take(reply)
