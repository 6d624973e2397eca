"""Resend's word that an address bounces, that its owner complained, or that an email never left.

An email with copies has one event for each of its readers, which names only that one in `to`.
"""

import json
from typing import Any

import structlog
from standardwebhooks import Webhook, WebhookVerificationError

from actors.delivery.hooks import HookCall, HookRefused
from actors.rules.parsing.addresses import address_hash, normalise_address
from actors.rules.parsing.encoding import webhook_key
from actors.transport.replies import excerpt, provider_id
from storage.delivery import email_batches
from storage.directory import opt_outs
from supervision.settings import SettingError

log = structlog.get_logger()

SHORTEST_KEY = 16
BOUNCED = "bounced"


class ResendReceiver:
    def __init__(self, secret: str) -> None:
        key = webhook_key(secret)
        if len(key) < SHORTEST_KEY:
            problem = "must be the whsec_… secret that Resend shows"
            raise SettingError("resend.webhook_secret", problem)
        self._verifier = Webhook(key)

    async def __call__(self, call: HookCall) -> None:
        self._verify(call)
        try:
            event = json.loads(call.body)
        except (ValueError, RecursionError):
            raise HookRefused(400, "the body is not JSON") from None
        hashes = [address_hash(address) for address in _recipients(event)]
        if reason := _reason_to_suppress(event):
            await opt_outs.suppress(call.database, hashes, reason)
            log.info("addresses suppressed", reason=reason, count=len(hashes))
        failure = _failure(event)
        if failure and not await email_batches.mark_failed(call.database, *failure, hashes):
            # The event has overtaken the answer to our own call. Resend delivers it again.
            raise HookRefused(503, "this email is not recorded as sent yet")

    def _verify(self, call: HookCall) -> None:
        headers = {
            f"webhook-{name}": call.headers.get(f"svix-{name}", "")
            for name in ("id", "timestamp", "signature")
        }
        try:
            self._verifier.verify(call.body, headers, json_parse=False)
        except WebhookVerificationError as error:
            raise HookRefused(401, f"the signature was refused: {error}") from None


def _reason_to_suppress(event: Any) -> str | None:
    match event:
        case {"type": "email.complained"}:
            return "complaint"
        case {"type": "email.bounced", "data": {"bounce": {"type": str(kind)}}}:
            return "bounce" if kind.lower() == "permanent" else None
    return None


def _failure(event: Any) -> tuple[str, str] | None:
    """Resend's id for an email that will not reach this reader, and the error to record."""
    match event:
        case {"type": str(kind), "data": {"email_id": str(given)} as data} if (
            email_id := provider_id(given)
        ):
            if _reason_to_suppress(event) == "bounce":
                return email_id, BOUNCED
            if kind in ("email.failed", "email.suppressed"):
                match data:
                    case {"failed": {"reason": str(why)}} | {"suppressed": {"message": str(why)}}:
                        return email_id, f"{kind}: {excerpt(why)}"
                return email_id, kind
    return None


def _recipients(event: Any) -> list[str]:
    match event:
        case {"data": {"to": list(given)}}:
            pass
        case {"data": {"to": str(only)}}:
            given = [only]
        case _:
            given = []
    # Not `parseaddr`, which recurses into each "(" and ":" until the stack runs out.
    bare = (text.rpartition("<")[2].strip("> ") for text in given if isinstance(text, str))
    return [address for address in map(normalise_address, bare) if address]
