"""Deliveries made by hand, and dispatchers pointed at the sandbox, for tests with no database."""

import itertools
import time
from datetime import UTC, datetime
from ipaddress import ip_network

from actors.delivery.attempts import Attempts
from actors.media.push.dispatcher import PushDispatcher
from actors.media.push.settings import (
    ApnsSettings,
    ExpoSettings,
    FcmSettings,
    PushSettings,
    WebPushSettings,
)
from actors.rules.parsing.encoding import from_base64
from actors.transport.settings import OutboundSettings
from storage.records import Content, Delivery, Device, Priority

LOOPBACK = (ip_network("127.0.0.0/8"),)
_ids = itertools.count(1)


class Clock:
    """Starts at the real time plus `offset`, and moves only when told."""

    def __init__(self, offset=0):
        self.now = time.time() + offset

    def __call__(self):
        return self.now


def outbound(sandbox, **changes):
    return OutboundSettings(**{"ca_file": sandbox.ca_file, "allow_networks": LOOPBACK} | changes)


def push_dispatcher(sandbox, *, app_url=None, clock=time.time, network=None, **changes):
    push = sandbox.configuration()["push"]
    settings = PushSettings(
        web=WebPushSettings(**push["web"] | changes.pop("web", {})),
        fcm=FcmSettings(**push["fcm"] | changes.pop("fcm", {})),
        apns=ApnsSettings(**push["apns"] | changes.pop("apns", {})),
        expo=ExpoSettings(**push["expo"] | changes.pop("expo", {})),
        **changes,
    )
    return PushDispatcher(settings, outbound(sandbox, **network or {}), app_url, clock=clock)


def delivery(
    platform, concurrency_key, target, *, title="Ada", body="Lunch?", url="/c/7", **changes
):
    number = next(_ids)
    fields = {
        "id": number,
        "claim": 1,
        "event_id": 9,
        "priority": Priority.DIRECT,
        "attempts": 1,
        "content": Content("dm_message", "messages", title, body, url),
        "user_id": "bob",
        "notification_id": 1000 + number,
    }
    return Delivery(
        platform=platform, concurrency_key=concurrency_key, target=target, **fields | changes
    )


def device(address, **fields):
    return Device(next(_ids), 1, datetime.now(UTC), address, **fields)


def to_browser(subscription, **changes):
    keys = {name: from_base64(key) for name, key in subscription.to_json()["keys"].items()}
    origin = "/".join(subscription.endpoint.split("/")[:3])
    return delivery("web", origin, device(subscription.endpoint, **keys), **changes)


def to_android(token, **changes):
    return delivery("android", "android", device(token), **changes)


def to_ios(token, environment="production", **changes):
    target = device(token, environment=environment)
    return delivery("ios", f"ios:{environment}", target, **changes)


def to_expo(token, **changes):
    return delivery("expo", "expo", device(token), **changes)


async def attempt(dispatcher, batch, on_end):
    """Has the dispatcher deliver a batch that passes every check."""

    async def passes(some, *, has_waited):
        return [(each, None) for each in some]

    await dispatcher.deliver(batch, StrictAttempts(batch, passes, on_end))


class StrictAttempts(Attempts):
    """An exception fails the test, and so does reporting one delivery twice."""

    def __init__(self, batch, check, on_end):
        super().__init__(batch, check, on_end)
        self._passed = dict(self._unreported)

    def report(self, delivery, outcome):
        assert delivery.id in self._unreported
        super().report(delivery, outcome)

    def fault(self, delivery, error):
        raise error


async def send_all(dispatcher, batch):
    """The outcomes in the batch's order, having checked that each was reported exactly once."""
    reports = []
    await attempt(dispatcher, batch, lambda sent, outcome: reports.append((sent.id, outcome)))
    assert sorted(number for number, _ in reports) == sorted(sent.id for sent in batch)
    outcomes = dict(reports)
    return [outcomes[sent.id] for sent in batch]


async def send(dispatcher, one):
    [outcome] = await send_all(dispatcher, [one])
    return outcome


def health(dispatcher, name):
    return next(provider for provider in dispatcher.health if provider.name == name)
