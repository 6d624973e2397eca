"""Makes calls to Resend at its pace, and takes note of what its answers say of our account."""

import json
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import partial
from uuid import UUID, uuid4

import httpx
from attrs import evolve

from actors.delivery.attempts import NOT_SENT, Attempts, Batch
from actors.delivery.breaker import Breaker
from actors.delivery.findings import Finding
from actors.delivery.limiter import ConcurrencyLimiter, RateLimiter
from actors.media.email import resend_replies
from actors.media.email.content.attachments import NotSpooled, spooled
from actors.media.email.holds import sender_refused
from actors.media.email.resend_bodies import has_files, sender_of, with_files
from actors.media.email.resend_replies import WRONG_SENDER_REASON, Refusal
from actors.media.email.settings import ResendSettings
from actors.rules.parsing.named_addresses import NamedAddress
from actors.transport.client import Transport
from actors.transport.files import uploads
from actors.transport.requests import configured_url, post
from actors.transport.settings import OutboundSettings
from storage.connection.database import Database
from storage.delivery.deliveries import SENDER_REFUSED
from storage.delivery.email_batches import Call
from storage.records import Outcome, Verdict
from supervision.settings import SettingError

# More would share the same bandwidth, and come closer to their timeouts.
UPLOADS = 6

# An outcome for each position in the frozen batch that was sent, or one for all of them.
Answer = Mapping[int, Outcome] | Refusal


class ResendClient:
    def __init__(
        self,
        settings: ResendSettings,
        outbound: OutboundSettings,
        sender: NamedAddress,
        database: Database,
        health: Breaker,
    ) -> None:
        self._api_key = (settings.api_key or "").strip()
        if not self._api_key or not all("!" <= character <= "~" for character in self._api_key):
            raise SettingError("resend.api_key", "must be the key alone, which starts with re_")
        self._url = configured_url("resend.base_url", settings.base_url) + "/emails"
        self._outbound = outbound
        self._transport = Transport(outbound, guarded=False)
        self._uploads = uploads(outbound)
        self._upload_slots = ConcurrencyLimiter(UPLOADS)
        self._pacer = RateLimiter(settings.rate)
        self._configured_sender = sender.address.lower()
        self._database = database
        self._health = health

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[None]:
        async with self._transport.connect(), self._uploads.connect():
            yield

    async def check(self) -> Finding:
        """Posts an empty batch, which a key that may only send is allowed to do too."""
        async with Transport(self._outbound, guarded=False).connect() as transport:
            try:
                response = await transport.handle_async_request(self._batch(uuid4(), b"[]"))
                answer = resend_replies.read(response, 0)
            except httpx.TransportError as error:
                answer = resend_replies.no_answer(error)
        if not isinstance(answer, Refusal) or answer.outcome.verdict is Verdict.DROP:
            return Finding("resend", True, "the API key is accepted")
        outcome = answer.outcome
        if outcome.verdict is Verdict.RETRY:
            fix = "check email.resend.base_url, [outbound] and the network, then try again"
        elif outcome.verdict is Verdict.DEFERRED:
            fix = "try again; if it lasts, lower email.resend.rate to this daemon's share"
        elif "quota" in (outcome.reason or ""):
            fix = "wait for the quota to renew, raise the plan, or add email.smtp.url to take over"
        else:
            fix = "set email.resend.api_key to a key with sending access, and check base_url"
        detail = ": ".join(filter(None, (outcome.reason, outcome.reply)))
        return Finding("resend", False, detail, fix)

    async def call(self, key: UUID, call: Call, members: Batch, attempts: Attempts) -> Answer:
        """`members` are the emails for whose sake it is made. It is not, if one is stopped."""
        positions, body = call
        answer: list[Outcome] | Refusal
        try:
            response = await self._post(key, body, members, attempts)
        except NotSpooled as error:
            return Refusal(error.outcome, nothing_sent=True)
        except httpx.TransportError as error:
            answer = resend_replies.no_answer(error)
        else:
            if response is None:
                return Refusal(NOT_SENT, nothing_sent=True)
            resend_replies.follow_rate_limit(response, self._pacer)
            if response.status_code == httpx.codes.UNAVAILABLE_FOR_LEGAL_REASONS:
                self._health.advise("Resend holds some email to be a security risk; ask it why")
            answer = resend_replies.read(response, len(positions), is_batch=not has_files(body))

        if isinstance(answer, Refusal):
            if answer.of_sender:
                answer = evolve(answer, outcome=self._of_sender(body, answer.outcome))
            self._observe([answer.outcome])
            return answer
        outcomes = [
            self._of_sender(body, each) if each.reason == WRONG_SENDER_REASON else each
            for each in answer
        ]
        self._observe(outcomes)
        return dict(zip(positions, outcomes, strict=True))

    async def _post(
        self, key: UUID, body: bytes, members: Batch, attempts: Attempts
    ) -> httpx.Response | None:
        priority = members[0].priority

        async def in_turn(transport: Transport, request: httpx.Request) -> httpx.Response | None:
            await self._pacer.acquire(priority)
            if await attempts.last_check(*members):
                return None
            return await transport.handle_async_request(
                request, partial(attempts.leaving, *members)
            )

        if not has_files(body):
            return await in_turn(self._transport, self._batch(key, body))
        async with (
            self._upload_slots.take(priority),
            spooled(self._database, with_files(body)) as file,
        ):
            # The batch endpoint takes no attachments.
            request = post(httpx.URL(self._url), httpx.Headers(self._headers(key)), b"", file=file)
            return await in_turn(self._uploads, request)

    def _of_sender(self, body: bytes, outcome: Outcome) -> Outcome:
        """Only a refusal of `email.from` is a fault of the whole account."""
        is_ours = sender_of(json.loads(body)[0]) == self._configured_sender
        return outcome if is_ours else sender_refused("Resend", outcome.reply)

    def _observe(self, outcomes: Sequence[Outcome]) -> None:
        if telling := [each for each in outcomes if each.reason != SENDER_REFUSED]:
            worst = next((each for each in telling if each.verdict is Verdict.PAUSED), telling[0])
            self._health.observe(worst)
            if worst.verdict is Verdict.DEFERRED:
                self._pacer.hold(worst.retry_after)

    def _batch(self, key: UUID, body: bytes) -> httpx.Request:
        headers = self._headers(key) | {"X-Batch-Validation": "permissive"}
        return httpx.Request("POST", f"{self._url}/batch", headers=headers, content=body)

    def _headers(self, key: UUID) -> dict[str, str]:
        return {
            "Authorization": f"Bearer {self._api_key}",
            "Content-Type": "application/json",
            "Idempotency-Key": str(key),
        }
