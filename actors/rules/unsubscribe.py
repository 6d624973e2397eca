"""The signed token in an unsubscribe link. It never expires, since old mail stays in inboxes."""

import base64
import hmac
from uuid import UUID

from actors.rules.encoding import from_base64

# Keeps these signatures apart from anything else that the installation's key may sign.
PURPOSE = b"unsubscribe\0"
SIGNATURE_BYTES = 16
HASH_BYTES = 16
LONGEST_TOKEN = 2048


def sign_token(key: bytes, address_hash: UUID, category: str | None) -> str:
    """Mail that has no category is read back with the empty one."""
    claim = address_hash.bytes + (category or "").encode()
    signature = hmac.digest(key, PURPOSE + claim, "sha256")[:SIGNATURE_BYTES]
    return base64.urlsafe_b64encode(signature + claim).rstrip(b"=").decode()


def read_token(key: bytes, token: str) -> tuple[UUID, str] | None:
    """The address hash and category that `key` signed, or None for any other text."""
    if len(token) > LONGEST_TOKEN:
        return None
    try:
        claim = from_base64(token)[SIGNATURE_BYTES:]
        address_hash, category = UUID(bytes=claim[:HASH_BYTES]), claim[HASH_BYTES:].decode()
    except ValueError:
        return None
    # Comparing whole tokens also refuses the other spellings that base64 would decode alike.
    if not hmac.compare_digest(token.rstrip("="), sign_token(key, address_hash, category)):
        return None
    return address_hash, category
