"""Posts to each room one message at a time, at the pace that its service allows."""

import json
from collections import defaultdict
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from functools import partial
from uuid import UUID

import httpx
import structlog
import trio

from actors.delivery.attempts import NO_DATABASE, Attempts
from actors.media.webhooks.posts import SERVICES
from actors.media.webhooks.posts.pace import Pace
from actors.media.webhooks.posts.service import Rate, Service
from actors.media.webhooks.posts.text import Post
from actors.media.webhooks.slowdowns import FORGET_AFTER, SHORTEST_REST
from actors.runtime.offload import compute
from actors.transport.client import Transport
from actors.transport.replies import excerpt, retry_after, unanswered
from actors.transport.requests import Unsendable, post, split_url
from actors.transport.settings import OutboundSettings
from storage.connection.database import Database, DatabaseFailure
from storage.fanout import throttles
from storage.fanout.throttles import ThrottleRequest
from storage.records import Delivery, Outcome, Verdict, Webhook

log = structlog.get_logger()

# A post is claimed this many seconds before its turn at most, which covers the gap between polls.
LONGEST_HOLD = 2.0
# Stands where a kind's throttle has its key.
THROTTLE_KEY = UUID(int=0)
# Shorter parts of a URL are words such as `api`, which an error may well use.
SHORTEST_SECRET = 9


class PostCourier:
    """A deleted webhook gets no second post: its next is claimed once its answer is recorded."""

    def __init__(self, outbound: OutboundSettings, database: Database) -> None:
        self._transport = Transport(outbound, guarded=True)
        self._database = database
        self._rooms: dict[
            str, tuple[str, Pace]
        ] = {}  # By concurrency_key, with the webhook's format.
        self._services: dict[str, Pace] = defaultdict(Pace)  # For a rest that all must take.
        self._forgets_at = 0.0

    def connect(self) -> AbstractAsyncContextManager[object]:
        return self._transport.connect()

    def allowance(self, platform: str, concurrency_key: str) -> int | None:
        self._forget_idle_rooms()
        return (
            int(self._wait(*self._rooms[concurrency_key]) <= LONGEST_HOLD)
            if concurrency_key in self._rooms
            else None
        )

    async def deliver(self, batch: Sequence[Delivery[Webhook]], attempts: Attempts) -> None:
        async def send(delivery: Delivery[Webhook], pace: Pace) -> None:
            async with pace.turn:
                with attempts.isolated(delivery):
                    attempts.report(delivery, await self._attempt(delivery, pace, attempts))

        async with trio.open_nursery() as nursery:
            for delivery in batch:
                nursery.start_soon(send, delivery, self._pace_of(delivery))

    async def _attempt(
        self, delivery: Delivery[Webhook], pace: Pace, attempts: Attempts
    ) -> Outcome:
        webhook = delivery.target
        service = SERVICES[webhook.format]
        message = await compute(service.message, Post.of(delivery.content, delivery.brand.app_url))
        while wait := self._wait(webhook.format, pace):
            if wait > LONGEST_HOLD:
                return Outcome(Verdict.DEFERRED, "paced", retry_after=wait)
            await trio.sleep(wait)
        if obstacle := await attempts.last_check(delivery):
            return obstacle
        try:
            request = _request(service, webhook.url, message)
            if (
                service.rate
                and service.loses_excess
                and not await self._has_room(delivery, service.rate)
            ):
                pace.rest(service.rate.per / service.rate.posts)
                return Outcome(Verdict.DEFERRED, "paced")
            leaving = partial(attempts.leaving, delivery)
            response = await self._transport.handle_async_request(request, leaving)
            outcome = self._outcome(webhook, pace, response)
        except Unsendable as error:
            return Outcome(Verdict.DROP, str(error))
        except DatabaseFailure:
            return NO_DATABASE
        except httpx.TransportError as error:
            outcome = unanswered(error)
        pace.count()
        if outcome.verdict is Verdict.RETRY:
            pace.rest(SHORTEST_REST)
        elif outcome.verdict is not Verdict.SENT:
            what = "webhook switched off" if outcome.verdict is Verdict.GONE else "post refused"
            log.warning(what, webhook=webhook.id, format=webhook.format, reason=outcome.reason)
        return outcome

    def _outcome(self, webhook: Webhook, pace: Pace, response: httpx.Response) -> Outcome:
        service, status = SERVICES[webhook.format], response.status_code
        reading = service.read(response)
        rest = max(reading.rest, retry_after(response))
        (self._services[webhook.format] if reading.is_global else pace).rest(rest)
        verdict = service.verdict(status, reading.error)
        if verdict is Verdict.SENT:
            return Outcome(verdict, provider_id=reading.message_id)
        words = excerpt(reading.words or "", hide=_secrets_in(webhook.url))
        return Outcome(verdict, reading.error or f"http_{status}", words or None, rest)

    async def _has_room(self, delivery: Delivery[Webhook], rate: Rate) -> bool:
        """Counts in the database, so that neither a restart nor a second daemon can exceed it."""
        asked = ThrottleRequest([delivery.concurrency_key], THROTTLE_KEY, delivery.event_id, *rate)
        [admitted] = await throttles.admit(self._database, [asked])
        return bool(admitted)

    def _wait(self, format_: str, pace: Pace) -> float:
        return max(pace.wait, self._services[format_].wait)

    def _pace_of(self, delivery: Delivery[Webhook]) -> Pace:
        concurrency_key, format_ = delivery.concurrency_key, delivery.target.format
        if concurrency_key not in self._rooms or self._rooms[concurrency_key][0] != format_:
            self._rooms[concurrency_key] = format_, Pace(SERVICES[format_].rate)
        return self._rooms[concurrency_key][1]

    def _forget_idle_rooms(self) -> None:
        if (now := trio.current_time()) >= self._forgets_at:
            self._forgets_at = now + FORGET_AFTER
            self._rooms = {
                concurrency_key: (format_, pace)
                for concurrency_key, (format_, pace) in self._rooms.items()
                if pace.turn.locked() or now - pace.last_used < FORGET_AFTER
            }


def _request(service: Service, url: str, message: object) -> httpx.Request:
    """The path and query go exactly as they were given, since Teams signs them."""
    origin, target = split_url(url)
    if service.query:
        target = httpx.URL(raw_path=target).copy_merge_params(service.query).raw_path
    headers = httpx.Headers({"content-type": "application/json"})
    if service.user_agent:
        headers["user-agent"] = service.user_agent
    return post(origin, headers, json.dumps(message, ensure_ascii=False).encode(), target=target)


def _secrets_in(url: str) -> list[str]:
    parts = split_url(url)[1].decode().translate(str.maketrans("/?&=", "    ")).split()
    return [part for part in parts if len(part) >= SHORTEST_SECRET]
