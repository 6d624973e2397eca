"""The script of a worker that encrypts web pushes. `supervision/workers.py` has the protocol.

It imports nothing of Tocsin's, and of pywebpush only the library that does its encryption. The rest
would more than double its memory, and make it five times as slow to start.
"""

import marshal
import socket
import struct

import http_ece
from cryptography.hazmat.primitives.asymmetric import ec

LENGTH = struct.Struct("!I")


def encrypt(plaintext: bytes, p256dh: bytes | None, auth: bytes | None) -> bytes | None:
    """None leaves a faulty subscription to the daemon, which says what is wrong with it."""
    if not p256dh or not auth:
        return None
    key = ec.generate_private_key(ec.SECP256R1())
    try:
        body: bytes = http_ece.encrypt(plaintext, private_key=key, dh=p256dh, auth_secret=auth)
    except ValueError:
        return None
    return body


def main() -> None:
    with socket.socket(fileno=0) as daemon, daemon.makefile("rb") as jobs:
        daemon.sendall(_framed([]))
        while header := jobs.read(LENGTH.size):
            pushes = marshal.loads(jobs.read(*LENGTH.unpack(header)))
            daemon.sendall(_framed([encrypt(*each) for each in pushes]))


def _framed(bodies: list[bytes | None]) -> bytes:
    message = marshal.dumps(bodies)
    return LENGTH.pack(len(message)) + message


if __name__ == "__main__":
    main()
