"""Encrypts a Web Push message for one browser (RFC 8291). It is most of what a push costs."""

from collections.abc import Sequence
from pathlib import Path

import httpx
import loky
from attrs import define

from actors.transport.requests import Unsendable
from storage.records import Device, Outcome, Priority
from supervision.workers import Workers

WORKER = Path(__file__).with_name("worker.py")
# Fewer pushes than this are not worth the trip to a worker. Urgent ones might queue there behind
# a broadcast, so they go only in a burst, and critical ones never do.
SMALLEST_JOBS = {Priority.BULK: 10, Priority.GROUP: 50, Priority.DIRECT: 50}


@define
class Unencrypted:
    """A request that still lacks its body. The dispatcher builds many, and then encrypts them."""

    request: httpx.Request
    plaintext: bytes
    device: Device

    def encrypt(self) -> httpx.Request:
        return self.with_body(encrypt(self.plaintext, self.device))

    def with_body(self, body: bytes) -> httpx.Request:
        self.request.stream = httpx.ByteStream(body)
        return self.request


Built = httpx.Request | Unencrypted | Outcome


def default_workers() -> int:
    """One, if the daemon's affinity and its container's quota leave a core for it.

    It encrypts faster than the daemon can send, so a second would only take memory.
    """
    return 1 if loky.cpu_count() > 1 else 0


async def encrypt_on_a_worker(
    built: Sequence[Built], priority: Priority, workers: Workers
) -> list[Built]:
    """The same list, with whatever a worker could encrypt. The rest is left as it was."""
    done = list(built)
    pushes = {place: each for place, each in enumerate(built) if isinstance(each, Unencrypted)}
    job = [(each.plaintext, each.device.p256dh, each.device.auth) for each in pushes.values()]
    is_worth_it = priority in SMALLEST_JOBS and len(job) >= SMALLEST_JOBS[priority]
    if is_worth_it and (bodies := await workers.ask(job)):
        for (place, push), body in zip(pushes.items(), bodies, strict=True):
            if body:
                done[place] = push.with_body(body)
    return done


def encrypt(plaintext: bytes, device: Device) -> bytes:
    from pywebpush import WebPusher  # It takes 14 MB, so only `WebPush` loads it, as it starts.

    if not device.p256dh or not device.auth:
        raise Unsendable("the subscription has no keys")
    # The keys are set directly, since the constructor would want them in base64 only to decode it.
    pusher = WebPusher({"endpoint": ""})
    pusher.receiver_key, pusher.auth_key = device.p256dh, device.auth
    try:
        body: bytes = pusher.encode(plaintext)["body"]
    except ValueError:
        raise Unsendable("the subscription's p256dh is not a point on P-256") from None
    return body
