"""Twilio: one request for each text, and signed callbacks."""

import base64
import re
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from math import ceil
from typing import ClassVar
from urllib.parse import urlencode, urlsplit
from uuid import UUID

import httpx
import trio
from attrs import frozen

from actors.delivery.breaker import Suspects
from actors.delivery.findings import Finding
from actors.delivery.hooks import HookCall
from actors.delivery.provider import Context, Limits, Provider
from actors.delivery.tracking import TrackingEvent
from actors.media.sms.numbers import hash_of_typed, normalise_number
from actors.media.sms.providers.twilio import callbacks
from actors.media.sms.providers.twilio.codes import (
    BAD_SENDER,
    CODES,
    NO_ROUTE,
    Codes,
    outcome_of_reply,
)
from actors.media.sms.segments import size_of
from actors.media.sms.texts import Text
from actors.rules.policy.gate import Reason
from actors.transport.requests import configured_url, parse_url, post
from storage.records import Outcome, Verdict
from supervision.settings import SettingError, optional, positive, secret

# The most seconds that Twilio can be asked to keep a text in its queue.
LONGEST_VALIDITY = 36_000
# A short code, or a name of up to 11 characters.
_OTHER_SENDER = re.compile(r"[0-9]{3,8}|(?=.*[A-Za-z])[A-Za-z0-9 &_+-]{1,11}")


@frozen(kw_only=True)
class TwilioSettings:
    account_sid: str | None = optional()
    auth_token: str | None = secret()
    sender: str | None = optional(key="from")
    messaging_service_sid: str | None = optional()
    rate: float = positive(1, at_most=10_000)
    whatsapp_from: str | None = optional()
    whatsapp_rate: float = positive(80, at_most=10_000)
    base_url: str = "https://api.twilio.com"


class Twilio(Provider[Text]):
    name = "twilio"
    Settings = TwilioSettings
    sends_with, verifies_with = "account_sid", "auth_token"
    hook = callbacks.HOOK
    codes: ClassVar[Codes] = CODES
    settings_to_check: ClassVar = {
        "bad_callback_url": "http.public_url",
        "(bad|no)_sender": "sms.twilio.from or messaging_service_sid",
        "unknown_account": "sms.twilio.account_sid and messaging_service_sid",
        "daily_limit": "the daily limit of your Twilio account",
        "account_suspended": "your account's balance and standing, in Twilio's console",
        "http_(3..|40[457])": "sms.twilio.base_url and [outbound]",
        "": "sms.twilio.account_sid and auth_token",
    }

    def __init__(self, settings: TwilioSettings, context: Context) -> None:
        super().__init__(settings, context)
        # Each repeat is billed. At the usual rate, a few long texts take over half a minute.
        self.limits = Limits(rate=settings.rate, unconfirmed_attempts=2, longest_wait=60)
        sid = _sid("account_sid", settings.account_sid, "AC", "the Account SID")
        self._auth_token = (settings.auth_token or "").strip()
        if not re.fullmatch("[!-~]+", self._auth_token):
            raise SettingError("auth_token", "must be the Auth Token in Twilio's console")
        self.sender = _sender(settings)
        base_url = configured_url("base_url", settings.base_url)
        self._url = parse_url(f"{base_url}/2010-04-01/Accounts/{sid}/Messages.json")
        credentials = base64.b64encode(f"{sid}:{self._auth_token}".encode()).decode()
        self._headers = httpx.Headers(
            {
                "authorization": f"Basic {credentials}",
                "content-type": "application/x-www-form-urlencoded",
            }
        )
        self._callback_url = _if_callable(context.hook_url)
        self._suspects = Suspects()

    @classmethod
    def can_send(cls, settings: TwilioSettings) -> bool:
        """Any of its keys will do, so that a section which is half filled in is refused."""
        senders = settings.sender, settings.messaging_service_sid
        if settings.whatsapp_from:  # The account may be for WhatsApp alone.
            return any(senders)
        return any((settings.account_sid, settings.auth_token, *senders))

    @property
    def takes_webhooks(self) -> bool:
        return self._callback_url is not None

    def cost(self, message: Text) -> int:
        return size_of(message.body).segments

    def fields_of(self, message: Text) -> dict[str, str]:
        return {"To": message.to, "Body": message.body}

    async def send(self, message: Text, leaving: Callable[[], None]) -> Outcome:
        fields = self.sender | self.fields_of(message)
        if message.expires_at:
            if (left := ceil((message.expires_at - datetime.now(UTC)).total_seconds())) < 1:
                return Outcome(Verdict.CANCELLED, Reason.EXPIRED)
            if left < LONGEST_VALIDITY:
                fields["ValidityPeriod"] = str(left)
        if self._callback_url:
            # A callback may come before the reply that has Twilio's id, or in place of it.
            fields["StatusCallback"] = f"{self._callback_url}?send={message.reference}"
        began = trio.current_time()
        outcome = await self._post(fields, leaving)
        if outcome.verdict is Verdict.SENT:
            self._suspects.taken(began)
        elif outcome.reason == BAD_SENDER and self._suspects.blames(message.reference):
            # Twilio says the same of a good sender that may not text this one's country.
            return Outcome(NO_ROUTE.verdict, NO_ROUTE.reason, outcome.reply)
        return outcome

    def advice_on(self, outcome: Outcome) -> str | None:
        advised = (each for each in self.codes.values() if each.advice)
        return next(
            (f"{c.reason}: {c.advice}" for c in advised if c.reason == outcome.reason), None
        )

    async def read_webhook(self, call: HookCall) -> Sequence[TrackingEvent]:
        return callbacks.read(call, self._auth_token, self._callback_url or "", self.codes)

    def hash_of(self, address: str) -> UUID | None:
        return hash_of_typed(address)

    async def check(self) -> Finding:
        """Posts a text to nobody, which Twilio refuses only after it has checked who we are."""
        outcome = await self._post({})
        if outcome.verdict is Verdict.DROP and outcome.reason == "http_400":
            return Finding("twilio", True, "the account SID and auth token are accepted")
        fix = "check sms.twilio.base_url, [outbound] and the network, then try again"
        if outcome.verdict is Verdict.PAUSED:
            fix = "copy sms.twilio.account_sid and auth_token from Twilio's console"
        return Finding("twilio", False, outcome.error or "the answer was not Twilio's", fix)

    async def _post(
        self, fields: Mapping[str, str], leaving: Callable[[], None] = lambda: None
    ) -> Outcome:
        request = post(self._url, self._headers, urlencode(fields).encode(), once=True)
        reply = await self.context.network.call(request, leaving)
        if isinstance(reply, Outcome):
            return reply
        return outcome_of_reply(
            reply, hide=(self._auth_token, fields.get("To", "")), codes=self.codes
        )


def _if_callable(url: str | None) -> str | None:
    """None for one that Twilio cannot call, since it would refuse every text that names it."""
    host = urlsplit(url or "").hostname
    return None if not host or host == "localhost" or "_" in host else url


def _sid(key: str, text: str | None, prefix: str, what: str) -> str:
    sid = (text or "").strip()
    if not re.fullmatch(prefix + "[0-9a-fA-F]{32}", sid):
        raise SettingError(key, f"must be {what}: {prefix} and 32 hex digits")
    return sid


def _sender(settings: TwilioSettings) -> dict[str, str]:
    """With both, Twilio uses that number of the service."""
    fields = {}
    if service := settings.messaging_service_sid:
        fields["MessagingServiceSid"] = _sid("messaging_service_sid", service, "MG", "its SID")
    if given := (settings.sender or "").strip():
        if not (sender := given if _OTHER_SENDER.fullmatch(given) else normalise_number(given)):
            raise SettingError(
                "from",
                'must be an international number such as "+14155550100", a short code, '
                "or a name of up to 11 characters",
            )
        fields["From"] = sender
    if not (fields or settings.whatsapp_from):
        raise SettingError("from", "is missing; set it, or messaging_service_sid")
    return fields
