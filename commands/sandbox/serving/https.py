"""A stand-in that is reached over HTTPS.

It speaks HTTP through h2 and h11 directly, because an ASGI server lets an application neither
reset a connection, nor move the stream limit, nor send GOAWAY.
"""

from typing import ClassVar

import trio

from commands.sandbox.serving import network
from commands.sandbox.serving.http1 import Http1Connection
from commands.sandbox.serving.http2 import Http2Connection
from commands.sandbox.serving.standin import A, StandIn


class HttpsStandIn(StandIn[A]):
    protocols: ClassVar[tuple[str, ...]] = ("h2", "http/1.1")

    def __init__(self) -> None:
        super().__init__()
        self.port = 0
        self.initial_stream_limit = 100
        self.http2_connections: dict[int, Http2Connection] = {}

    @property
    def url(self) -> str:
        return f"https://{network.HOST}:{self.port}"

    async def start(self, nursery: trio.Nursery, authority: network.Authority) -> None:
        self._tls = authority.server_context(*self.protocols)
        self.port = await network.listen(nursery, self._serve)

    def offer_only_http1(self) -> None:
        """Stops offering HTTP/2 to new connections."""
        self._tls.set_alpn_protocols(["http/1.1"])

    def set_stream_limit(self, limit: int) -> None:
        """Announces a new limit on the open HTTP/2 connections."""
        for connection in self.http2_connections.values():
            connection.set_limit(limit)

    def go_away(self, reason: str = "Shutdown") -> None:
        """Sends GOAWAY on the open HTTP/2 connections. Requests in flight are still answered."""
        for connection in self.http2_connections.values():
            connection.go_away(reason)

    async def _serve(self, socket: trio.SocketStream) -> None:
        self.connections += 1
        number = self.connections
        stream = trio.SSLStream(socket, self._tls, server_side=True, https_compatible=True)
        await stream.do_handshake()
        if stream.selected_alpn_protocol() == "h2":
            connection = Http2Connection(stream, number, self.respond, self.initial_stream_limit)
            self.http2_connections[number] = connection
            try:
                await connection.serve()
            finally:
                del self.http2_connections[number]
        elif "http/1.1" in self.protocols:
            await Http1Connection(stream, number, self.respond).serve()
