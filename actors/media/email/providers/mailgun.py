"""Mailgun, which takes an email as MIME, and whose webhooks sign a token but not their body."""

import base64
import hmac
import json
import re
import secrets
from collections.abc import Sequence
from typing import Any, ClassVar

import httpx
from attrs import evolve, frozen

from actors.delivery.findings import Finding
from actors.delivery.hooks import Hook, HookCall, HookRefused
from actors.delivery.provider import Context
from actors.delivery.tracking import Fate, Nonce, TrackingEvent
from actors.media.email.content import mime
from actors.media.email.content.letters import Letter
from actors.media.email.providers import api, webhooks
from actors.media.email.providers.webhooks import dig, list_at, text_at
from actors.media.email.replies.inbound import InboundEmail
from actors.runtime.offload import compute
from actors.transport.replies import json_object
from storage.records import Outcome, Verdict
from supervision.settings import SettingError, optional, positive, secret

REGIONS = {"us": "https://api.mailgun.net", "eu": "https://api.eu.mailgun.net"}
RETRY_HOURS = 9
SIGNED = ("timestamp", "token", "signature")
WAIT = re.compile(r"after (\d{1,4}) seconds")


@frozen(kw_only=True)
class MailgunSettings:
    api_key: str | None = secret()
    domain: str | None = optional()
    region: str = "us"
    webhook_signing_key: str | None = secret()
    base_url: str | None = optional()
    rate: float = positive(50, at_most=10_000)


class Mailgun(api.ApiProvider):
    name = "mailgun"
    Settings = MailgunSettings
    sends_with, verifies_with = "api_key", "webhook_signing_key"
    hook = Hook(
        name=name,
        summary="Take a signed event or an inbound email from Mailgun",
        needs="email.mailgun.webhook_signing_key",
        body_schema={
            "type": "object",
            "properties": {"signature": {"type": "object"}, "event-data": {"type": "object"}},
            "required": ["signature", "event-data"],
        },
        largest_body=webhooks.LARGEST_CALL,
    )
    settings_to_check: ClassVar = {
        "sender": "email.from",
        "limit": "the quota of your Mailgun plan",
        "": "api_key, domain and region in [email.mailgun]",
    }
    largest_body = 25 * 10**6
    refusals: ClassVar = {
        "400: '?from'? parameter": api.BAD_SENDER,
        "400: (Domain .* is not allowed to send|Sandbox subdomains)": api.BAD_ACCOUNT,
    }

    def __init__(self, settings: MailgunSettings, context: Context) -> None:
        if (origin := REGIONS.get(settings.region.strip().lower())) is None:
            raise SettingError("region", 'must be "us" or "eu"')
        super().__init__(settings, context, origin)
        domain = (settings.domain or "").strip().lower()
        if settings.api_key and not re.fullmatch(r"[a-z0-9-]+(\.[a-z0-9-]+)+", domain):
            raise SettingError("domain", 'must be the sending domain, such as "mg.example.org"')
        login = base64.b64encode(f"api:{api.credential('api_key', settings.api_key)}".encode())
        self.send_url = f"{self.url}/v3/{domain}/messages.mime"
        self._boundary = secrets.token_hex(16)
        self.send_headers = {
            "Authorization": f"Basic {login.decode()}",
            "Content-Type": f"multipart/form-data; boundary={self._boundary}",
        }

    def body_of(self, letter: Letter) -> mime.Pieces:
        fields = [("to", each) for each in (letter.to, *letter.copies)]
        fields += [(f"v:{api.TAG}", letter.reference), ("o:tracking", "no")]
        return self._form(fields, mime.encode_with_files(letter))

    def _form(self, fields: Sequence[tuple[str, str]], message: mime.Pieces) -> mime.Pieces:
        opening = f"--{self._boundary}\r\nContent-Disposition: form-data; name="
        head = "".join(f'{opening}"{name}"\r\n\r\n{value}\r\n' for name, value in fields)
        head += f'{opening}"message"; filename="message.eml"\r\n\r\n'
        return [head.encode(), *message, f"\r\n--{self._boundary}--\r\n".encode()]

    def smtp_headers(self, reference: str) -> dict[str, str]:
        return {"X-Mailgun-Variables": json.dumps({api.TAG: reference}), "X-Mailgun-Track": "no"}

    def id_in(self, response: httpx.Response) -> object:
        return text_at(json_object(response), "id").strip("<>")

    def refusal(self, response: httpx.Response) -> Outcome:
        outcome = super().refusal(response)
        wait = WAIT.search(outcome.reply or "")
        return evolve(outcome, retry_after=float(wait[1])) if wait else outcome

    async def check(self) -> Finding:
        """Posts an email for nobody, since a key that may only send can ask nothing else."""
        body = api.joined(self._form([], []))
        reply = await self.context.network.call(api.upload(self.send_url, self.send_headers, body))
        if isinstance(reply, Outcome) or self.refusal(reply).verdict is not Verdict.DROP:
            return self.failed_check(reply)
        return Finding(self.name, True, "the API key and the domain are accepted")

    async def read_webhook(self, call: HookCall) -> Sequence[TrackingEvent]:
        return await compute(self._read, call, size=len(call.body))

    def _read(self, call: HookCall) -> list[TrackingEvent]:
        if webhooks.is_form(call):
            form = webhooks.read_form(call)
            # A repeat of a form may have another boundary, so its values stand for it.
            nonce = self._verify(b"\0".join(form.fields.values()), *map(form.text, SIGNED))
            return [nonce, _inbound(form)]
        body = webhooks.read_json(call.body)
        timestamp = str(dig(body, "signature", "timestamp"))
        token, signature = (text_at(body, "signature", name) for name in SIGNED[1:])
        nonce = self._verify(call.body, timestamp, token, signature)
        return [nonce, *_reports(dig(body, "event-data"))]

    def _verify(self, content: bytes, timestamp: str, token: str, signature: str) -> Nonce:
        webhooks.check_age(timestamp, RETRY_HOURS)
        key = self.settings.webhook_signing_key.strip().encode()
        expected = hmac.digest(key, f"{timestamp}{token}".encode(), "sha256").hex()
        if not hmac.compare_digest(expected.encode(), signature.encode()):
            raise HookRefused(401, "the signature was refused")
        return Nonce.of(expected, content)


def _reports(event: Any) -> list[TrackingEvent]:
    match event:
        case {"event": "delivered"}:
            fate = Fate.DELIVERED
        case {"event": "complained"}:
            fate = Fate.COMPLAINED
        case {"event": "failed", "severity": "permanent"}:
            has_bounced = event.get("reason") in ("bounce", "suppress-bounce")
            fate = Fate.BOUNCED if has_bounced else Fate.FAILED
        case _:
            return []
    ids = (
        text_at(event, "message", "headers", "message-id"),
        text_at(event, "user-variables", api.TAG),
    )
    words = text_at(event, "delivery-status", "message") or text_at(event, "reason")
    return [webhooks.report(fate, text_at(event, "recipient"), *ids, words)]


def _inbound(form: webhooks.Form) -> InboundEmail:
    recipients = [each.strip() for each in form.text("recipient").split(",")]
    if raw := form.fields.get("body-mime"):
        return InboundEmail(raw, recipients)
    pairs = list_at(webhooks.read_json(form.text("message-headers") or "[]"))
    headers = [(text_at(each, 0), text_at(each, 1)) for each in pairs]
    raw = webhooks.rebuilt(headers, form.text("body-plain"), form.text("body-html"), form.files)
    return InboundEmail(raw, recipients)
