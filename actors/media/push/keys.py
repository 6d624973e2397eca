"""Private keys, in the forms that tools write them and people paste them."""

import base64
import json
import re

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from cryptography.hazmat.primitives.serialization import load_der_private_key

from actors.rules.parsing.encoding import from_base64

_PEM_BODY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY-----(.*?)-----END", re.DOTALL)
# Old versions of npm's web-push dropped a scalar's leading zero bytes.
_SCALAR_BYTES = range(30, 33)


def tidy(text: str) -> str:
    """Without the byte order mark, line end and quotes that files and shells add."""
    return text.strip("\ufeff \t\r\n\"'")


def to_base64url(raw: bytes) -> str:
    return base64.urlsafe_b64encode(raw).rstrip(b"=").decode()


def load_private_key(text: str) -> PrivateKeyTypes:
    """Reads PEM, base64 DER, or a P-256 scalar, bare or in a JWK. ValueError says what is amiss."""
    text = tidy(text)
    if "ENCRYPTED" in text:
        raise ValueError("is protected by a passphrase; remove that with `openssl pkey`")
    if pem := _PEM_BODY.search(text):
        text = pem[1]
    elif "PUBLIC KEY-----" in text:
        raise ValueError("is a public key; give the private one")
    try:
        raw = from_base64(_jwk_scalar(text) if text.startswith("{") else text)
        if len(raw) in _SCALAR_BYTES:
            return ec.derive_private_key(int.from_bytes(raw), ec.SECP256R1())
        is_public = (len(raw), raw[:1]) in ((65, b"\x04"), (91, b"\x30"))  # A point, or its DER.
        if not is_public:
            return load_der_private_key(raw, password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise ValueError("is not a private key in PEM, base64 or JWK form") from None
    raise ValueError("is a public key; give the private one")


def load_p256_key(text: str) -> ec.EllipticCurvePrivateKey:
    key = load_private_key(text)
    if not (isinstance(key, ec.EllipticCurvePrivateKey) and isinstance(key.curve, ec.SECP256R1)):
        raise ValueError("must be an elliptic-curve key on P-256")
    return key


def _jwk_scalar(text: str) -> str:
    match json.loads(text):
        case {"crv": "P-256", "d": str(scalar)}:
            return scalar
    raise ValueError("not a private P-256 JWK")
