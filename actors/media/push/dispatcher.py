"""Sends a batch of pushes, each through the provider for its device."""

import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import UTC, datetime
from math import ceil
from typing import TypeVar

import httpx
import trio

from actors.delivery.attempts import Attempts
from actors.delivery.breaker import Breaker
from actors.delivery.findings import Finding
from actors.media.previews import sample_delivery
from actors.media.push.apns import Apns
from actors.media.push.encryption import (
    WORKER,
    Built,
    Unencrypted,
    default_workers,
    encrypt_on_a_worker,
)
from actors.media.push.expo.sender import Expo
from actors.media.push.fcm import Fcm
from actors.media.push.google import ServiceAccount
from actors.media.push.provider import Clock, Provider
from actors.media.push.settings import PushSettings
from actors.media.push.vapid import Vapid, generate_pair
from actors.media.push.web import WebPush
from actors.rules.parsing.encoding import from_base64
from actors.transport.client import Reply
from actors.transport.replies import unanswered
from actors.transport.requests import Flight, Unsendable
from actors.transport.settings import OutboundSettings
from storage.records import Brand, Delivery, Device, Outcome, Priority, Verdict
from supervision.workers import Workers
from supervision.yielding import give_way

T = TypeVar("T")

# Doing each step for many pushes before the next step keeps its code in the processor's caches.
RUN = 100

UNCONFIGURED = {
    "web": ("web", "push.web.private_key and push.web.subject are not both set"),
    "android": ("fcm", "push.fcm.service_account is not set"),
    "ios": ("apns", "push.apns.auth_key is not set"),
    "expo": ("expo", "push.expo.enabled is not true"),
}


class PushDispatcher:
    """Construction reads the keys, raising `SettingError`, and does no I/O."""

    def __init__(
        self,
        settings: PushSettings,
        outbound: OutboundSettings,
        app_url: str | None,
        *,
        clock: Clock = time.time,
    ) -> None:
        self.vapid_public_key: str | None = None
        self._providers: dict[str, Provider] = {}
        if settings.web.private_key and settings.web.subject:
            vapid = Vapid(settings.web.private_key, settings.web.subject, settings.web.public_key)
            self.vapid_public_key = vapid.public_key
            self._providers["web"] = WebPush(vapid, outbound, app_url, clock)
        if settings.fcm.service_account:
            account = ServiceAccount.parse(settings.fcm.service_account)
            self._providers["android"] = Fcm(account, settings, outbound, clock)
        if settings.apns.auth_key:
            self._providers["ios"] = Apns(settings, outbound, clock)
        # It has no request for each push, as a `Provider` does.
        self.expo = Expo(settings.expo, outbound) if settings.expo.is_on else None

        health = {platform: provider.health for platform, provider in self._providers.items()}
        if self.expo:
            health["expo"] = self.expo.health
        self.platforms = frozenset(health)
        self.health = [
            health.get(platform) or Breaker(name, missing=missing)
            for platform, (name, missing) in UNCONFIGURED.items()
        ]
        workers = default_workers() if settings.workers is None else settings.workers
        self._workers = Workers(WORKER, workers)
        self._ttl = settings.ttl
        self._clock = clock
        # However many batches of a broadcast are open, only one run stands before urgent work.
        self._locks = {priority: trio.Lock() for priority in Priority}

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            for provider in self._providers.values():
                await stack.enter_async_context(provider.transport.connect())
            if self.expo:
                await stack.enter_async_context(self.expo.connect())
            await stack.enter_async_context(self._workers.open())
            yield

    def allowance(self, platform: str, concurrency_key: str) -> int | None:
        if self.expo and platform == "expo":
            return self.expo.health.allowance()
        provider = self._providers.get(platform)
        return provider.allowance(concurrency_key) if provider else None

    async def deliver(self, batch: Sequence[Delivery[Device]], attempts: Attempts) -> None:
        by_platform: dict[str, list[Delivery[Device]]] = defaultdict(list)
        for delivery in batch:
            if delivery.platform in self.platforms:
                by_platform[delivery.platform].append(delivery)
            else:
                attempts.report(delivery, Outcome(Verdict.CANCELLED, "provider_unconfigured"))
        async with trio.open_nursery() as nursery:
            if self.expo and (by_expo := by_platform.pop("expo", None)):
                nursery.start_soon(self._send_by_expo, self.expo, by_expo, attempts)
            for platform, deliveries in by_platform.items():
                nursery.start_soon(self._send, self._providers[platform], deliveries, attempts)

    async def check_credentials(self) -> list[Finding]:
        """One finding for each configured provider. Call it outside `connect`."""
        findings = [await provider.check() for provider in self._providers.values()]
        return [*findings, await self.expo.check()] if self.expo else findings

    async def compose_samples(self, brand: Brand) -> list[str]:
        """Returns the platforms for which it built a push. Call it outside `connect`."""
        _, public_key = generate_pair()
        browser_key = from_base64(public_key)
        device = Device(0, 0, datetime.now(UTC), "https://push.invalid/0", browser_key, bytes(16))
        platforms = []
        for platform, provider in self._providers.items():
            async with provider.transport.connect():
                if await provider.prepare():
                    continue  # `check_credentials` says why.
            built = provider.request(sample_delivery(platform, device, brand), 60)
            if isinstance(built, Unencrypted):
                built.encrypt()
            platforms.append(platform)
        if self.expo:
            self.expo.messages.make(sample_delivery("expo", device, brand), 60)
            platforms.append("expo")
        return platforms

    async def _send_by_expo(
        self, expo: Expo, deliveries: Sequence[Delivery[Device]], attempts: Attempts
    ) -> None:
        messages = []
        for delivery in deliveries:
            if isinstance(message := self._build(expo.messages.make, delivery, attempts), Outcome):
                attempts.report(delivery, message)
            else:
                messages.append((delivery, message))
        await expo.deliver(messages, attempts)

    async def _send(
        self, provider: Provider, deliveries: Sequence[Delivery[Device]], attempts: Attempts
    ) -> None:
        if failure := await provider.prepare():
            provider.observe(deliveries[0].concurrency_key, failure)
            for delivery in deliveries:
                attempts.report(delivery, failure)
            return

        def on_reply(sent: tuple[Delivery[Device], httpx.Request], reply: Reply) -> None:
            delivery, request = sent
            try:
                if isinstance(reply, httpx.Response):
                    outcome = provider.outcome(delivery, request, reply)
                else:
                    outcome = unanswered(reply)
                provider.observe(delivery.concurrency_key, outcome)
            except Exception as error:  # `isolated` would cost every push a generator.
                outcome = attempts.fault(delivery, error)
            attempts.report(delivery, outcome)

        priority = deliveries[0].priority
        # Runs are of one size, since a short last one would be too small for a worker.
        size = ceil(len(deliveries) / ceil(len(deliveries) / RUN))
        with Flight(on_reply) as flight:
            for start in range(0, len(deliveries), size):
                run, built = deliveries[start : start + size], list[Built]()
                async with self._locks[priority]:
                    for delivery in run:
                        built.append(self._build(provider.request, delivery, attempts))
                        await give_way()
                built = await encrypt_on_a_worker(built, priority, self._workers)
                await attempts.passing(run)  # A token or a worker may have been slow.
                async with self._locks[priority]:
                    for delivery, request in await self._finish_requests(run, built, attempts):
                        flight.start((delivery, request), provider.transport, request)
                        attempts.leaving(delivery)
                        await give_way()
                    await trio.lowlevel.checkpoint()
                    flight.collect()
            await flight.land()

    async def _finish_requests(
        self, run: Sequence[Delivery[Device]], built: Sequence[Built], attempts: Attempts
    ) -> list[tuple[Delivery[Device], httpx.Request]]:
        """Encrypts what no worker has. Reports each delivery that gets no request."""
        ready = []
        for delivery, request in zip(run, built, strict=True):
            if attempts.has_ended(delivery):
                continue
            if isinstance(request, Outcome):
                attempts.report(delivery, request)
            elif isinstance(request, httpx.Request):
                ready.append((delivery, request))
            else:
                try:
                    ready.append((delivery, request.encrypt()))
                except Unsendable as error:
                    attempts.report(delivery, Outcome(Verdict.DROP, str(error)))
                except Exception as error:
                    attempts.report(delivery, attempts.fault(delivery, error))
                await give_way()
        return ready

    def _build(
        self,
        make: Callable[[Delivery[Device], int], T],
        delivery: Delivery[Device],
        attempts: Attempts,
    ) -> T | Outcome:
        ttl = self._ttl
        if delivery.expires_at is not None:
            ttl = min(ttl, delivery.expires_at.timestamp() - self._clock())
            if ttl <= 0:
                return Outcome(Verdict.CANCELLED, "expired")
        try:
            return make(delivery, max(1, int(ttl)))  # Apple refuses a TTL of 0.
        except Unsendable as error:
            return Outcome(Verdict.DROP, str(error))
        except Exception as error:
            return attempts.fault(delivery, error)
