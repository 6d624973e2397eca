"""The queues that work waits in, and the claims on it."""

from datetime import datetime
from enum import IntEnum
from typing import Generic, TypeVar

from attrs import frozen

# As many as `partition_of` gives in SQL.
PARTITIONS = 1024


class Priority(IntEnum):
    """The order in which deliveries are claimed."""

    CRITICAL = 0
    DIRECT = 1
    GROUP = 2
    BULK = 3


SIZE_CLASS_PRIORITIES = {
    "direct": Priority.DIRECT,
    "channel": Priority.GROUP,
    "broadcast": Priority.BULK,
}


@frozen(cache_hash=True)
class EventQueue:
    """The events of one size class and partition, claimed in order of when they are due."""

    size_class: str
    partition: int = 0

    @property
    def is_critical(self) -> bool:
        return self.partition < 0

    @property
    def priority(self) -> Priority:
        return Priority.CRITICAL if self.is_critical else SIZE_CLASS_PRIORITIES[self.size_class]

    @property
    def slots(self) -> tuple[bool, str]:
        """Names the slots that it shares with other partitions."""
        return self.is_critical, self.size_class


@frozen(cache_hash=True)
class DeliveryQueue:
    """The deliveries of one concurrency key and priority, claimed in order of when they are due."""

    platform: str
    concurrency_key: str
    priority: Priority


Queue = EventQueue | DeliveryQueue
Q_co = TypeVar("Q_co", bound=Queue, covariant=True)


@frozen
class Share(Generic[Q_co]):
    """Asks for up to `quota` rows of a queue, from just after the cursor `(due_at, id)`."""

    queue: Q_co
    after: tuple[datetime, int]
    quota: int


@frozen
class Claim(Generic[Q_co]):
    """The right to work on one row. Every later write names the token, which never repeats."""

    id: int
    token: int
    queue: Q_co
    due_at: datetime
    weight: int = 1
