"""Makes one signed POST for each webhook delivery."""

import time
from collections.abc import Sequence

import httpx
import trio

from actors.delivery.attempts import NO_ROOM, Attempts
from actors.media.webhooks.endpoints import SHORTEST_REST, Endpoint, Endpoints
from actors.media.webhooks.signing import signed_headers
from actors.rules.caching import MEGABYTE, cached
from actors.transport.client import Reply, Transport
from actors.transport.replies import excerpt, retry_after, unanswered
from actors.transport.requests import Flight, Unsendable, parse_url, post
from storage.records import Delivery, Outcome, Verdict, Webhook

# The statuses after which Standard Webhooks asks a sender to slow down.
OVERLOADED = frozenset({429, 502, 504})
# The share of the slots for large calls, which take several. A few that hang could take them all.
LARGE_SHARE = 3 / 4


class Calls:
    def __init__(self, transport: Transport, endpoints: Endpoints, slots: int) -> None:
        self._transport = transport
        self._endpoints = endpoints
        self._most_for_large = LARGE_SHARE * slots
        self._held_by_large = 0

    def has_room_for(self, endpoint: Endpoint, weight: int) -> bool:
        """Each leaves free half as much as it holds, or those with a backlog would take it all."""
        held, left_free = self._held_by_large, endpoint.held_by_large / 2
        return weight <= 1 or not held or held + weight + left_free <= self._most_for_large

    async def send(self, batch: Sequence[Delivery[Webhook]], attempts: Attempts) -> None:
        endpoints: dict[int, Endpoint] = {}  # Of the calls that hold slots.
        began: dict[int, float] = {}

        def on_reply(delivery: Delivery[Webhook], reply: Reply) -> None:
            self._give_back(endpoint := endpoints.pop(delivery.id), delivery.weight)
            with attempts.isolated(delivery):
                outcome = _outcome(delivery.target, reply)
                _adapt(endpoint, reply, outcome, began[delivery.id], delivery.weight)
                attempts.report(delivery, outcome)

        try:
            for delivery in batch:
                if self._take(endpoint := self._endpoints.of(delivery), delivery.weight):
                    endpoints[delivery.id] = endpoint
                else:
                    attempts.report(delivery, NO_ROOM)
            with Flight(on_reply) as flight:
                # A call waits for nothing here, so the check that it has just passed is its last.
                for delivery in [each for each in batch if each.id in endpoints]:
                    began[delivery.id] = trio.current_time()
                    self._start(delivery, flight, attempts)
                    await trio.lowlevel.checkpoint()  # Each body to sign can be a megabyte.
                    flight.collect()
                await flight.land()
        finally:
            for delivery in batch:
                if unanswered_by := endpoints.get(delivery.id):
                    self._give_back(unanswered_by, delivery.weight)

    def _take(self, endpoint: Endpoint, weight: int) -> bool:
        if not self.has_room_for(endpoint, weight):
            endpoint.waiting_weight = weight
            return False
        endpoint.waiting_weight = 0
        endpoint.limit.take(weight)
        if weight > 1:
            self._held_by_large += weight
            endpoint.held_by_large += weight
        return True

    def _give_back(self, endpoint: Endpoint, weight: int) -> None:
        endpoint.limit.give_back(weight)
        if weight > 1:
            self._held_by_large -= weight
            endpoint.held_by_large -= weight

    def _start(
        self, delivery: Delivery[Webhook], flight: Flight[Delivery[Webhook]], attempts: Attempts
    ) -> None:
        with attempts.isolated(delivery):
            try:
                flight.start(delivery, self._transport, signed_request(delivery))
                attempts.leaving(delivery)
            except Unsendable as error:
                attempts.report(delivery, Outcome(Verdict.DROP, str(error)))


def _adapt(endpoint: Endpoint, reply: Reply, outcome: Outcome, began: float, slots: int) -> None:
    now = trio.current_time()
    if outcome.verdict is Verdict.SENT:
        endpoint.limit.note_success(began, now, slots)
    elif not isinstance(reply, httpx.Response):
        # Each counts, however old, or a webhook that hangs would lose only half for each timeout.
        endpoint.limit.note_failure(now, now)
    elif reply.status_code in OVERLOADED:
        endpoint.rest(max(outcome.retry_after, SHORTEST_REST))
        endpoint.limit.note_overload(began, now)
    else:
        endpoint.limit.note_failure(began, now)


def signed_request(delivery: Delivery[Webhook]) -> httpx.Request:
    webhook, body = delivery.target, delivery.call_body
    headers = signed_headers(webhook.secrets, f"msg_{webhook.call_id}", int(time.time()), body)
    headers["content-type"] = "application/json"
    return post(_parsed(webhook.url), httpx.Headers(headers), body)


@cached(MEGABYTE)
def _parsed(url: str) -> httpx.URL:
    return parse_url(url)


def _outcome(webhook: Webhook, reply: Reply) -> Outcome:
    if not isinstance(reply, httpx.Response):
        return unanswered(reply)
    if reply.is_success:
        return Outcome(Verdict.SENT)
    # An error page often quotes the path, and many receivers keep a secret there.
    url = _parsed(webhook.url)
    words = excerpt(reply.read(), hide=[url.raw_path.decode(), url.path, *webhook.secrets])
    verdict = Verdict.GONE if reply.status_code == 410 else Verdict.RETRY
    return Outcome(verdict, f"http_{reply.status_code}", words or None, retry_after(reply))
