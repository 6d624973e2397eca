"""The signed token in a web push, by which a click marks its row read with no user token at hand.

It names the delivery, which still finds the row after a snooze or a batch has changed the row's id.
"""

import base64
import hmac

from actors.rules.parsing.encoding import from_base64

# Keeps these signatures apart from anything else that the installation's key may sign.
PURPOSE = b"read\0"
SIGNATURE_BYTES = 16
ID_BYTES = 8


def sign_read_token(key: bytes, delivery_id: int) -> str:
    claim = delivery_id.to_bytes(ID_BYTES)
    signature = hmac.digest(key, PURPOSE + claim, "sha256")[:SIGNATURE_BYTES]
    return base64.urlsafe_b64encode(signature + claim).decode()


def delivery_of_read_token(key: bytes, token: str) -> int | None:
    """The delivery's id if `key` signed it, or None for any other text."""
    try:
        delivery_id = int.from_bytes(from_base64(token)[-ID_BYTES:])
    except ValueError:
        return None
    is_signed = hmac.compare_digest(token.encode(), sign_read_token(key, delivery_id).encode())
    return delivery_id if is_signed else None
