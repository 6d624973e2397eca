"""Standard Webhooks signatures."""

from collections.abc import Iterable
from datetime import UTC, datetime

from standardwebhooks import Webhook

from actors.rules.parsing.encoding import webhook_key
from actors.transport.requests import Unsendable


def signed_headers(secrets: Iterable[str], call_id: str, now: int, body: bytes) -> dict[str, str]:
    """One signature for each secret, so that the receiver can hold either while they rotate."""
    at = datetime.fromtimestamp(now, UTC)
    signatures = [Webhook(_key(secret)).sign(call_id, at, body) for secret in secrets]
    if not signatures:
        raise Unsendable("the webhook has no secret")
    return {
        "webhook-id": call_id,
        "webhook-timestamp": str(now),
        "webhook-signature": " ".join(signatures),
    }


def _key(secret: str) -> bytes:
    if not (key := webhook_key(secret)):
        raise Unsendable("the webhook's secret is not whsec_ followed by base64")
    return key
