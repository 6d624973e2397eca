"""Gives each call to the courier for its webhook's format."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import trio
from attrs import frozen

from actors.delivery.attempts import Attempts
from actors.delivery.dispatcher import Dispatcher
from storage.records import Delivery, Outcome, Verdict, Webhook

FORMAT_CHANGED = Outcome(Verdict.CANCELLED, "format_changed")


@frozen
class ByFormat:
    signed: Dispatcher[Webhook]
    posted: Dispatcher[Webhook]

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[None]:
        async with self.signed.connect(), self.posted.connect():
            yield

    def allowance(self, platform: str, concurrency_key: str) -> int | None:
        paced = self.posted.allowance(platform, concurrency_key)
        return self.signed.allowance(platform, concurrency_key) if paced is None else paced

    async def deliver(self, batch: Sequence[Delivery[Webhook]], attempts: Attempts) -> None:
        signed, posted = [], []
        for delivery in batch:
            # The format is today's, and the text was made for the one that it had then.
            if delivery.target.format == "standard" and delivery.content.body:
                signed.append(delivery)
            elif delivery.target.format != "standard" and delivery.content.title:
                posted.append(delivery)
            else:
                attempts.report(delivery, FORMAT_CHANGED)
        async with trio.open_nursery() as nursery:
            if posted:
                nursery.start_soon(self.posted.deliver, posted, attempts)
            await self.signed.deliver(signed, attempts)
