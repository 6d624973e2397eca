"""Loopback listeners, and TLS from a certificate authority that lasts for one run."""

import contextlib
import ipaddress
import socket
import ssl
import struct
import tempfile
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path

import trio
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from commands.sandbox.encoding import private_pem

HOST = "127.0.0.1"
# Far above what any provider takes in one notification; past it the connection is dropped.
MAX_BODY = 48 * 2**20


class Authority:
    """Signs one certificate, for loopback, and then forgets its own key."""

    def __init__(self, directory: Path) -> None:
        ca_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
        usage = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
        names = [x509.DNSName("localhost"), x509.IPAddress(ipaddress.ip_address(HOST))]
        ca = (
            _certificate("Tocsin sandbox CA", ca_key, ca_key)
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            .add_extension(usage, critical=True)
            .sign(ca_key, hashes.SHA256())
        )
        leaf = (
            _certificate("localhost", key, ca_key)
            .add_extension(x509.SubjectAlternativeName(names), critical=False)
            .sign(ca_key, hashes.SHA256())
        )
        directory.mkdir(parents=True, exist_ok=True)
        self.ca_file = directory.absolute() / "sandbox-ca.pem"
        self.ca_file.write_bytes(ca.public_bytes(serialization.Encoding.PEM))
        self.server_pem = private_pem(key) + leaf.public_bytes(serialization.Encoding.PEM).decode()

    def server_context(self, *protocols: str) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        with tempfile.NamedTemporaryFile("w") as file:  # The ssl module loads only from files.
            file.write(self.server_pem)
            file.flush()
            context.load_cert_chain(file.name)
        context.set_alpn_protocols(protocols)
        return context


def _certificate(
    name: str, key: ec.EllipticCurvePrivateKey, ca_key: ec.EllipticCurvePrivateKey
) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    issuer_id = x509.AuthorityKeyIdentifier.from_issuer_public_key(ca_key.public_key())
    return (
        x509.CertificateBuilder()
        .subject_name(x509.Name.from_rfc4514_string(f"CN={name}"))
        .issuer_name(x509.Name.from_rfc4514_string("CN=Tocsin sandbox CA"))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=365))
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(issuer_id, critical=False)
    )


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
