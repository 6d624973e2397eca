"""Loopback listeners, and TLS from a certificate authority that lasts for one run."""

import contextlib
import socket
import ssl
import struct
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import urlsplit

import attrs
import httpx
import trio
import trustme

HOST = "127.0.0.1"
# Far above what any provider takes in one notification; past it the connection is dropped.
MAX_BODY = 48 * 2**20
CALLBACK_TIMEOUT = 15


class Authority:
    """Signs one certificate, for loopback, and then forgets its own key."""

    def __init__(self, directory: Path) -> None:
        authority = trustme.CA(path_length=0, organization_name="Tocsin sandbox CA")
        now = datetime.now(UTC)
        leaf = authority.issue_cert(
            "localhost",
            HOST,
            not_before=now - timedelta(days=1),
            not_after=now + timedelta(days=365),  # Apple's systems refuse a much longer life.
        )
        directory.mkdir(parents=True, exist_ok=True)
        self.ca_file = directory.absolute() / "sandbox-ca.pem"
        authority.cert_pem.write_to_path(self.ca_file)
        self.server_pem = leaf.private_key_and_cert_chain_pem.bytes().decode()
        self._leaf = leaf

    def server_context(self, *protocols: str) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._leaf.configure_cert(context)
        context.set_alpn_protocols(protocols)
        return context


async def listen(
    nursery: trio.Nursery, serve: Callable[[trio.SocketStream], Awaitable[None]]
) -> int:
    """Serves connections on a port that the system chooses, and returns it."""

    async def serve_one(stream: trio.SocketStream) -> None:
        try:
            await serve(stream)
        except* (trio.BrokenResourceError, trio.ClosedResourceError):
            pass  # The client left, or refused the certificate.

    listeners = await trio.open_tcp_listeners(0, host=HOST)
    await nursery.start(trio.serve_listeners, serve_one, listeners)
    return int(listeners[0].socket.getsockname()[1])


def reset(stream: trio.SocketStream) -> None:
    """Closes with a TCP reset instead of a goodbye."""
    with contextlib.suppress(OSError):  # Already closed.
        stream.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    stream.socket.close()


@attrs.frozen
class Callback:
    """A provider's call to the daemon."""

    url: str
    body: bytes
    headers: dict[str, str]

    async def post(self) -> int:
        """Makes the call, and returns the status of its answer. Only to loopback."""
        if urlsplit(self.url).hostname != HOST:
            raise httpx.ConnectError(f"the sandbox calls only {HOST}")
        async with httpx.AsyncHTTPTransport(verify=False) as transport:
            request = httpx.Request("POST", self.url, content=self.body, headers=self.headers)
            with trio.move_on_after(CALLBACK_TIMEOUT):
                return (await transport.handle_async_request(request)).status_code
        raise httpx.ReadTimeout("the callback was not answered in time")
