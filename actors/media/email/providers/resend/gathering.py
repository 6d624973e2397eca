"""Gathers new mail into calls, whichever claim it came with. No email waits for a call to fill.

For each priority, only the next two calls are made ready and wait for the rate. Mail that arrives
meanwhile makes up the later ones, so they are full whenever the rate is what holds mail back.
"""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack
from typing import Generic, TypeVar

import trio
from attrs import define, field

from actors.delivery.account import Send
from actors.media.email.content.letters import Letter
from storage.records import Priority

S = TypeVar("S", bound=Send[Letter])

# Of text and HTML in one call, which is stored and sent whole. An email may be larger by itself.
LARGEST_CALL = 4 * 2**20
# With one, a turn would be missed whenever a busy daemon was slow to make a call ready.
CALLS_IN_LINE = 2

# Resend refuses a whole call for one domain that is not verified, so each sender's are apart.
_Key = tuple[Priority, str | None]


@define(eq=False)
class _Call(Generic[S]):
    mails: list[S] = field(factory=list)
    size: int = 0
    ended: trio.Event = field(factory=trio.Event)


class Gatherer(Generic[S]):
    def __init__(
        self, batch_size: int, send: Callable[[Sequence[S], Callable[[], None]], Awaitable[None]]
    ) -> None:
        """`send` calls its second argument when it has waited for the rate."""
        self._batch_size = batch_size
        self._send = send
        self._open: dict[_Key, _Call[S]] = {}
        self._lines: dict[Priority, trio.Semaphore] = defaultdict(
            lambda: trio.Semaphore(CALLS_IN_LINE)
        )

    async def send(self, mails: Sequence[S]) -> None:
        """Returns when the calls that have them have ended."""
        sizes = [len((each.message.text + each.message.html).encode()) for each in mails]
        joined = set()
        async with trio.open_nursery() as nursery:
            for mail, size in zip(mails, sizes, strict=True):
                letter, priority = mail.message, mail.delivery.priority
                key = priority, letter.sender.domain if letter.has_own_sender else None
                call = self._open.get(key)
                if call is None or not self._has_room(call, size):
                    call = self._open[key] = _Call()
                    nursery.start_soon(self._make, key, call)
                call.mails.append(mail)
                call.size += size
                joined.add(call)
            try:
                for call in joined:
                    await call.ended.wait()
            except trio.Cancelled:
                # Another claim's task may still make the call, so this claim must not try again.
                for mail in mails:
                    mail.attempts.interrupt(mail.delivery)
                raise

    def _has_room(self, call: _Call[S], size: int) -> bool:
        return len(call.mails) < self._batch_size and call.size + size <= LARGEST_CALL

    async def _make(self, key: _Key, call: _Call[S]) -> None:
        with ExitStack() as making, ExitStack() as in_line:
            making.callback(call.ended.set)
            try:
                await self._lines[key[0]].acquire()
            finally:
                if self._open.get(key) is call:
                    del self._open[key]
            in_line.callback(self._lines[key[0]].release)
            await self._send(call.mails, in_line.close)
