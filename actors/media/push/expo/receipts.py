"""Asks Expo what became of the pushes that it queued. Only a receipt tells of most dead tokens."""

import json
from collections.abc import Sequence
from typing import Any

import structlog

from actors.delivery import metrics
from actors.delivery.breaker import Breaker
from actors.delivery.recorder import ending
from actors.media.push.expo.api import ExpoApi
from actors.media.push.expo.replies import UNREADABLE, observe_push, outcome_of
from actors.media.push.settings import PushSettings
from actors.runtime.maintenance import Job
from actors.transport.client import LONGEST_REPLY
from actors.transport.replies import json_object
from actors.transport.settings import OutboundSettings
from storage.connection.database import Database
from storage.delivery import deliveries, tickets
from storage.records import Verdict

log = structlog.get_logger()

# Expo takes 1,000, and its own SDK sends this many.
IDS_PER_REQUEST = 300
# Expo keeps a receipt for a day.
KEPT_FOR = 86_400
LONGEST_INTERVAL = 60


class ExpoReceipts:
    """What is awaited is in the database, so any daemon may ask, whichever one sent the push."""

    def __init__(
        self,
        push: PushSettings,
        outbound: OutboundSettings,
        database: Database,
        health: Breaker,
    ) -> None:
        self.job = Job("receipts", self._fetch_due, IDS_PER_REQUEST)
        self.interval = min(push.expo.receipt_delay, LONGEST_INTERVAL)
        self._api = ExpoApi(push.expo, outbound)
        self._push = push
        self._database = database
        self._health = health

    async def _fetch_due(self, size: int) -> bool:
        """Returns whether there may be more. One that Expo lacks is asked for again later."""
        database, again_in = self._database, self._push.expo.receipt_delay
        awaited = await tickets.claim(database, "expo", size, again_in=again_in, kept_for=KEPT_FOR)
        if not awaited:
            return False
        async with self._api.transport.connect():
            found = await self._ask(list(awaited))
        if found is None:
            return False

        arrived, failed = [], []
        for ticket, delivery in awaited.items():
            if (outcome := outcome_of(found.get(ticket))) is UNREADABLE:
                continue
            observe_push(self._health, outcome)
            if outcome.verdict is Verdict.SENT:
                arrived.append(delivery)
            else:
                failed.append(ending(delivery, outcome, self._push.limits))
        await deliveries.record(database, failed)
        await tickets.close(database, arrived)
        metrics.RECEIPTS.labels("expo", "delivered").inc(len(arrived))
        for each in failed:
            metrics.RECEIPTS.labels("expo", each.logged_as).inc()
        return len(awaited) == size

    async def _ask(self, ids: Sequence[str]) -> dict[str, Any] | None:
        response, failure = await self._api.call("getReceipts", json.dumps({"ids": ids}).encode())
        # Errors are wordy, so a reply that is full of them may have been cut short.
        was_cut = response and response.is_success and len(response.content) >= LONGEST_REPLY
        was_too_many = failure and failure.reason == "PUSH_TOO_MANY_RECEIPTS"
        if (was_cut or was_too_many) and (half := len(ids) // 2):
            first = await self._ask(ids[:half])
            return None if first is None else first | (await self._ask(ids[half:]) or {})
        found = json_object(response).get("data") if response else None
        if failure is None and isinstance(found, dict):
            return found
        log.warning("no receipts", provider="expo", reason=(failure or UNREADABLE).reason)
        return None
