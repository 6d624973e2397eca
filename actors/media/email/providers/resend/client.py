"""Makes calls to Resend at its pace, and takes note of what its answers say of our account."""

import json
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from uuid import UUID, uuid4

import httpx
from attrs import evolve

from actors.delivery.account import Account, Send, check_each_batch
from actors.delivery.attempts import NOT_SENT
from actors.delivery.findings import Finding
from actors.delivery.limiter import ConcurrencyLimiter
from actors.delivery.provider import Context, NotReady
from actors.media.email.content.attachments import spooled
from actors.media.email.content.letters import Letter
from actors.media.email.providers.base import USUAL_SENDER_REFUSED, own_sender_refused
from actors.media.email.providers.resend import replies
from actors.media.email.providers.resend.bodies import has_files, sender_of, with_files
from actors.media.email.providers.resend.replies import Refusal
from actors.transport.requests import configured_url, post
from storage.delivery.deliveries import SENDER_REFUSED
from storage.delivery.email_batches import Call
from storage.records import Outcome, Priority, Verdict
from supervision.settings import SettingError

# More would share the same bandwidth, and come closer to their timeouts.
UPLOADS = 6

# An outcome for each position in the frozen batch that was sent, or one for all of them.
Answer = Mapping[int, Outcome] | Refusal


class Client:
    def __init__(self, api_key: str, base_url: str, context: Context) -> None:
        self._api_key = api_key.strip()
        if not self._api_key or not all("!" <= character <= "~" for character in self._api_key):
            raise SettingError("api_key", "must be the key alone, which starts with re_")
        self._url = configured_url("base_url", base_url) + "/emails"
        self._context = context
        self._upload_slots = ConcurrencyLimiter(UPLOADS)

    async def check(self) -> Finding:
        """Posts an empty batch, which a key that may only send is allowed to do too."""
        answer = replies.read(await self._context.network.call(self._batch(uuid4(), b"[]")), 0)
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
        detail = outcome.error or ""
        return Finding("resend", False, detail, fix)

    async def call(
        self,
        key: UUID,
        call: Call,
        members: Sequence[Send[Letter]],
        account: Account[Letter],
        on_turn: Callable[[], None] = lambda: None,
    ) -> Answer:
        """`members` are the emails for whose sake it is made. It is not, if one is stopped.

        It calls `on_turn` when it has waited for the rate.
        """
        (positions, body), priority = call, members[0].delivery.priority
        try:
            async with self._request(key, body, priority) as request:
                await account.rate.acquire(priority)
                on_turn()
                reply = await self._post(request, members, account)
        except NotReady as error:
            return Refusal(error.outcome, nothing_sent=True)
        if isinstance(reply, httpx.Response):
            replies.follow_rate_limit(reply, account.rate)
        answer = replies.read(reply, len(positions), is_batch=not has_files(body))

        if isinstance(answer, Refusal):
            if answer.of_sender:
                answer = evolve(answer, outcome=self._of_sender(body, answer.outcome))
            _observe(account, [answer.outcome])
            return answer
        outcomes = [
            self._of_sender(body, each) if each.reason == USUAL_SENDER_REFUSED else each
            for each in answer
        ]
        _observe(account, outcomes)
        return dict(zip(positions, outcomes, strict=True))

    @asynccontextmanager
    async def _request(
        self, key: UUID, body: bytes, priority: Priority
    ) -> AsyncIterator[httpx.Request]:
        if not has_files(body):
            yield self._batch(key, body)
            return
        async with (
            self._upload_slots.take(priority),
            spooled(self._context.database, with_files(body)) as file,
        ):
            # The batch endpoint takes no attachments.
            yield post(httpx.URL(self._url), httpx.Headers(self._headers(key)), b"", file=file)

    async def _post(
        self, request: httpx.Request, members: Sequence[Send[Letter]], account: Account[Letter]
    ) -> httpx.Response | Outcome:
        if any(await check_each_batch(members, lambda attempts, some: attempts.last_check(*some))):
            raise NotReady(NOT_SENT)

        def leaving() -> None:
            account.rate.count()  # If the check took a while, the next call keeps its distance.
            for each in members:
                each.attempts.leaving(each.delivery)

        return await self._context.network.call(request, leaving)

    def _of_sender(self, body: bytes, outcome: Outcome) -> Outcome:
        """Only a refusal of the usual sender is a fault of the whole account."""
        is_usual = sender_of(json.loads(body)[0]) == (self._context.sender or "").lower()
        return outcome if is_usual else own_sender_refused("Resend", outcome.reply)

    def _batch(self, key: UUID, body: bytes) -> httpx.Request:
        headers = self._headers(key) | {"X-Batch-Validation": "permissive"}
        return httpx.Request("POST", f"{self._url}/batch", headers=headers, content=body)

    def _headers(self, key: UUID) -> dict[str, str]:
        return {
            "Authorization": f"Bearer {self._api_key}",
            "Content-Type": "application/json",
            "Idempotency-Key": str(key),
        }


def _observe(account: Account[Letter], outcomes: Sequence[Outcome]) -> None:
    if telling := [each for each in outcomes if each.reason != SENDER_REFUSED]:
        worst = next((each for each in telling if each.verdict is Verdict.PAUSED), telling[0])
        account.observe(worst)
        if worst.verdict is Verdict.DEFERRED:
            account.rate.hold(worst.retry_after)
