"""Makes one signed POST for each webhook delivery."""

import time
from collections.abc import Sequence

import httpx
import trio
from attrs import frozen

from actors.delivery.attempts import Attempts
from actors.media.webhooks.endpoints import FORGET_AFTER, SHORTEST_REST, Endpoints
from actors.media.webhooks.signing import signed_headers
from actors.transport.client import Reply, Transport
from actors.transport.replies import excerpt, retry_after, unanswered
from actors.transport.requests import Flight, Unsendable, parse_url, post
from storage.records import Delivery, Outcome, Verdict, Webhook

# The statuses after which Standard Webhooks asks a sender to slow down.
OVERLOADED = frozenset({429, 502, 504})


@frozen
class Calls:
    _transport: Transport
    _endpoints: Endpoints

    async def send(self, batch: Sequence[Delivery[Webhook]], attempts: Attempts) -> None:
        # A call waits for nothing here, so the check that it has just passed is its last.
        def on_reply(delivery: Delivery[Webhook], reply: Reply) -> None:
            with attempts.isolated(delivery):
                outcome = _outcome(delivery.target, reply)
                if isinstance(reply, httpx.Response):
                    self._adapt(delivery, reply.status_code, outcome)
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

    def _adapt(self, delivery: Delivery[Webhook], status: int, outcome: Outcome) -> None:
        """After a rest, a webhook gets one call at a time, then one more for each good round."""
        if status in OVERLOADED:
            endpoint = self._endpoints.of(delivery)
            endpoint.rest(max(outcome.retry_after, SHORTEST_REST))
            endpoint.slots.shrink(to=1, seconds=FORGET_AFTER)
        elif outcome.verdict is Verdict.SENT:
            slowed = self._endpoints.get(delivery.concurrency_key)
            # An answer during the rest is to a call from before it, and proves nothing.
            if slowed and not slowed.rate.delay:
                slowed.slots.grow()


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
