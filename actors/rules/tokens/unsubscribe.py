"""The signed token in an unsubscribe link. It never expires, since old mail stays in inboxes."""

import base64
import hmac
from uuid import UUID

from actors.rules.parsing.encoding import from_base64
from storage.records import Subscription

# Keeps these signatures apart from anything else that the installation's key may sign.
PURPOSE = b"unsubscribe\0"
SIGNATURE_BYTES = 16
HASH_BYTES = 16
LONGEST_TOKEN = 2048
# Each announces a workspace's hash. No category begins with one, since UTF-8 has neither.
SHARED_SENDER, OWN_SENDER = b"\xfe", b"\xff"


def sign_token(
    key: bytes,
    address_hash: UUID,
    category: str | None,
    workspace: UUID | None = None,
    has_own_sender: bool = False,
) -> str:
    """Mail that has no category is read back with the empty one."""
    claim = address_hash.bytes
    if workspace:
        claim += (OWN_SENDER if has_own_sender else SHARED_SENDER) + workspace.bytes
    claim += (category or "").encode()
    signature = hmac.digest(key, PURPOSE + claim, "sha256")[:SIGNATURE_BYTES]
    return base64.urlsafe_b64encode(signature + claim).rstrip(b"=").decode()


def read_token(key: bytes, token: str) -> Subscription | None:
    """What `key` signed, or None for any other text."""
    if len(token) > LONGEST_TOKEN:
        return None
    try:
        claim = from_base64(token)[SIGNATURE_BYTES:]
        address_hash, rest = UUID(bytes=claim[:HASH_BYTES]), claim[HASH_BYTES:]
        mark, workspace = rest[:1], None
        if mark in (SHARED_SENDER, OWN_SENDER):
            workspace, rest = UUID(bytes=rest[1 : 1 + HASH_BYTES]), rest[1 + HASH_BYTES :]
        read = Subscription(address_hash, rest.decode(), workspace, mark == OWN_SENDER)
    except ValueError:
        return None
    # Comparing whole tokens also refuses the other spellings that base64 would decode alike.
    is_signed = hmac.compare_digest(token.rstrip("=").encode(), sign_token(key, *read).encode())
    return read if is_signed else None
