"""Sends each text through Twilio, at the rate, and at most twice."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from datetime import UTC, datetime
from functools import partial
from math import ceil

import httpx
import trio
from attrs import evolve

from actors.delivery.attempts import Attempts
from actors.delivery.breaker import Breaker, Suspects
from actors.delivery.copies import SPENT, CopyLimit
from actors.delivery.findings import Finding
from actors.delivery.limiter import RateLimiter
from actors.media.sms.account import Account
from actors.media.sms.codes import ADVICE, BAD_SENDER, NO_ROUTE, outcome_of_reply
from actors.media.sms.segments import size_of
from actors.media.sms.settings import SmsSettings
from actors.media.sms.texts import text_of
from actors.rules.policy.gate import Reason
from actors.transport.client import Transport
from actors.transport.replies import unanswered
from actors.transport.settings import OutboundSettings
from storage.connection.database import Database
from storage.records import Address, Delivery, Outcome, Verdict

# Twilio cannot merge repeats, and each is billed.
MOST_COPIES = 2
# The most seconds that Twilio can be asked to keep a text in its queue.
LONGEST_VALIDITY = 36_000


class SmsCourier:
    def __init__(
        self,
        settings: SmsSettings,
        account: Account | None,
        outbound: OutboundSettings,
        database: Database,
        callback_url: str | None,
    ) -> None:
        missing = None if account else "sms.twilio.account_sid is not set"
        self.health = Breaker("twilio", missing=missing)
        self._account = account
        self._max_segments = settings.max_segments
        self._callback_url = callback_url
        self._transport = Transport(outbound, guarded=False)
        self._pacer = RateLimiter(settings.twilio.rate)
        self._copies = CopyLimit(database, MOST_COPIES)
        self._suspects = Suspects()

    def connect(self) -> AbstractAsyncContextManager[object]:
        return self._transport.connect()

    def allowance(self, platform: str, concurrency_key: str) -> int | None:
        return self.health.allowance()

    async def deliver(self, batch: Sequence[Delivery[Address]], attempts: Attempts) -> None:
        async def attempt(send: Delivery[Address]) -> None:
            with attempts.isolated(send):
                attempts.report(send, await self._attempt(send, attempts))

        async with trio.open_nursery() as nursery:
            for send in batch:
                nursery.start_soon(attempt, send)
                await trio.lowlevel.checkpoint()  # Cutting a long text takes a few milliseconds.

    async def check(self, account: Account) -> Finding:
        """Posts a text to nobody, which Twilio refuses only after it has checked who we are."""
        async with self.connect():
            outcome = await self._post(account, {})
        if outcome.verdict is Verdict.DROP and outcome.reason == "http_400":
            return Finding("twilio", True, "the account SID and auth token are accepted")
        fix = "check sms.twilio.base_url, [outbound] and the network, then try again"
        if outcome.verdict is Verdict.PAUSED:
            fix = "copy sms.twilio.account_sid and auth_token from Twilio's console"
        detail = ": ".join(filter(None, (outcome.reason, outcome.reply)))
        return Finding("twilio", False, detail or "the answer was not Twilio's", fix)

    async def _attempt(self, send: Delivery[Address], attempts: Attempts) -> Outcome:
        if self._account is None:
            return Outcome(Verdict.CANCELLED, Reason.PROVIDER_UNCONFIGURED)
        if self._copies.is_spent(send):
            return SPENT
        text = text_of(send.content, send.brand.app_url, self._max_segments)
        if not text:
            return Outcome(Verdict.DROP, "empty_text")

        await self._pacer.acquire(send.priority, size_of(text).segments)
        if obstacle := await attempts.last_check(send):
            return obstacle
        if self.health.allowance() == 0:
            return Outcome(Verdict.DEFERRED, "provider_paused", retry_after=self.health.probe_in)
        fields = {**self._account.sender, "To": send.target.address, "Body": text}
        if send.expires_at:
            if (left := ceil((send.expires_at - datetime.now(UTC)).total_seconds())) < 1:
                return Outcome(Verdict.CANCELLED, Reason.EXPIRED)
            if left < LONGEST_VALIDITY:
                fields["ValidityPeriod"] = str(left)
        if self._callback_url:
            # A callback may come before the reply that has Twilio's id, or in place of it.
            query = f"send={send.id}-{send.target.message_id}"
            fields["StatusCallback"] = f"{self._callback_url}?{query}"
        post = partial(self._post, self._account, fields, partial(attempts.leaving, send))
        return await self._copies.attempt(send, partial(self._send, send.id, post))

    async def _send(self, delivery_id: int, post: Callable[[], Awaitable[Outcome]]) -> Outcome:
        began = trio.current_time()
        outcome = await post()
        if outcome.verdict is Verdict.SENT:
            self._suspects.taken(began)
        elif outcome.reason == BAD_SENDER and self._suspects.blames(delivery_id):
            # Twilio says the same of a good sender that may not text this one's country.
            outcome = Outcome(NO_ROUTE.verdict, NO_ROUTE.reason, outcome.reply)
        self.health.observe(outcome)
        if advice := ADVICE.get(outcome.reason or ""):
            self.health.advise(advice)
        if outcome.reason == "rate_limited":
            self._pacer.slow_down()
            self._pacer.hold(outcome.retry_after)
        if outcome.verdict is Verdict.PAUSED:
            return evolve(outcome, retry_after=self.health.probe_in)
        return outcome

    async def _post(
        self, account: Account, fields: dict[str, str], on_start: Callable[[], None] = lambda: None
    ) -> Outcome:
        try:
            response = await self._transport.handle_async_request(account.request(fields), on_start)
        except httpx.TransportError as error:
            return unanswered(error)
        return outcome_of_reply(response, hide=(account.auth_token, fields.get("To", "")))
