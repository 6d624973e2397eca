"""One HTTP/1.1 connection, on h11."""

import http.client
from collections.abc import Awaitable, Callable

import h11
import httpx
import trio
from attrs import define, field

from commands.sandbox.faults import Answer, Endless, Reply
from commands.sandbox.records import Request
from commands.sandbox.serving import network


@define(eq=False)
class Http1Connection:
    _stream: trio.SSLStream[trio.SocketStream]
    _number: int
    _respond: Callable[[Request], Awaitable[Reply]]
    _h11: h11.Connection = field(factory=lambda: h11.Connection(h11.SERVER))

    async def serve(self) -> None:
        while request := await self._read_request():
            reply = None
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._notice_hang_up, nursery.cancel_scope)
                reply = await self._respond(request)
                nursery.cancel_scope.cancel()
            if not isinstance(reply, Answer | Endless):
                return network.reset(self._stream.transport_stream)
            await self._write(reply, has_body=request.method != "HEAD")
            if self._h11.our_state is not h11.DONE:
                break
            self._h11.start_next_cycle()
        return None

    async def _notice_hang_up(self, scope: trio.CancelScope) -> None:
        data = await self._stream.receive_some()
        self._h11.receive_data(bytes(data))
        if not data:
            scope.cancel()

    async def _read_request(self) -> Request | None:
        request, body = Request(connection=self._number), bytearray()
        while len(body) <= network.MAX_BODY:
            try:
                event = self._h11.next_event()
            except h11.RemoteProtocolError:
                break
            if event is h11.NEED_DATA:
                if self._h11.they_are_waiting_for_100_continue:
                    await self._send(h11.InformationalResponse(status_code=100, headers=[]))
                self._h11.receive_data(bytes(await self._stream.receive_some()))
            elif isinstance(event, h11.Request):
                request = Request(
                    method=event.method.decode(),
                    target=event.target.decode(),
                    headers=httpx.Headers(list(event.headers)),
                    connection=self._number,
                )
            elif isinstance(event, h11.Data):
                body += event.data
            elif isinstance(event, h11.EndOfMessage):
                request.body = bytes(body)
                return request
            else:
                break
        return None

    async def _write(self, reply: Answer | Endless, *, has_body: bool) -> None:
        headers: dict[str, str] = {}
        body = b""
        if isinstance(reply, Answer):
            headers, body = reply.encode()
            headers["content-length"] = str(len(body))
        has_body = has_body and reply.status not in (204, 304)
        head = h11.Response(
            status_code=reply.status,
            reason=http.client.responses.get(reply.status, ""),
            headers=[(name.encode(), value.encode()) for name, value in headers.items()],
        )
        await self._send(head, h11.Data(body if has_body else b""))
        while has_body and isinstance(reply, Endless):
            await self._send(h11.Data(reply.chunk))
            await trio.sleep(reply.interval)
        await self._send(h11.EndOfMessage())

    async def _send(self, *events: h11.Event) -> None:
        # Empty data is left out: in a chunked body it would mean the end.
        sendable = (event for event in events if event != h11.Data(b""))
        await self._stream.send_all(b"".join(self._h11.send(event) or b"" for event in sendable))
