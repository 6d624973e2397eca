"""The connections that several providers' accounts share."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from io import BytesIO

import httpx

from actors.transport.client import LONGEST_REPLY, Transport, UnusableAddress
from actors.transport.files import downloads, uploads
from actors.transport.replies import unanswered
from actors.transport.requests import Unsendable, parse_url
from actors.transport.settings import OutboundSettings
from storage.records import Outcome, Verdict

HOST_REFUSED = "host_refused"


class Network:
    """With `guarded`, every request is under the address guard."""

    def __init__(self, outbound: OutboundSettings, *, guarded: bool) -> None:
        self.outbound = outbound
        self.is_guarded = guarded
        self.posts = Transport(outbound, guarded=guarded)
        self.uploads = uploads(outbound, guarded=guarded)
        self.downloads = downloads(outbound, guarded=guarded)

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[None]:
        async with self.posts.connect(), self.uploads.connect(), self.downloads.connect():
            yield

    async def call(
        self, request: httpx.Request, on_start: Callable[[], None] = lambda: None
    ) -> httpx.Response | Outcome:
        """The response, or the outcome of a request that got none.

        A POST with the extension `file` sends that file. A GET needs `file`, to which its body is
        written, and `most_bytes`.
        """
        transport = self.uploads if "file" in request.extensions else self.posts
        if request.method == "GET":
            transport = self.downloads
        try:
            return await transport.handle_async_request(request, on_start)
        except UnusableAddress as error:  # The account is at fault, and not the message.
            return Outcome(Verdict.PAUSED, HOST_REFUSED, str(error))
        except httpx.TransportError as error:
            return unanswered(error)

    async def get(
        self, url: str, headers: Mapping[str, str] | None = None, most_bytes: int = LONGEST_REPLY
    ) -> httpx.Response | Outcome:
        """Like `call`, for a GET whose body is held in memory."""
        extensions = {"file": (body := BytesIO()), "most_bytes": most_bytes}
        try:
            request = httpx.Request("GET", parse_url(url), headers=headers, extensions=extensions)
        except Unsendable as error:
            return Outcome(Verdict.DROP, str(error))
        if isinstance(reply := await self.call(request), Outcome):
            return reply
        return httpx.Response(reply.status_code, headers=reply.headers, content=body.getvalue())
