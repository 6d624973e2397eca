"""Runs Hypercorn's Trio protocol on one connection, so that no client can hold up the rest.

Hypercorn's own accept loop does not do: an error on one connection ends them all, and a write to a
client that has stopped reading can be neither timed out nor cancelled.
"""

from functools import partial
from typing import Any, cast

import structlog
import trio
from hypercorn.app_wrappers import ASGIWrapper
from hypercorn.config import Config
from hypercorn.trio.tcp_server import TCPServer
from hypercorn.trio.worker_context import WorkerContext
from starlette.types import ASGIApp, Message, Receive, Scope, Send

log = structlog.get_logger()

# A client that takes less than this much in this long has stopped reading.
SEND_SIZE = 64 * 1024
SEND_TIMEOUT = 20.0
# Above the 60 seconds of common proxies, which should be the ones to close an idle connection.
IDLE_TIMEOUT = 65.0
# How long requests under way may take once the server stops.
GRACE = 2.0
# How long a refused body is read and thrown away.
LINGER = 1.0


def hypercorn_config() -> Config:
    config = Config()
    config.errorlog = None  # The application logs its own errors.
    config.include_server_header = False
    config.keep_alive_timeout = IDLE_TIMEOUT
    return config


async def serve_connection(app: ASGIApp, config: Config, stream: trio.SocketStream) -> None:
    context = WorkerContext(None)
    wrapped = ASGIWrapper(cast(Any, partial(_discarding_unread_body, app)))
    protocol = TCPServer(wrapped, config, context, cast(Any, {}), cast(Any, _Peer(stream, context)))
    conversation, ended = trio.CancelScope(shield=True), trio.Event()

    async def converse() -> None:
        with conversation:
            try:
                await protocol.run()
            except Exception as error:
                log.debug("connection failed", exc_info=error)
        ended.set()

    async with trio.open_nursery() as nursery:
        nursery.start_soon(converse)
        try:
            await ended.wait()
        finally:
            with trio.move_on_after(GRACE, shield=True):
                await context.terminated.set()
                await ended.wait()
            stream.socket.close()
            conversation.cancel()


class _Peer:
    """The part of a stream that Hypercorn uses."""

    def __init__(self, stream: trio.SocketStream, context: WorkerContext) -> None:
        self._stream = stream
        self._context = context
        self.socket = stream.socket
        self.send_eof = stream.send_eof
        self.aclose = stream.aclose

    async def send_all(self, data: bytes) -> None:
        for start in range(0, len(data), SEND_SIZE):
            with trio.move_on_after(SEND_TIMEOUT) as patience:
                await self._stream.send_all(data[start : start + SEND_SIZE])
            if patience.cancelled_caught:
                self.socket.close()
                raise trio.BrokenResourceError

    async def receive_some(self, size: int) -> bytes:
        data = b""
        try:
            data = await self._stream.receive_some(size)
            return data
        finally:
            if not data:  # Or Hypercorn keeps the socket until its idle timeout.
                await self._context.terminated.set()


async def _discarding_unread_body(app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
    """Closing on a client that is still sending loses it the reply, and deadlocks Hypercorn."""
    has_ended = scope["type"] != "http"

    async def watched_receive() -> Message:
        nonlocal has_ended
        message = await receive()
        has_ended = has_ended or not message.get("more_body")
        return message

    async def discard() -> None:
        while not has_ended:
            await watched_receive()

    async def lingering_send(message: Message) -> None:
        if has_ended or message["type"] != "http.response.body" or message.get("more_body"):
            await send(message)
            return
        with trio.move_on_after(LINGER):
            await discard()
        async with trio.open_nursery() as nursery:
            nursery.start_soon(discard)
            await send(message)
            nursery.cancel_scope.cancel()

    await app(scope, watched_receive, lingering_send)
