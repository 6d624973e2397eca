"""SendGrid, which takes an email as JSON, and signs its webhooks with ECDSA."""

import base64
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from email.parser import HeaderParser
from typing import Any, ClassVar

import httpx
from attrs import frozen
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import load_der_public_key

from actors.delivery.findings import Finding
from actors.delivery.hooks import Hook, HookCall, HookRefused
from actors.delivery.provider import Context
from actors.delivery.tracking import Fate, TrackingEvent
from actors.media.email.content.attachments import Stored
from actors.media.email.content.letters import Letter
from actors.media.email.content.mime import Pieces
from actors.media.email.envelope.files import Attachment
from actors.media.email.providers import api, webhooks
from actors.media.email.providers.webhooks import dig, list_at, text_at
from actors.media.email.replies.inbound import InboundEmail
from actors.rules.parsing.named_addresses import NamedAddress
from actors.runtime.offload import compute
from actors.transport.replies import json_object
from storage.records import Outcome, Verdict
from supervision.settings import SettingError, optional, positive, secret

SIGNATURE = "x-twilio-email-event-webhook-signature"
TIMESTAMP = "x-twilio-email-event-webhook-timestamp"
# It repeats an event for one day, and inbound mail for three.
RETRY_HOURS = 73
UNTRACKED = {
    "click_tracking": {"enable": False, "enable_text": False},
    **{
        each: {"enable": False} for each in ("open_tracking", "subscription_tracking", "ganalytics")
    },
}
SMTP_FILTERS = ("clicktrack", "opentrack", "subscriptiontrack", "ganalytics")


@frozen(kw_only=True)
class SendGridSettings:
    api_key: str | None = secret()
    webhook_public_key: str | None = optional()
    inbound_public_key: str | None = optional()
    base_url: str | None = optional()
    rate: float = positive(50, at_most=10_000)


class SendGrid(api.ApiProvider):
    name = "sendgrid"
    Settings = SendGridSettings
    sends_with, verifies_with = "api_key", "webhook_public_key"
    hook = Hook(
        name=name,
        summary="Take signed events or an inbound email from SendGrid",
        needs="email.sendgrid.webhook_public_key",
        signature_headers=(SIGNATURE, TIMESTAMP),
        body_schema={"type": "array", "items": {"type": "object"}},
        largest_body=webhooks.LARGEST_CALL,
    )
    settings_to_check: ClassVar = {
        "sender": "email.from, whose domain SendGrid must have verified",
        "credits": "the quota of your SendGrid plan",
        "": "email.sendgrid.api_key, which needs the permission Mail Send",
    }
    largest_body = 30 * 10**6
    refusals: ClassVar = {r"40[03] from\b|403.*Sender Identity": api.BAD_SENDER}

    def __init__(self, settings: SendGridSettings, context: Context) -> None:
        super().__init__(settings, context, "https://api.sendgrid.com")
        self._login = {"Authorization": f"Bearer {api.credential('api_key', settings.api_key)}"}
        self.send_url = f"{self.url}/v3/mail/send"
        self.send_headers = self._login | {"Content-Type": "application/json"}
        self._keys = [
            _public_key(key, text)
            for key in ("webhook_public_key", "inbound_public_key")
            if (text := getattr(settings, key))
        ]

    @classmethod
    def is_set_up(cls, settings: SendGridSettings) -> bool:
        return super().is_set_up(settings) or bool(settings.inbound_public_key)

    @property
    def takes_webhooks(self) -> bool:
        return bool(self._keys)

    def body_of(self, letter: Letter) -> Pieces:
        readers = {"to": [letter.to], "cc": letter.cc, "bcc": letter.bcc}
        texts = {"text/plain": letter.text, "text/html": letter.html}
        if part := letter.calendar:
            texts[f"text/calendar; method={part.method}"] = part.text  # It refuses a charset here.
        reply_to = list(map(_person, letter.reply_to))
        email = {
            "personalizations": [
                {
                    key: [{"email": each} for each in given]
                    for key, given in readers.items()
                    if given
                }
            ],
            "from": _person(letter.sender),
            **({"reply_to": reply_to[0]} if len(reply_to) == 1 else {"reply_to_list": reply_to}),
            "subject": letter.subject,
            "content": [{"type": kind, "value": text} for kind, text in texts.items() if text],
            "headers": {**letter.headers, "Message-ID": letter.message_id},
            "custom_args": {api.TAG: letter.reference},
            "tracking_settings": UNTRACKED,
        }
        files = [(_file(each), Stored.of(each)) for each in letter.attachments]
        return api.json_with_files(email, "attachments", "content", files)

    def smtp_headers(self, reference: str) -> dict[str, str]:
        filters = {each: {"settings": {"enable": 0}} for each in SMTP_FILTERS}
        return {"X-SMTPAPI": json.dumps({"unique_args": {api.TAG: reference}, "filters": filters})}

    def id_in(self, response: httpx.Response) -> object:
        return response.headers.get("x-message-id")

    def error_in(self, response: httpx.Response) -> tuple[object, object]:
        error = dig(json_object(response), "errors", 0)
        return dig(error, "field"), dig(error, "message")

    def read(self, response: httpx.Response, letter: Letter) -> Outcome:
        if response.status_code == httpx.codes.ACCEPTED and not self.id_in(response):
            return Outcome(Verdict.SENT)  # Only the status is promised.
        return super().read(response, letter)

    async def check(self) -> Finding:
        reply = await self.context.network.get(f"{self.url}/v3/scopes", self._login)
        if isinstance(reply, Outcome) or "scopes" not in (body := json_object(reply)):
            return self.failed_check(reply)
        if "mail.send" not in list_at(body, "scopes"):
            fix = "give the key in email.sendgrid.api_key the permission Mail Send"
            return Finding(self.name, False, "the API key may not send mail", fix)
        return Finding(self.name, True, "the API key is accepted, and may send mail")

    async def read_webhook(self, call: HookCall) -> Sequence[TrackingEvent]:
        webhooks.check_age(call.headers.get(TIMESTAMP, ""), RETRY_HOURS)
        return await compute(self._read, call, size=len(call.body))

    def _read(self, call: HookCall) -> list[TrackingEvent]:
        if not self._is_signed(call):
            raise HookRefused(401, "the signature was refused")
        if webhooks.is_form(call):
            return [_inbound(webhooks.read_form(call))]
        return [
            webhooks.report(
                fate,
                text_at(event, "email"),
                text_at(event, "sg_message_id").partition(".")[0],
                text_at(event, api.TAG),
                text_at(event, "reason"),
            )
            for event in list_at(webhooks.read_json(call.body))
            if (fate := _fate(event))
        ]

    def _is_signed(self, call: HookCall) -> bool:
        signed = call.headers[TIMESTAMP].encode() + call.body
        for key in self._keys:
            with suppress(InvalidSignature, ValueError):
                signature = base64.b64decode(call.headers.get(SIGNATURE, ""))
                key.verify(signature, signed, ec.ECDSA(hashes.SHA256()))
                return True
        return False


def _person(named: NamedAddress) -> dict[str, str]:
    return {"email": named.address} | ({"name": named.name} if named.name else {})


def _file(file: Attachment) -> dict[str, str]:
    # It refuses a type with parameters, such as a charset.
    fields = {"filename": file.filename, "type": file.content_type.partition(";")[0].strip()}
    inline = {"disposition": "inline", "content_id": file.content_id} if file.content_id else {}
    return fields | inline


def _public_key(key: str, text: str) -> ec.EllipticCurvePublicKey:
    with suppress(ValueError, UnsupportedAlgorithm):
        found = load_der_public_key(base64.b64decode(re.sub(r"-----[A-Z ]+-----", "", text)))
        if isinstance(found, ec.EllipticCurvePublicKey):
            return found
    raise SettingError(key, "must be the verification key that SendGrid shows, which starts MFkw")


def _fate(event: Any) -> Fate | None:
    match event:
        case {"event": "delivered"}:
            return Fate.DELIVERED
        case {"event": "spamreport"}:
            return Fate.COMPLAINED
        case {"event": "bounce", "type": "blocked" | "expired"}:
            return Fate.FAILED
        case {"event": "bounce"} | {"event": "dropped", "reason": "Bounced Address" | "Invalid"}:
            return Fate.BOUNCED
        case {"event": "dropped"}:
            return Fate.FAILED
    return None


def _inbound(form: webhooks.Form) -> InboundEmail:
    envelope = webhooks.read_json(form.text("envelope") or "{}")
    recipients = [text_at(each) for each in list_at(envelope, "to")]
    if raw := form.fields.get("email") or form.fields.get("rawEmail"):
        return InboundEmail(raw, recipients)
    charsets = webhooks.read_json(form.text("charsets") or "{}")
    text, html = (form.text(name, dig(charsets, name)) for name in ("text", "html"))
    headers = HeaderParser().parsestr(form.text("headers")).raw_items()
    return InboundEmail(webhooks.rebuilt(headers, text, html, form.files), recipients)
