"""Makes one signed POST for each webhook delivery."""

import time
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager

import httpx
import trio

from actors.delivery.attempts import Attempts
from actors.media.webhooks.signing import signed_headers
from actors.media.webhooks.slowdowns import OVERLOADED, Slowdowns
from actors.transport.client import Reply, Transport
from actors.transport.replies import excerpt, retry_after, unanswered
from actors.transport.requests import Flight, Unsendable, parse_url, post
from actors.transport.settings import OutboundSettings
from storage.records import Delivery, Outcome, Verdict, Webhook


class WebhookCourier:
    def __init__(self, outbound: OutboundSettings) -> None:
        self._transport = Transport(outbound, guarded=True)
        self._slowdowns = Slowdowns()

    def connect(self) -> AbstractAsyncContextManager[object]:
        return self._transport.connect()

    def allowance(self, platform: str, concurrency_key: str) -> int | None:
        return self._slowdowns.allowance(concurrency_key)

    async def deliver(self, batch: Sequence[Delivery[Webhook]], attempts: Attempts) -> None:
        # A call waits for nothing here, so the check that it has just passed is its last.
        def on_reply(delivery: Delivery[Webhook], reply: Reply) -> None:
            with attempts.isolated(delivery):
                outcome = _outcome(delivery.target, reply)
                if outcome.verdict is Verdict.SENT:
                    self._slowdowns.succeeded(delivery.concurrency_key)
                elif isinstance(reply, httpx.Response) and reply.status_code in OVERLOADED:
                    self._slowdowns.overloaded(delivery.concurrency_key, outcome.retry_after)
                attempts.report(delivery, outcome)

        with Flight(on_reply) as flight:
            for delivery in batch:
                with attempts.isolated(delivery):
                    try:
                        flight.start(delivery, self._transport, signed_request(delivery))
                        attempts.leaving(delivery)
                    except Unsendable as error:
                        attempts.report(delivery, Outcome(Verdict.DROP, str(error)))
                await trio.lowlevel.checkpoint()  # Each body to sign can be a megabyte.
                flight.collect()
            await flight.land()


def signed_request(delivery: Delivery[Webhook]) -> httpx.Request:
    webhook, body = delivery.target, delivery.content.body.encode()
    headers = signed_headers(webhook.secrets, f"msg_{webhook.call_id}", int(time.time()), body)
    headers["content-type"] = "application/json"
    return post(parse_url(webhook.url), httpx.Headers(headers), body)


def _outcome(webhook: Webhook, reply: Reply) -> Outcome:
    if not isinstance(reply, httpx.Response):
        return unanswered(reply)
    if reply.is_success:
        return Outcome(Verdict.SENT)
    # An error page often quotes the path, and many receivers keep a secret there.
    url = parse_url(webhook.url)
    words = excerpt(reply.read(), hide=[url.raw_path.decode(), url.path, *webhook.secrets])
    verdict = Verdict.GONE if reply.status_code == 410 else Verdict.RETRY
    return Outcome(verdict, f"http_{reply.status_code}", words or None, retry_after(reply))
