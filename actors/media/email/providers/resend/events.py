"""Resend's word that an email arrived, bounced or never left, or that its reader complained.

An email with copies has one event for each of its readers, which names only that one in `to`.
"""

import json
from typing import Any

from standardwebhooks import Webhook, WebhookVerificationError

from actors.delivery.hooks import Hook, HookCall, HookRefused
from actors.delivery.tracking import Fate, Report
from actors.rules.parsing.encoding import webhook_key
from actors.transport.replies import excerpt, provider_id
from storage.records import Outcome, Verdict
from supervision.settings import SettingError

SHORTEST_KEY = 16
HOOK = Hook(
    name="resend",
    summary="Take a signed bounce, complaint or failure from Resend",
    needs="email.resend.webhook_secret",
    signature_headers=("svix-id", "svix-timestamp", "svix-signature"),
    media_type="application/json",
    body_schema={
        "type": "object",
        "properties": {"type": {"type": "string"}, "data": {"type": "object"}},
        "required": ["type", "data"],
    },
)


def verifier(secret: str) -> Webhook:
    if len(key := webhook_key(secret)) < SHORTEST_KEY:
        raise SettingError("webhook_secret", "must be the whsec_… secret that Resend shows")
    return Webhook(key)


def verified(verifier: Webhook, call: HookCall) -> Any:
    names = "id", "timestamp", "signature"
    headers = {f"webhook-{name}": call.headers.get(f"svix-{name}", "") for name in names}
    try:
        verifier.verify(call.body, headers, json_parse=False)
    except WebhookVerificationError as error:
        raise HookRefused(401, f"the signature was refused: {error}") from None
    try:
        return json.loads(call.body)
    except (ValueError, RecursionError):
        raise HookRefused(400, "the body is not JSON") from None


def reports(event: Any) -> list[Report]:
    failure = None
    match event:
        case {"type": "email.delivered", "data": dict(data)}:
            fate = Fate.DELIVERED
        case {"type": "email.complained", "data": dict(data)}:
            fate = Fate.COMPLAINED
        case {"type": "email.bounced", "data": {"bounce": {"type": str(kind)}} as data} if (
            kind.lower() == "permanent"
        ):
            fate = Fate.BOUNCED
        case {"type": "email.failed" | "email.suppressed" as kind, "data": dict(data)}:
            fate, failure = Fate.FAILED, Outcome(Verdict.DROP, kind, _why(data))
        case _:
            return []
    to, given_id = data.get("to"), data.get("email_id")
    email_id = provider_id(given_id) if isinstance(given_id, str) else None
    readers = [each for each in (to if isinstance(to, list) else [to]) if isinstance(each, str)]
    return [Report(fate, each, email_id, failure=failure) for each in readers]


def _why(data: Any) -> str | None:
    match data:
        case {"failed": {"reason": str(why)}} | {"suppressed": {"message": str(why)}}:
            return excerpt(why)
    return None
