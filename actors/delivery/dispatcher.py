"""What the pipeline asks of a medium. Claims, leases, retries and records are not its concern."""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from typing import Protocol, TypeVar

from actors.delivery.attempts import Attempts
from storage.records import Delivery

T_contra = TypeVar("T_contra", contravariant=True)


class Dispatcher(Protocol[T_contra]):
    """Sends claimed deliveries. It outlives restarts of the sender that runs it."""

    def connect(self) -> AbstractAsyncContextManager[object]:
        """Holds the dispatcher's connections. Entered anew each time the sender starts."""

    def allowance(self, platform: str, concurrency_key: str) -> int | None:
        """Limits a concurrency key's sends in flight: 0 while paused, a few to probe, else None."""

    async def deliver(self, batch: Sequence[Delivery[T_contra]], attempts: Attempts) -> None:
        """Makes one attempt at each delivery, in the steps that `Attempts` lists.

        Many calls run at once. A batch has one priority. A delivery that cannot be built is
        reported as dropped, alone. What is unreported when this is cancelled is retried.
        """
