"""Resend: batches that are safe to repeat, and signed events."""

from collections.abc import Sequence
from typing import ClassVar

import httpx
from attrs import frozen

from actors.delivery.account import Account, BatchProvider, Send
from actors.delivery.findings import Finding
from actors.delivery.hooks import HookCall
from actors.delivery.provider import Context, Limits
from actors.delivery.tracking import TrackingEvent
from actors.media.email.content.letters import Letter
from actors.media.email.providers.base import EmailProvider
from actors.media.email.providers.resend import events
from actors.media.email.providers.resend.batches import Batches, Mail
from actors.media.email.providers.resend.client import Client
from actors.media.email.providers.webhooks import text_at
from actors.transport.requests import configured_url
from storage.records import Outcome
from supervision.settings import positive, secret


@frozen(kw_only=True)
class ResendSettings:
    api_key: str | None = secret(env="RESEND_API_KEY")
    base_url: str = "https://api.resend.com"
    rate: float = positive(10, at_most=10_000)
    webhook_secret: str | None = secret()


class Resend(EmailProvider, BatchProvider[Letter]):
    name = "resend"
    Settings = ResendSettings
    sends_with, verifies_with = "api_key", "webhook_secret"
    hook = events.HOOK
    settings_to_check: ClassVar = {
        "domain|from|testing emails": "email.from, whose domain Resend must have verified",
        "quota": "the quota of your Resend plan",
        "": "email.resend.api_key",
    }

    def __init__(self, settings: ResendSettings, context: Context) -> None:
        super().__init__(settings, context)
        self.limits = Limits(rate=settings.rate, unconfirmed_attempts=None)
        if settings.api_key:
            self._client = Client(settings.api_key, settings.base_url, context)
            self._batches = Batches(self._client, context.database, context.batch_size)
        if settings.webhook_secret:
            self._verifier = events.verifier(settings.webhook_secret)

    async def send_batch(self, sends: Sequence[Send[Letter]], account: Account[Letter]) -> None:
        await self._batches.send(
            [
                Mail(each.delivery, each.message, each.attempts, each.on_end, account)
                for each in sends
            ]
        )

    def advice_on(self, outcome: Outcome) -> str | None:
        if (outcome.reason or "").startswith(f"HTTP {httpx.codes.UNAVAILABLE_FOR_LEGAL_REASONS}"):
            return "Resend holds some email to be a security risk; ask it why"
        return None

    async def read_webhook(self, call: HookCall) -> Sequence[TrackingEvent]:
        event = events.verified(self._verifier, call)
        if text_at(event, "type") != "email.received":
            return events.reports(event)
        url = configured_url("base_url", self.settings.base_url)
        api_key = (self.settings.api_key or "").strip()
        return [await events.received(event, self.context.network, url, api_key)]

    def smtp_headers(self, reference: str) -> dict[str, str]:
        return {events.REFERENCE_HEADER: reference}

    async def check(self) -> Finding:
        return await self._client.check()
