"""Encrypts a Web Push message for one browser (RFC 8291). It is most of what a push costs.

This file is also the script of a worker, whose protocol is in `supervision/workers.py`. So it
imports nothing of Tocsin's, which would more than double a worker's memory and slow its start.
"""

import marshal
import os
import socket
import struct

from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

CURVE, ECDH, HASH = ec.SECP256R1(), ec.ECDH(), SHA256()
# The salt, the size of a record, and the sender's public key after its length.
HEADER = struct.Struct("!16sI66p")
RECORD_SIZE = 4096  # Every push fits in one.
LAST_RECORD = b"\2"

LENGTH = struct.Struct("!I")


def encrypt(plaintext: bytes, p256dh: bytes, auth: bytes) -> bytes | None:
    """None if `p256dh` is not a point on the curve."""
    try:
        browser = ec.EllipticCurvePublicKey.from_encoded_point(CURVE, p256dh)
    except ValueError:
        return None
    sender, salt = ec.generate_private_key(CURVE), os.urandom(16)
    point = sender.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
    shared = sender.exchange(ECDH, browser)
    secret = HKDF(HASH, 32, auth, b"WebPush: info\0" + p256dh + point).derive(shared)
    key = HKDF(HASH, 16, salt, b"Content-Encoding: aes128gcm\0").derive(secret)
    nonce = HKDF(HASH, 12, salt, b"Content-Encoding: nonce\0").derive(secret)
    record = AESGCM(key).encrypt(nonce, plaintext + LAST_RECORD, None)
    return HEADER.pack(salt, RECORD_SIZE, point) + record


def serve() -> None:
    with socket.socket(fileno=0) as daemon, daemon.makefile("rb") as jobs:
        daemon.sendall(_framed([]))
        while header := jobs.read(LENGTH.size):
            pushes = marshal.loads(jobs.read(*LENGTH.unpack(header)))
            daemon.sendall(_framed([encrypt(*each) for each in pushes]))


def _framed(bodies: list[bytes | None]) -> bytes:
    message = marshal.dumps(bodies)
    return LENGTH.pack(len(message)) + message


if __name__ == "__main__":
    serve()
