"""One request at a time on a libcurl easy handle, and what its ending means."""

import asyncio
import socket
from typing import Any, cast

import httpx
import pycurl

from actors.transport.guard import may_dial, refusal
from actors.transport.multi import Failure
from actors.transport.roots import roots_file
from actors.transport.settings import OutboundSettings

# The largest real reply, to a batch of emails, is a few kilobytes. libcurl caps the headers.
LONGEST_REPLY = 64 * 1024
# An idle handle keeps the body of its last request, unless it is larger than this.
LARGEST_KEPT = 16 * 1024

Reply = httpx.Response | httpx.TransportError


class NeverSent(httpx.ConnectError):
    """No byte of the request left. After any other transport error, it may have arrived."""


class UnusableAddress(NeverSent):
    """The URL is malformed, is not HTTP, or leads only to addresses that the guard refuses."""


class Handle:
    """A libcurl easy handle, reused because setting one up costs more than a request does."""

    def __init__(self, settings: OutboundSettings, checks_sockets: bool) -> None:
        self._allow_networks = settings.allow_networks
        self._head: list[bytes] = []
        self._body = bytearray()
        self._refused: str | None = None
        self._dialled = False
        self._sends = 0
        self._once = self._has_large_body = False
        self._options: object = None
        self._url: tuple[httpx.URL | None, bytes] = None, b""

        self.curl = curl = pycurl.Curl()
        curl.setopt(pycurl.PROTOCOLS, pycurl.PROTO_HTTP | pycurl.PROTO_HTTPS)
        # Both are always set, or the environment could name a proxy, or hosts that avoid ours.
        curl.setopt(pycurl.PROXY, settings.proxy or "")
        curl.setopt(pycurl.NOPROXY, "")
        curl.setopt(pycurl.PATH_AS_IS, True)
        curl.setopt(pycurl.NOSIGNAL, True)
        curl.setopt(pycurl.TCP_KEEPALIVE, True)
        curl.setopt(pycurl.USERAGENT, "Tocsin")
        curl.setopt(pycurl.TIMEOUT_MS, max(1, round(settings.timeout * 1000)))
        # libcurl parses the bundle once per pool, but only if there is no directory beside it.
        roots = bytes(roots_file(settings.ca_file))
        curl.setopt(pycurl.CAINFO, roots)
        curl.setopt(pycurl.PROXY_CAINFO, roots)
        curl.unsetopt(pycurl.CAPATH)
        curl.unsetopt(pycurl.PROXY_CAPATH)
        curl.setopt(pycurl.HEADERFUNCTION, self._head.append)
        curl.setopt(pycurl.WRITEFUNCTION, self._receive)
        curl.setopt(pycurl.PREREQFUNCTION, self._about_to_send)
        if checks_sockets:
            curl.setopt(pycurl.OPENSOCKETFUNCTION, self._open_socket)

    def load(self, request: httpx.Request, shares: bool, oldest_connection: int) -> None:
        self._head.clear()
        self._body.clear()
        self._refused, self._dialled, self._sends = None, False, 0
        self._once = request.extensions.get("once", False)
        self._load_body(request)
        if request.url is not self._url[0]:
            self._url = request.url, str(request.url).encode()
        url = self._url[1] + request.extensions.get("target", b"")
        self.curl.setopt(pycurl.URL, url)
        # The pushes of a broadcast differ in nothing else.
        options = (
            request.headers.raw,
            shares and url.startswith(b"https"),
            request.extensions.get("http2_only", False),
            oldest_connection,
        )
        if options != self._options:
            self._set_options(*options)
            self._options = options

    def _load_body(self, request: httpx.Request) -> None:
        body = b"".join(cast(httpx.ByteStream, request.stream))
        self.curl.setopt(pycurl.POSTFIELDS, body)
        self._has_large_body = len(body) > LARGEST_KEPT

    def _set_options(
        self, headers: list[tuple[bytes, bytes]], shares: bool, http2_only: bool, oldest: int
    ) -> None:
        setopt = self.curl.setopt
        # Without an empty Expect, a large body waits a second for a `100 Continue`.
        setopt(pycurl.HTTPHEADER, [b"%b: %b" % header for header in headers] + [b"Expect:"])
        setopt(pycurl.MAXLIFETIME_CONN, oldest)
        setopt(pycurl.PIPEWAIT, http2_only or shares)
        setopt(
            pycurl.HTTP_VERSION,
            pycurl.CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE
            if http2_only
            else pycurl.CURL_HTTP_VERSION_2TLS,
        )

    def reply(self, failure: Failure | None) -> Reply:
        if self._has_large_body:
            self.curl.setopt(pycurl.POSTFIELDS, b"")
        status = self.curl.getinfo(pycurl.RESPONSE_CODE) if self._head else 0
        # A status is the server's answer, even if the body after it is cut off or never ends.
        if (status >= 200 and self._sends) or failure is None:
            return httpx.Response(
                status,
                headers=self._headers(),
                stream=httpx.ByteStream(bytes(self._body)),
                extensions={"resent": self._sends > 1},
            )
        code, message = failure
        if self._sends:
            if code == pycurl.E_ABORTED_BY_CALLBACK:
                return httpx.ReadError("the connection closed before any answer")
            timed_out = code == pycurl.E_OPERATION_TIMEDOUT
            return httpx.ReadTimeout(message) if timed_out else httpx.ReadError(message)
        if self._refused and not self._dialled:
            return UnusableAddress(refusal(self._refused))
        if code in (pycurl.E_URL_MALFORMAT, pycurl.E_UNSUPPORTED_PROTOCOL):
            return UnusableAddress("the address is not a valid HTTP or HTTPS URL")
        return NeverSent(message)

    def _headers(self) -> list[tuple[bytes, bytes]]:
        fields = [line.partition(b":") for line in self._head]
        # We ask for no compression. httpx would inflate it regardless, without a limit.
        return [
            (name, value.strip())
            for name, colon, value in fields
            if colon and name.lower() != b"content-encoding"
        ]

    def _about_to_send(self, *_addresses: object) -> int:
        if self._once and self._sends:
            return pycurl.PREREQFUNC_ABORT
        self._sends += 1
        self._head.clear()  # Of a proxy's answer to CONNECT.
        return pycurl.PREREQFUNC_OK

    def _receive(self, chunk: bytes) -> int:
        kept = chunk[: LONGEST_REPLY - len(self._body)]
        self._body += kept
        return len(kept)  # A short count ends the transfer.

    def _open_socket(self, _purpose: int, address: Any) -> socket.socket | int:
        ip = address.addr[0]
        if not may_dial(ip, self._allow_networks):
            self._refused = ip
            return pycurl.SOCKET_BAD
        self._dialled = True
        try:
            opened = socket.socket(address.family, address.socktype, address.protocol)
        except OSError:  # No IPv6 here, or no descriptor left: libcurl tries the next address.
            return pycurl.SOCKET_BAD
        asyncio.get_running_loop().call_soon(opened.close)  # pycurl takes a duplicate.
        return opened
