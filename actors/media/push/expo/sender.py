"""Gathers pushes into requests of up to a hundred, at the pace that Expo allows."""

from collections import defaultdict, deque
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial

import trio
from attrs import evolve, field, frozen

from actors.delivery.attempts import Attempts
from actors.delivery.breaker import Breaker, Suspects
from actors.delivery.findings import Finding
from actors.delivery.limiter import RateLimiter
from actors.media.push.expo.api import ExpoApi
from actors.media.push.expo.replies import (
    FOREIGN,
    FOREIGN_ADVICE,
    UNREADABLE,
    observe_push,
    outcome_of,
    projects_in,
)
from actors.media.push.payloads import TEXT_FLOOR, Packer, app_data, cut, present, tag, with_display
from actors.media.push.settings import ExpoSettings
from actors.rules.displays import Display
from actors.transport.replies import json_object
from actors.transport.settings import OutboundSettings
from storage.records import Delivery, Device, Json, Outcome, Priority, Verdict

PUSHES_PER_REQUEST = 100
REQUESTS_AT_ONCE = 6
# Expo takes 600 in a second. That leaves room for the one request which may begin it.
PUSHES_PER_SECOND = 500

# What reaches Apple or Google may have 4,096 bytes, and only a receipt says that it had more.
# These leave room for Expo's own keys, and for a second copy of the text among Android's data.
LARGEST_MESSAGE = 2600
LONGEST_TITLE = TEXT_FLOOR
LONGEST_BODY = 800


@frozen
class _Push:
    delivery: Delivery[Device]
    message: bytes
    attempts: Attempts
    has_ended: trio.Event = field(factory=trio.Event)

    async def passes_last_check(self) -> bool:
        if obstacle := await self.attempts.last_check(self.delivery):
            self.attempts.report(self.delivery, obstacle)
        return obstacle is None


class Expo:
    """Pushes wait together for a free request, the most urgent first, whichever batch they came in.

    So the slower Expo answers, the fuller each request is.
    """

    def __init__(self, settings: ExpoSettings, outbound: OutboundSettings) -> None:
        self.health = Breaker("expo")
        self.messages = Messages()
        self._api = ExpoApi(settings, outbound)
        self._receipt_delay = settings.receipt_delay
        self._waiting = {priority: deque[_Push]() for priority in Priority}
        self._requests = trio.Semaphore(REQUESTS_AT_ONCE)
        self._rate = RateLimiter(PUSHES_PER_SECOND)
        self._suspects = Suspects()

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[None]:
        for waiting in self._waiting.values():
            waiting.clear()  # A sender that stopped has reported these.
        async with self._api.transport.connect():
            yield

    async def deliver(
        self, messages: Sequence[tuple[Delivery[Device], bytes]], attempts: Attempts
    ) -> None:
        pushes = [_Push(delivery, message, attempts) for delivery, message in messages]
        for push in pushes:
            self._waiting[push.delivery.priority].append(push)
        async with trio.open_nursery() as nursery:
            for _ in range(0, len(pushes), PUSHES_PER_REQUEST):
                nursery.start_soon(self._send_next)
        for push in pushes:
            await push.has_ended.wait()

    async def check(self) -> Finding:
        """Asks for a receipt that does not exist. Call it outside `connect`."""
        body = b'{"ids": ["00000000-0000-0000-0000-000000000000"]}'
        async with self._api.transport.connect():
            _, failure = await self._api.call("getReceipts", body)
        if failure is None:
            message = "Expo answers; it judges a project's credentials only with a real push"
            return Finding("expo", True, message)
        fix = f"make sure this host can reach {self._api.base_url}"
        if failure.verdict is Verdict.PAUSED:
            fix = "make a new access token in the Expo account's settings"
        return Finding("expo", False, failure.reason or "", fix)

    async def _send_next(self) -> None:
        async with self._requests:
            if any(self._waiting.values()):
                await self._rate.acquire(Priority.DIRECT)
            pushes: list[_Push] = []
            for waiting in self._waiting.values():
                while waiting and len(pushes) < PUSHES_PER_REQUEST:
                    pushes.append(waiting.popleft())
            if not pushes:
                return
            self._rate.count(len(pushes))
            try:
                await self._send(pushes)
            except Exception as error:  # They may be of several batches.
                for push in pushes:
                    push.attempts.report(push.delivery, push.attempts.fault(push.delivery, error))
            finally:
                for push in pushes:
                    push.has_ended.set()

    async def _send(self, pushes: Sequence[_Push]) -> None:
        if not (pushes := [each for each in pushes if await each.passes_last_check()]):
            return

        def leaving() -> None:
            for push in pushes:
                push.attempts.leaving(push.delivery)

        body = b"[" + b",".join(push.message for push in pushes) + b"]"
        began = trio.current_time()
        response, failure = await self._api.call("send", body, leaving)
        if failure is None:
            self._suspects.taken(began)
        elif failure.verdict is Verdict.PAUSED:
            blamed = [push for push in pushes if self._suspects.blames(push.delivery.id)]
            failure = FOREIGN if blamed else failure
        if response and failure and failure.verdict is Verdict.DROP and len(pushes) > 1:
            for part in _split(pushes, projects_in(response)):
                await self._send(part)
            return
        tickets = json_object(response).get("data") if response else None
        if failure is None and isinstance(tickets, list) and len(tickets) == len(pushes):
            for push, ticket in zip(pushes, tickets, strict=True):
                outcome = outcome_of(ticket)
                observe_push(self.health, outcome)
                if outcome.provider_id:
                    outcome = evolve(outcome, receipt_in=self._receipt_delay)
                push.attempts.report(push.delivery, outcome)
            return
        failure = failure or UNREADABLE
        self.health.observe(failure)
        if failure is FOREIGN:
            self.health.advise(FOREIGN_ADVICE)
        if failure.reason == "TOO_MANY_REQUESTS":
            self._rate.hold(1)  # The limit is counted by the second.
        for push in pushes:
            push.attempts.report(push.delivery, failure)


def _split(pushes: Sequence[_Push], projects: dict[str, str]) -> list[Sequence[_Push]]:
    """By project if Expo named them, and otherwise in half, until a bad push fails alone."""
    by_project: dict[str | None, list[_Push]] = defaultdict(list)
    for push in pushes:
        by_project[projects.get(push.delivery.target.address)].append(push)
    if len(by_project) > 1:
        return list(by_project.values())
    return [pushes[: len(pushes) // 2], pushes[len(pushes) // 2 :]]


class Messages:
    def __init__(self) -> None:
        self._packer = Packer(lambda data: data.items())

    def make(self, delivery: Delivery[Device], ttl: int) -> bytes | Outcome:
        # A receipt may ask for a repeat after a sensitive text has been erased.
        if delivery.attempts > 1 and not (delivery.content.title or delivery.content.body):
            return Outcome(Verdict.CANCELLED, "erased")
        return with_display(delivery, partial(self._pack, ttl))

    def _pack(self, ttl: int, delivery: Delivery[Device], display: Display) -> bytes:
        own = app_data(delivery, display)
        options = present(
            ttl=ttl,
            priority="normal" if delivery.priority is Priority.BULK else "high",
            sound=display.apns_sound or "default",
            # A repeat replaces what is shown: by the first on iOS, and by the second on Android.
            collapseId=tag(delivery),
            tag=tag(delivery),
            badge=delivery.badge,
            categoryId=display.apns_category,
            interruptionLevel=display.apns_interruption_level,
            channelId=display.android_channel_id,
        )
        if image := own.pop("image", None):
            options |= {"richContent": {"image": image}, "mutableContent": True}

        def render(title: str, body: str, data: Json) -> Json:
            text = {"title": cut(title, LONGEST_TITLE), "body": cut(body, LONGEST_BODY)}
            return {"to": delivery.target.address, **text, "data": data, **options}

        return self._packer.pack(delivery, own, render, LARGEST_MESSAGE)
