"""The browser's half of Web Push encryption (RFC 8291)."""

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from commands.sandbox.serving.encoding import public_point


def split(body: bytes) -> tuple[bytes, bytes, bytes]:
    """The salt, the sender's public key and the only record, or ValueError."""
    if len(body) < 103 or body[20] != 65:
        raise ValueError("the body does not start with an aes128gcm header and a 65-byte key")
    salt, sender, record = body[:16], body[21:86], body[86:]
    if len(record) > int.from_bytes(body[16:20]):
        raise ValueError("the body holds more than one record")
    return salt, sender, record


def decrypt(body: bytes, key: ec.EllipticCurvePrivateKey, auth: bytes) -> bytes:
    salt, sender, record = split(body)
    sender_key = ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), sender)
    shared = key.exchange(ec.ECDH(), sender_key)
    material = HKDF(SHA256(), 32, auth, b"WebPush: info\0" + public_point(key) + sender)
    secret = material.derive(shared)
    content_key = HKDF(SHA256(), 16, salt, b"Content-Encoding: aes128gcm\0").derive(secret)
    nonce = HKDF(SHA256(), 12, salt, b"Content-Encoding: nonce\0").derive(secret)
    try:
        padded = AESGCM(content_key).decrypt(nonce, record, None).rstrip(b"\0")
    except InvalidTag:
        raise ValueError("the body was not encrypted for this subscription") from None
    if not padded.endswith(b"\2"):
        raise ValueError("the record lacks its final delimiter")
    return padded[:-1]
