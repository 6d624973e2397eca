"""Sends each delivery as its webhook's format asks: as a signed call, or as a post."""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager

import trio

from actors.delivery.adaptive import FIRST_SIZE
from actors.delivery.attempts import Attempts
from actors.delivery.limits import PipelineLimits
from actors.media.webhooks.calls import Calls
from actors.media.webhooks.endpoints import Endpoints
from actors.media.webhooks.posts.sending import Posts
from actors.transport.client import Transport
from actors.transport.settings import OutboundSettings
from storage.connection.database import Database
from storage.records import Delivery, Outcome, Verdict, Webhook

FORMAT_CHANGED = Outcome(Verdict.CANCELLED, "format_changed")


class WebhookDispatcher:
    def __init__(
        self, outbound: OutboundSettings, database: Database, limits: PipelineLimits
    ) -> None:
        self._transport = Transport(outbound, guarded=True)
        self._endpoints = Endpoints(limits.key_concurrency)
        self._calls = Calls(self._transport, self._endpoints, limits.concurrency)
        self._posts = Posts(self._transport, self._endpoints, database)

    def connect(self) -> AbstractAsyncContextManager[object]:
        return self._transport.connect()

    def allowance(self, platform: str, concurrency_key: str) -> int:
        if (endpoint := self._endpoints.get(concurrency_key)) is None:
            return FIRST_SIZE
        if endpoint.format == "standard":
            has_room = self._calls.has_room_for(endpoint, endpoint.waiting_weight)
            return endpoint.limit.size if has_room and not endpoint.rate.delay else 0
        return int(self._posts.is_nearly_due(endpoint))

    async def deliver(self, batch: Sequence[Delivery[Webhook]], attempts: Attempts) -> None:
        calls = []
        async with trio.open_nursery() as nursery:
            for delivery in batch:
                # The format is today's, and the text was made for the one that it had then.
                if delivery.target.format == "standard" and delivery.call_body:
                    calls.append(delivery)
                elif delivery.target.format != "standard" and delivery.content.title:
                    nursery.start_soon(self._posts.send, delivery, attempts)
                else:
                    attempts.report(delivery, FORMAT_CHANGED)
            await self._calls.send(calls, attempts)
