"""A bounded memory channel that outlives the actors at its ends."""

from typing import Generic, TypeVar

import trio

T = TypeVar("T")


class Mailbox(Generic[T]):
    """Keeps both ends open and lends clones: closing the last receiver would empty the buffer."""

    def __init__(self, capacity: int) -> None:
        self._sender, self._receiver = trio.open_memory_channel[T](capacity)

    @property
    def is_empty(self) -> bool:
        return not self._receiver.statistics().current_buffer_used

    def receiver(self) -> trio.MemoryReceiveChannel[T]:
        return self._receiver.clone()

    def put(self, message: T) -> None:
        """For claimed work, whose sender has already made sure that there is room."""
        self._sender.send_nowait(message)

    def offer(self, message: T) -> None:
        """For hints, which are dropped when the mailbox is full."""
        try:
            self._sender.send_nowait(message)
        except trio.WouldBlock:
            return

    def take_waiting(self) -> list[T]:
        count = self._receiver.statistics().current_buffer_used
        return [self._receiver.receive_nowait() for _ in range(count)]
