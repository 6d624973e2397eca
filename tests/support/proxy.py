"""A TCP proxy in front of the test's PostgreSQL, whose connections can die without a sound."""

import re
from contextlib import asynccontextmanager, suppress
from urllib.parse import parse_qs, urlsplit

import trio
from attrs import define, field

from commands.sandbox.records import Signal
from tests.support.database import PATIENCE

_LISTEN_COMPLETE = b"C\0\0\0\x0bLISTEN\0"
_BACKEND_KEY = re.compile(rb"(?<=K\0\0\0\x0c).{4}", re.DOTALL)
_BROKEN = (OSError, trio.BrokenResourceError, trio.ClosedResourceError)


@define(eq=False)
class Link:
    is_silent: bool = False
    has_key: bool = False
    is_half_closed: bool = False
    scope: trio.CancelScope = field(factory=trio.CancelScope)


class Proxy:
    def __init__(self, database_url, port):
        parts = urlsplit(database_url)
        self.port = port
        self.url = f"postgresql://{parts.username}@127.0.0.1:{port}{parts.path}"
        self._socket = parse_qs(parts.query)["host"][0] + "/.s.PGSQL.5432"
        self.makes_up_process_ids = False
        self.delays_closing = False  # A client hears the server's last words, and no more.
        self.refuses = False  # New connections are closed at once.
        self._links = []
        self._listeners = set()
        self._changed = Signal()

    async def wait_for_listener(self):
        """Returns once some live connection has said LISTEN."""
        with trio.fail_after(PATIENCE):
            await self._changed.wait_until(lambda: self._listeners)

    async def silence_listeners(self):
        """Their connections stay open and carry nothing more, as behind a firewall that forgot."""
        await self.wait_for_listener()
        while self._listeners:
            self._listeners.pop().is_silent = True

    def cut(self):
        """Closes every connection, with no last words from the server."""
        for link in self._links:
            link.scope.cancel()

    async def wait_for_last_words(self):
        with trio.fail_after(PATIENCE):
            await self._changed.wait_until(lambda: all(each.is_half_closed for each in self._links))

    async def serve(self, client):
        if self.refuses:
            return
        self._links.append(link := Link())
        with link.scope, suppress(*_BROKEN):
            server = await trio.open_unix_socket(self._socket)
            async with server, trio.open_nursery() as nursery:
                nursery.start_soon(self._carry, link, client, server)
                nursery.start_soon(self._carry, link, server, client)
        self._listeners.discard(link)

    async def _carry(self, link, source, sink):
        with suppress(*_BROKEN):
            async for chunk in source:
                if link.is_silent:
                    continue
                if self.makes_up_process_ids and not link.has_key:
                    chunk, link.has_key = _BACKEND_KEY.subn(b"\x7f\0\0\1", chunk, count=1)
                await sink.send_all(chunk)
                if _LISTEN_COMPLETE in chunk:
                    self._listeners.add(link)
                    self._changed.notify()
        link.is_half_closed = True
        self._changed.notify()
        if not self.delays_closing:
            link.scope.cancel()


@asynccontextmanager
async def open_proxy(database_url):
    [listener] = await trio.open_tcp_listeners(0, host="127.0.0.1")
    proxy = Proxy(database_url, listener.socket.getsockname()[1])
    async with trio.open_nursery() as nursery:
        await nursery.start(trio.serve_listeners, proxy.serve, [listener])
        yield proxy
        nursery.cancel_scope.cancel()
