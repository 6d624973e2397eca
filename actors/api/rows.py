"""Writes inbox rows to clients, in bounded memory however long the rows or slow the clients."""

import hashlib
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from json import dumps

import trio
from attrs import frozen
from starlette.types import Receive, Send

from actors.api.problems import Problem
from actors.rules.caching import MEGABYTE, cached
from actors.rules.text.links import path_of
from storage.api import inbox
from storage.api.inbox import Text
from storage.connection.database import Database, DatabaseFailure

# The connection of a client that has stopped reading keeps about this much.
PIECE = 24 * 1024
MOST_BYTES_LOADED = 12 * 1024 * 1024
# Long enough for a quick client to finish, before its text makes way for another.
SHORTEST_STAY = 0.5
# In one pass of the event loop. A thousand at once would hold up every other request.
PIECES_AT_ONCE = 8


class Output:
    """A reply's body. What is sent is let go of at once, however long its client then takes."""

    def __init__(self, send: Send) -> None:
        self._send = send
        self._unsent: list[bytes] = []
        self.size = 0

    def add(self, data: bytes) -> None:
        self._unsent.append(data)
        self.size += len(data)

    async def flush(self, *, is_last: bool = False) -> None:
        await self._send(
            {"type": "http.response.body", "body": self._take(), "more_body": not is_last}
        )

    def _take(self) -> bytes:
        unsent, self._unsent, self.size = self._unsent, [], 0
        return b"".join(unsent)


class TextChanged(Exception):
    """A text was edited or withdrawn when half of it had gone, so the reply cannot be finished."""


@frozen
class _Loaded:
    members: bytes
    digest: bytes
    at: float


class RowWriter:
    """Loads a long text when it is to be written, once for all the clients that are writing it.

    When memory is short the oldest text is dropped, and a client still on it loads it again.
    """

    def __init__(self, database: Database, app_url: str | None = None) -> None:
        self._app_url = app_url
        self._database = database
        self._loaded: dict[Text, _Loaded] = {}
        self._bytes = 0
        self._writers = Counter[Text]()
        self._loading = trio.Lock()
        self._pace = trio.Semaphore(PIECES_AT_ONCE)

    async def write(self, output: Output, before: str, text: Text, after: str) -> bool:
        """Adds the members of `text` between the two. False, adding nothing, if it is gone."""
        if _has_path(app_url := text.app_url or self._app_url):
            before += f'"app_url":{dumps(app_url)},'
        if text.json is not None:
            output.add(encode(before + text.json[1:-1] + after))
            return True
        self._writers[text] += 1
        try:
            start, digest = 0, None
            while loaded := await self._in_turn(text):
                if digest is None:
                    digest = loaded.digest
                    output.add(encode(before))
                elif digest != loaded.digest:
                    break
                end = start + max(0, PIECE - output.size)
                output.add(loaded.members[start:end])
                if (start := end) >= len(loaded.members):
                    output.add(encode(after))
                    return True
                del loaded  # So that it can be dropped while this client waits.
                await output.flush()
            if digest:
                raise TextChanged
            return False
        finally:
            self._writers[text] -= 1
            if not self._writers[text]:
                del self._writers[text]
                self._drop(text)

    async def _in_turn(self, text: Text) -> _Loaded | None:
        """None if the text is gone."""
        async with self._pace:
            await trio.lowlevel.checkpoint()
        if text not in self._loaded:
            async with self._loading:
                if text not in self._loaded:
                    await self._load(text)
        return self._loaded.get(text)

    async def _load(self, text: Text) -> None:
        while self._bytes >= MOST_BYTES_LOADED:
            oldest = next(iter(self._loaded))
            await trio.sleep_until(self._loaded[oldest].at + SHORTEST_STAY)
            self._drop(oldest)
        with self._database.watching("inbox text"):
            whole = await inbox.load_text(self._database, text)
        if whole is not None:
            members = encode(whole[1:-1])
            digest = hashlib.sha256(members).digest()
            self._loaded[text] = _Loaded(members, digest, trio.current_time())
            self._bytes += len(members)

    def _drop(self, text: Text) -> None:
        if loaded := self._loaded.pop(text, None):
            self._bytes -= len(loaded.members)


@cached(MEGABYTE)
def _has_path(app_url: str | None) -> bool:
    return bool(path_of(app_url))


def encode(json: str) -> bytes:
    # Not line ends in an event stream, but many clients' line readers take them for some.
    for separator in "\x85\u2028\u2029":
        if separator in json:
            json = json.replace(separator, f"\\u{ord(separator):04x}")
    return json.encode()


def around_text(fields: str) -> tuple[str, str]:
    """What goes before and after a row's text, which stands where the view has its title."""
    # No string can hold this, since its quotes would be escaped.
    place = fields.index(',"created_at":')
    return fields[: place + 1], fields[place:]


async def while_possible(
    receive: Receive, scope: trio.CancelScope, write_body: Callable[[], Awaitable[None]]
) -> bool:
    """Whether the body was finished: the client may leave, and it is too late for a problem."""

    async def end_on_disconnect() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        scope.cancel()

    is_finished = False
    with scope:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(end_on_disconnect)
            with suppress(DatabaseFailure, Problem, TextChanged):
                await write_body()
                is_finished = True
            nursery.cancel_scope.cancel()
    return is_finished
