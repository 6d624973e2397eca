"""Serves an ASGI application on one connection, so that no client can hold up the rest.

aiohttp speaks HTTP/1.1, in the asyncio loop, and each request is answered by a Trio task.
"""

import asyncio
import logging
import socket
from contextlib import suppress
from typing import cast
from urllib.parse import unquote

import trio
from aiohttp import EMPTY_PAYLOAD, HttpVersion11, hdrs, web
from aiohttp.http import HttpProcessingError, StreamWriter
from starlette.types import ASGIApp, Message, Scope

from supervision.bridge import in_asyncio

# A request's line and headers.
LARGEST_HEAD = 16 * 1024
READ_AHEAD = 64 * 1024
# A client that takes less than this much in this long has stopped reading.
SEND_SIZE = 64 * 1024
SEND_TIMEOUT = 20.0
# Above the 60 seconds of common proxies, which should be the ones to close an idle connection.
IDLE_TIMEOUT = 65.0
# How long requests under way may take once the server stops.
GRACE = 2.0
# How long a refused body is read and thrown away, since closing at once could lose the reply.
LINGER = 1.0

_HEAD_TOO_LARGE = (
    b"HTTP/1.1 431 Request Header Fields Too Large\r\n"
    b"Content-Length: 0\r\nConnection: close\r\n\r\n"
)
# aiohttp would log each malformed request, quoting what may be a token.
_SILENT = logging.getLogger(__name__)
_SILENT.disabled = True


async def serve_connection(app: ASGIApp, stream: trio.SocketStream) -> None:
    """When cancelled, it gives the request under way a moment."""
    connection = _Connection(app, socket.socket(fileno=stream.socket.detach()))
    conversation, ended = trio.CancelScope(shield=True), trio.Event()

    async def converse() -> None:
        with conversation:
            await connection.run()
        ended.set()

    async with trio.open_nursery() as nursery:
        nursery.start_soon(converse)
        try:
            await ended.wait()
        finally:
            connection.stop()
            with trio.move_on_after(GRACE, shield=True):
                await ended.wait()
            conversation.cancel()


class _Connection(web.RequestHandler):
    """Adds the limits that aiohttp lacks: on a whole head, and on a client that does not read."""

    def __init__(self, app: ASGIApp, accepted: socket.socket) -> None:
        super().__init__(
            web.Server(self._handle, handler_cancellation=True),
            loop=asyncio.get_running_loop(),
            keepalive_timeout=IDLE_TIMEOUT,
            lingering_time=LINGER,
            max_line_size=LARGEST_HEAD,
            max_field_size=LARGEST_HEAD,
            read_bufsize=READ_AHEAD,
            auto_decompress=False,
            logger=_SILENT,
            access_log=_SILENT,
        )
        self.client_finished = trio.Event()  # It will send no more, and may have gone.
        self._lost = trio.Event()
        self._app = app
        self._accepted = accepted
        self._drained = trio.Event()
        self._head_size = 0
        self._last_body = EMPTY_PAYLOAD
        self._is_stopping = False
        self._send_timer: asyncio.TimerHandle | None = None

    async def run(self) -> None:
        accept = asyncio.get_running_loop().connect_accepted_socket
        async with trio.open_nursery() as self._requests:
            try:
                await in_asyncio(accept, lambda: self, self._accepted)
            except OSError:  # The client has gone already.
                self._accepted.close()
                return
            try:
                await self._lost.wait()
            finally:
                self._abort()

    def stop(self) -> None:
        self._is_stopping = True
        if self._is_idle():
            self.force_close()

    async def wait_until_drained(self) -> None:
        if self.writing_paused:
            await self._drained.wait()
        await trio.lowlevel.checkpoint()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._wire = cast(asyncio.Transport, transport)  # aiohttp forgets it while it is closing.
        self._wire.set_write_buffer_limits(0)
        super().connection_made(transport)

    def connection_lost(self, exc: BaseException | None) -> None:
        super().connection_lost(exc)
        self._end_pause()
        self.client_finished.set()
        self._lost.set()

    def data_received(self, data: bytes) -> None:
        is_head, heads = self._last_body.is_eof(), self._request_count
        super().data_received(data)
        if self._request_count > heads:
            self._head_size, self._last_body = 0, self._messages[-1][1]
        elif is_head:
            self._head_size += len(data)
        if self._head_size > LARGEST_HEAD:
            if self._is_idle():
                self._wire.write(_HEAD_TOO_LARGE)
                self.force_close()
            else:
                self.close()  # Once the request under way has its reply.

    def eof_received(self) -> bool:  # type: ignore[override]
        """Whether to stay open: a client that has sent a whole request may still be reading."""
        self.client_finished.set()
        owes_reply = not self._is_idle() and self._last_body.is_eof()
        self.close()
        return owes_reply

    def pause_writing(self) -> None:
        super().pause_writing()
        self._drained = trio.Event()
        self._expect_progress()

    def resume_writing(self) -> None:
        super().resume_writing()
        self._end_pause()

    def _expect_progress(self, most_unsent: float = float("inf")) -> None:
        if (unsent := self._wire.get_write_buffer_size()) > most_unsent:
            self._abort()
        else:
            later = asyncio.get_running_loop().call_later
            self._send_timer = later(SEND_TIMEOUT, self._expect_progress, unsent - SEND_SIZE)

    def _end_pause(self) -> None:
        self._drained.set()
        if self._send_timer:
            self._send_timer.cancel()

    def _abort(self) -> None:
        if not self._lost.is_set():
            self._wire.abort()

    def _is_idle(self) -> bool:
        """Whether aiohttp is waiting for the head of a request."""
        return self._waiter is not None and not self._waiter.done()

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        if not request.raw_path.isascii():
            raise web.HTTPBadRequest(text="the URL must be percent-encoded")
        if request.headers.get(hdrs.EXPECT, "").lower() == "100-continue":
            self._wire.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        exchange = _Exchange(self, request)
        self._requests.start_soon(exchange.run, self._app, name="request")
        reply = await exchange.reply
        if self._is_stopping:
            reply.force_close()
        return reply


class _Exchange:
    """One request and its reply, as ASGI has them."""

    def __init__(self, connection: _Connection, request: web.BaseRequest) -> None:
        self.reply = asyncio.Future[web.StreamResponse]()  # Cancelled if the client leaves.
        self._connection = connection
        self._request = request
        self._has_more_body = True
        self._status = 500
        self._headers = [("Server", "tocsin")]
        self._stream: web.StreamResponse | None = None

    async def run(self, app: ASGIApp) -> None:
        with suppress(Exception):  # The application has logged it, and answered if it could.
            await app(self._scope(), self._receive, self._send)
        if not self.reply.done():  # A reply without its end, which a client takes as an error.
            await self._write(b"")
            self._connection.force_close()

    def _scope(self) -> Scope:
        request = self._request
        path = request.rel_url.raw_path
        return {
            "type": "http",
            "method": request.method,
            "path": unquote(path),
            "raw_path": path.encode(),
            "query_string": request.rel_url.raw_query_string.encode(),
            "headers": [(name.lower(), value) for name, value in request.raw_headers],
        }

    async def _receive(self) -> Message:
        if not self._has_more_body:
            await self._connection.client_finished.wait()
            return {"type": "http.disconnect"}
        content = self._request.content
        try:
            body = content.read_nowait() if content.is_eof() else await in_asyncio(content.readany)
        except (OSError, HttpProcessingError, web.RequestPayloadError):
            return {"type": "http.disconnect"}
        self._has_more_body = not content.at_eof()
        return {"type": "http.request", "body": body, "more_body": self._has_more_body}

    async def _send(self, message: Message) -> None:
        """The head waits for the first of the body, so that a short reply is one write."""
        if message["type"] == "http.response.start":
            self._status = message["status"]
            self._headers += [(n.decode(), v.decode("latin-1")) for n, v in message["headers"]]
        elif self.reply.done():
            await trio.lowlevel.checkpoint()
        elif message.get("more_body"):
            await self._write(message.pop("body"))  # Or it would be held for as long as we wait.
            await self._connection.wait_until_drained()
        elif self._stream is not None:
            await self._write(message["body"])
            self.reply.set_result(self._stream)
        else:
            whole = web.Response(status=self._status, headers=self._headers, body=message["body"])
            self.reply.set_result(whole)

    async def _write(self, body: bytes) -> None:
        """These calls of aiohttp's only fill a buffer. They never wait, so Trio may make them."""
        request = self._request
        with suppress(ConnectionError):
            if self._stream is None:
                self._stream = web.StreamResponse(status=self._status, headers=self._headers)
                if request.version < HttpVersion11:  # Only the closing can mark its end.
                    self._stream.force_close()
                await self._stream.prepare(request)
            if body and request.method != "HEAD":
                await cast(StreamWriter, request.writer).write(body, drain=False)
