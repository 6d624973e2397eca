"""A forward proxy on loopback, which reaches only the loopback ports that a test gives it."""

import base64
import contextlib
from urllib.parse import quote, urlsplit

import trio

from commands.sandbox.serving import network


class HttpProxy:
    """Whatever the host is called, it dials 127.0.0.1. `asked` has each method, host and port."""

    def __init__(self, *ports, password=None, tls=None):
        self.ports, self.password, self.tls = set(ports), password, tls
        self.asked = []

    @property
    def url(self):
        login = f"tocsin:{quote(self.password, safe='')}@" if self.password else ""
        return f"{'https' if self.tls else 'http'}://{login}{network.HOST}:{self.port}"

    @contextlib.asynccontextmanager
    async def running(self):
        async with trio.open_nursery() as nursery:
            self.port = await network.listen(nursery, self._serve)
            yield self
            nursery.cancel_scope.cancel()

    async def _serve(self, client):
        if self.tls:
            client = trio.SSLStream(client, self.tls, server_side=True, https_compatible=True)
        received = b""
        while b"\r\n\r\n" not in received:
            if not (more := await client.receive_some()):
                return
            received += more
        method, target, _ = received.decode("latin-1").split(" ", 2)
        where = urlsplit(f"//{target}" if method == "CONNECT" else target)
        self.asked.append((method, where.hostname, where.port))
        login = base64.b64encode(f"tocsin:{self.password}".encode())
        if self.password and b"Proxy-Authorization: Basic %b\r\n" % login not in received:
            await client.send_all(b"HTTP/1.1 407 Log in\r\nContent-Length: 0\r\n\r\n")
        elif where.port not in self.ports:
            await client.send_all(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")
        else:
            await self._relay(client, where.port, method, received)

    async def _relay(self, client, port, method, received):
        async with await trio.open_tcp_stream(network.HOST, port) as server:
            if method == "CONNECT":
                await client.send_all(b"HTTP/1.1 200 Connected\r\nRetry-After: 99\r\n\r\n")
            else:
                await server.send_all(received)
            async with trio.open_nursery() as nursery:
                nursery.start_soon(_pipe, client, server, nursery.cancel_scope)
                nursery.start_soon(_pipe, server, client, nursery.cancel_scope)


async def _pipe(source, sink, scope):
    async for data in source:
        await sink.send_all(data)
    scope.cancel()
