"""One user's live inbox, as server-sent events."""

import time
from collections.abc import Iterable
from contextlib import nullcontext
from functools import partial

import trio
from attrs import evolve
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from actors.api.calls import Call
from actors.api.problems import RETRY_SOON, Problem
from actors.api.rows import Output, while_possible
from actors.api.streams.frames import Frame, Frames
from actors.api.streams.hub import MOST_CHANGES, CatchUp, Subscription
from storage.api import inbox
from storage.api.inbox import News
from storage.api.snapshots import Snapshot
from storage.connection.database import QueryTooSlow

# Under the idle timeouts of common proxies, of which the shortest is about 30 seconds.
KEEP_ALIVE_EVERY = 15.0
HEADERS = {
    "Content-Type": "text/event-stream; charset=utf-8",
    "Cache-Control": "no-store, no-transform",
    "X-Accel-Buffering": "no",  # Or nginx holds events back until its buffer is full.
}


async def open_stream(call: Call) -> Response:
    return Response(headers=HEADERS) if call.request.method == "HEAD" else EventStream(call)


class EventStream(Response):
    def __init__(self, call: Call) -> None:
        self._call = call
        self._workspace = call.workspace
        self._frames = Frames(call.workspace)
        self.init_headers(HEADERS)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        call = self._call
        last_event_id = call.request.headers.get("last-event-id", "")
        presence = call.services.presence
        async with (
            call.services.hub.subscribe(
                call.user, self._workspace, call.revoked_at
            ) as subscription,
            presence.of(call.user) if presence else nullcontext(),
        ):
            if call.services.stopping.is_set():  # It has already ended the other streams.
                raise Problem(503, "the daemon is stopping", RETRY_SOON)
            # A generator, which lets go of the news once it ends. The stream may last for days.
            opening = self._frames.opening(
                last_event_id,
                await self._own_news(subscription, Snapshot.from_cursor(last_event_id)),
            )
            await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
            subscription.scope.relative_deadline = max(0, call.expires_at - time.time())
            follow = partial(self._follow, Output(send), opening, subscription)
            await while_possible(receive, subscription.scope, follow)
        await send({"type": "http.response.body", "body": b""})

    async def _follow(
        self, output: Output, frames: Iterable[Frame], subscription: Subscription
    ) -> None:
        writer = self._call.services.hub.writer
        while not subscription.scope.cancel_called:
            for frame in frames:
                if frame.text:  # If it has gone meanwhile, its `retracted` is on the way.
                    await writer.write(output, frame.before, frame.text, frame.after)
                else:
                    output.add(frame.before.encode())
                await output.flush()
            frames = await self._next_frames(subscription)

    async def _next_frames(self, subscription: Subscription) -> Iterable[Frame]:
        with trio.move_on_after(KEEP_ALIVE_EVERY) as silence:
            news = await subscription.receive()
        if silence.cancelled_caught:
            return [Frame(":\n\n")]
        if isinstance(news, CatchUp):
            news = await self._own_news(subscription, news.since)
        return self._frames.following(news)

    async def _own_news(self, subscription: Subscription, since: Snapshot | None) -> News:
        """News that takes too long to read is treated like too much of it."""
        call = self._call
        read = partial(
            inbox.news_of_one, call.database, call.user, self._workspace, at_most=MOST_CHANGES
        )
        async with call.turn():
            try:
                with call.database.watching("one stream"):
                    news = await read(since)
            except QueryTooSlow:
                if since is None:
                    raise
                news = evolve(await read(None), overflowed=True)
        subscription.end_if_revoked(news)
        return news
