"""Posts to each room one message at a time, at the pace that its service allows."""

import json
from collections import defaultdict
from functools import partial
from uuid import UUID

import httpx
import structlog
import trio

from actors.delivery.attempts import NO_DATABASE, Attempts
from actors.delivery.limiter import RateLimiter
from actors.media.webhooks.endpoints import LONGEST_REST, SHORTEST_REST, Endpoint, Endpoints
from actors.media.webhooks.posts import SERVICES
from actors.media.webhooks.posts.service import Rate, Service
from actors.media.webhooks.posts.text import Post
from actors.runtime.offload import compute
from actors.transport.client import Transport
from actors.transport.replies import excerpt, retry_after, unanswered
from actors.transport.requests import Unsendable, post, split_url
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


class Posts:
    """A deleted webhook gets no second post: its next is claimed once its answer is recorded."""

    def __init__(self, transport: Transport, endpoints: Endpoints, database: Database) -> None:
        self._transport = transport
        self._endpoints = endpoints
        self._database = database
        self._services = defaultdict[str, RateLimiter](
            RateLimiter
        )  # For a rest that all must take.

    def is_nearly_due(self, room: Endpoint) -> bool:
        return self._delay(room) <= LONGEST_HOLD

    async def send(self, delivery: Delivery[Webhook], attempts: Attempts) -> None:
        room = self._endpoints.of(delivery)
        async with room.slots.take(delivery.priority):
            with attempts.isolated(delivery):
                attempts.report(delivery, await self._attempt(delivery, room, attempts))

    async def _attempt(
        self, delivery: Delivery[Webhook], room: Endpoint, attempts: Attempts
    ) -> Outcome:
        webhook = delivery.target
        service = SERVICES[webhook.format]
        message = await compute(service.message, Post.of(delivery.content, delivery.brand.app_url))
        while wait := self._delay(room):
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
                room.rest(service.rate.per / service.rate.posts)
                return Outcome(Verdict.DEFERRED, "paced")
            leaving = partial(attempts.leaving, delivery)
            response = await self._transport.handle_async_request(request, leaving)
            outcome = self._outcome(webhook, room, response)
        except Unsendable as error:
            return Outcome(Verdict.DROP, str(error))
        except DatabaseFailure:
            return NO_DATABASE
        except httpx.TransportError as error:
            outcome = unanswered(error)
        room.rate.count()  # From its answer, since only by then is it known to have arrived.
        if outcome.verdict is Verdict.RETRY:
            room.rest(SHORTEST_REST)
        elif outcome.verdict is not Verdict.SENT:
            what = "webhook switched off" if outcome.verdict is Verdict.GONE else "post refused"
            log.warning(what, webhook=webhook.id, format=webhook.format, reason=outcome.reason)
        return outcome

    def _outcome(self, webhook: Webhook, room: Endpoint, response: httpx.Response) -> Outcome:
        service, status = SERVICES[webhook.format], response.status_code
        reading = service.read(response)
        rest = max(reading.rest, retry_after(response))
        (self._services[room.format] if reading.is_global else room.rate).hold(rest, LONGEST_REST)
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

    def _delay(self, room: Endpoint) -> float:
        return max(room.rate.delay, self._services[room.format].delay)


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
