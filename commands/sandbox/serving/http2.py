"""One HTTP/2 connection, on h2, with a stream limit that can move and a graceful GOAWAY."""

import json
import struct
from collections.abc import Awaitable, Callable

import h2.config
import h2.connection
import h2.events
import h2.exceptions
import h2.settings
import httpx
import trio
from h2.errors import ErrorCodes

from commands.sandbox.faults import Answer, Endless, Reply, Reset
from commands.sandbox.records import Request, Signal
from commands.sandbox.serving import network

_STREAM_LIMIT = h2.settings.SettingCodes.MAX_CONCURRENT_STREAMS
_GOAWAY = 0x7


class _Machine(h2.connection.H2Connection):
    @property
    def open_inbound_streams(self) -> int:
        # h2 ends the connection over one stream too many; real servers refuse only that stream.
        _ = super().open_inbound_streams  # Reading it is what discards closed streams.
        return -1


class Http2Connection:
    def __init__(
        self,
        stream: trio.SSLStream[trio.SocketStream],
        number: int,
        respond: Callable[[Request], Awaitable[Reply]],
        limit: int,
    ) -> None:
        self.limit = limit
        self._stream = stream
        self._number = number
        self._respond = respond
        self._h2 = _Machine(h2.config.H2Configuration(client_side=False))
        self._h2.local_settings = h2.settings.Settings(False, {_STREAM_LIMIT: limit})
        self._h2.initiate_connection()
        self._reading: dict[int, tuple[Request, bytearray]] = {}
        self._answering: dict[int, trio.CancelScope] = {}
        self._output = bytearray()
        self._leaving = False
        self._changed = Signal()
        self._window_opened = Signal()

    def set_limit(self, limit: int) -> None:
        if limit != self.limit:
            self.limit = limit
            self._h2.update_settings({_STREAM_LIMIT: limit})
            self._flush()

    def go_away(self, reason: str) -> None:
        """Takes no new streams, answers those it has, then closes."""
        if self._leaving:
            return
        self._leaving = True
        # Framed by hand, because h2 sends nothing more after a GOAWAY of its own.
        payload = struct.pack(">II", self._h2.highest_inbound_stream_id, ErrorCodes.NO_ERROR)
        payload += json.dumps({"reason": reason}).encode()
        self._flush()
        self._output += len(payload).to_bytes(3) + struct.pack(">BBI", _GOAWAY, 0, 0) + payload

    async def serve(self) -> None:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._write)
            self._flush()
            try:
                async for data in self._stream:
                    for event in self._h2.receive_data(bytes(data)):
                        self._on_event(event, nursery)
                    self._flush()
            except h2.exceptions.ProtocolError:
                pass
            nursery.cancel_scope.cancel()

    def _flush(self) -> None:
        self._output += self._h2.data_to_send()
        self._changed.notify()

    def _is_finished(self) -> bool:
        return self._leaving and not self._reading and not self._answering

    async def _write(self) -> None:
        while self._output or not self._is_finished():
            data, self._output = self._output, bytearray()
            await self._stream.send_all(data)
            await self._changed.wait_until(lambda: self._output or self._is_finished())
        # Only half closed: a full close with input unread would reset, and lose the last replies.
        await self._stream.transport_stream.send_eof()

    def _on_event(self, event: h2.events.Event, nursery: trio.Nursery) -> None:
        match event:
            case h2.events.RequestReceived() if not self._leaving:
                self._begin(event)
            case h2.events.DataReceived():
                self._h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
                if event.stream_id in self._reading:
                    _, body = self._reading[event.stream_id]
                    body += event.data
                    if len(body) > network.MAX_BODY:
                        network.reset(self._stream.transport_stream)
            case h2.events.StreamEnded() if event.stream_id in self._reading:
                request, body = self._reading.pop(event.stream_id)
                request.body = bytes(body)
                self._answering[event.stream_id] = trio.CancelScope()
                nursery.start_soon(self._answer, event.stream_id, request)
            case h2.events.StreamReset():
                self._reading.pop(event.stream_id, None)
                if event.stream_id in self._answering:
                    self._answering[event.stream_id].cancel()
            case h2.events.WindowUpdated() | h2.events.RemoteSettingsChanged():
                self._window_opened.notify()
            case h2.events.ConnectionTerminated():
                nursery.cancel_scope.cancel()

    def _begin(self, event: h2.events.RequestReceived) -> None:
        live = sum(not scope.cancel_called for scope in self._answering.values())
        if len(self._reading) + live >= self.limit:
            self._h2.reset_stream(event.stream_id, ErrorCodes.REFUSED_STREAM)
            return
        headers = httpx.Headers([(name, value) for name, value in event.headers])
        headers["host"] = headers.pop(":authority", "") or headers.get("host", "")
        headers.pop(":scheme", None)
        request = Request(
            method=headers.pop(":method"),
            target=headers.pop(":path", ""),
            headers=headers,
            protocol="HTTP/2",
            connection=self._number,
        )
        self._reading[event.stream_id] = request, bytearray()

    async def _answer(self, stream_id: int, request: Request) -> None:
        try:
            with self._answering[stream_id]:
                reply = await self._respond(request)
                if isinstance(reply, Reset):
                    network.reset(self._stream.transport_stream)
                else:
                    await self._send_reply(stream_id, reply)
        except h2.exceptions.ProtocolError:
            pass  # The client closed the stream or the connection first.
        finally:
            del self._answering[stream_id]
            self._flush()

    async def _send_reply(self, stream_id: int, reply: Answer | Endless) -> None:
        head = {":status": str(reply.status)}
        if isinstance(reply, Endless):
            self._h2.send_headers(stream_id, list(head.items()))
            while True:
                await self._send_data(stream_id, reply.chunk)
                await trio.sleep(reply.interval)
        headers, body = reply.encode()
        self._h2.send_headers(stream_id, list((head | headers).items()))
        await self._send_data(stream_id, body)
        self._h2.end_stream(stream_id)

    async def _send_data(self, stream_id: int, data: bytes) -> None:
        def room() -> int:
            return min(self._h2.local_flow_control_window(stream_id), 16384)

        sent = 0
        while sent < len(data):
            await self._window_opened.wait_until(lambda: room() > 0)
            piece = data[sent : sent + room()]
            self._h2.send_data(stream_id, piece)
            sent += len(piece)
            self._flush()
