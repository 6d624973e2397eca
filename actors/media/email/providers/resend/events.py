"""Resend's word that an email arrived, bounced or never left, or that its reader complained.

An email with copies has one event for each of its readers, which names only that one in `to`.
"""

from typing import Any
from urllib.parse import quote

from standardwebhooks import Webhook, WebhookVerificationError

from actors.delivery.hooks import Hook, HookCall, HookRefused
from actors.delivery.tracking import Fate, Report
from actors.media.email.providers import webhooks
from actors.media.email.providers.webhooks import dig, list_at, text_at
from actors.media.email.replies.inbound import LARGEST_EMAIL, InboundEmail
from actors.rules.parsing.encoding import webhook_key
from actors.transport.network import Network
from actors.transport.replies import excerpt, provider_id
from storage.records import Outcome, Verdict
from supervision.settings import SettingError

SHORTEST_KEY = 16
# Of mail that goes by its SMTP server. Events repeat the headers that it does not know.
REFERENCE_HEADER = "X-Tocsin-Reference"
HOOK = Hook(
    name="resend",
    summary="Take a signed report or notice of an inbound email from Resend",
    needs="email.resend.webhook_secret",
    signature_headers=("svix-id", "svix-timestamp", "svix-signature"),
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
    return webhooks.read_json(call.body)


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
    headers = {text_at(x, "name").lower(): text_at(x, "value") for x in list_at(data, "headers")}
    reference = headers.get(REFERENCE_HEADER.lower())
    return [Report(fate, each, email_id, reference, failure) for each in readers]


async def received(event: Any, network: Network, base_url: str, api_key: str) -> InboundEmail:
    """The event only names the email. Fetching it needs a key with full access."""
    url = f"{base_url}/emails/receiving/{quote(text_at(event, 'data', 'email_id'), safe='')}"
    reply = await network.get(url, {"Authorization": f"Bearer {api_key}"}, LARGEST_EMAIL)
    mail = webhooks.read_json(webhooks.fetched("Resend", reply))
    if signed_url := text_at(mail, "raw", "download_url"):
        raw = webhooks.fetched("Resend", await network.get(signed_url, None, LARGEST_EMAIL))
    else:
        names = given if isinstance(given := dig(mail, "headers"), dict) else ()
        headers = {name.lower(): text_at(given, name) for name in names}
        headers = {name: text_at(mail, name) for name in ("from", "subject")} | headers
        raw = webhooks.rebuilt(headers.items(), text_at(mail, "text"), text_at(mail, "html"))
    recipients = list_at(mail, "received_for") + list_at(event, "data", "to")
    has_failed = text_at(mail, "authentication", "dmarc").lower() == "fail"
    return InboundEmail(raw, list(map(text_at, recipients)), has_failed)


def _why(data: Any) -> str | None:
    match data:
        case {"failed": {"reason": str(why)}} | {"suppressed": {"message": str(why)}}:
            return excerpt(why)
    return None
