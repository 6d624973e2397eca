"""Size classes of event. Each has its own slots and batches, so small never waits behind large.

Nobody knows an event's size until it is read. Every event starts in the first class, and one that
overflows its class, in recipients, bytes or time, moves to the next. One whose audience turns out
to be too large for that too moves straight to the last.
"""

from attrs import frozen

from actors.fanout.settings import FanoutSettings
from storage.records import SIZE_CLASS_PRIORITIES, Priority

DIRECT, CHANNEL, BROADCAST = "direct", "channel", "broadcast"
KIBIBYTE = 1024
LARGEST_CHANNEL = 250
# A broadcast starts with a small page, so that its first sends need not wait for a large one.
FIRST_PAGE = 1000
FIRST_PERSONAL_PAGE = 200  # Each has a text to render.


@frozen(kw_only=True)
class SizeClass:
    """One partition may hold `partition_capacity` slots. Critical ones have `capacity` apart.

    `page_text` bounds both the preferences that a page reads and the personal text that it writes.
    """

    name: str
    capacity: int
    partition_capacity: int
    page_size: int
    page_text: int
    overflow: str | None

    @property
    def priority(self) -> Priority:
        return SIZE_CLASS_PRIORITIES[self.name]


def size_classes(settings: FanoutSettings) -> tuple[SizeClass, ...]:
    # When full, each of the first two holds about as many recipients as a few broadcast pages.
    return (
        SizeClass(
            name=DIRECT,
            capacity=304,  # Leaves a slot though a partition runs over by the heaviest event.
            partition_capacity=256,
            page_size=min(25, settings.page_size),
            page_text=128 * KIBIBYTE,
            overflow=CHANNEL,
        ),
        SizeClass(
            name=CHANNEL,
            capacity=72,
            partition_capacity=64,
            page_size=min(LARGEST_CHANNEL, settings.page_size),
            page_text=512 * KIBIBYTE,
            overflow=BROADCAST,
        ),
        SizeClass(
            name=BROADCAST,
            capacity=settings.concurrency,
            partition_capacity=settings.concurrency,
            page_size=settings.page_size,
            page_text=4096 * KIBIBYTE,
            overflow=None,
        ),
    )


class Overflow(Exception):
    """The event is too large or too slow for its size class. `recipients` is 0 if unknown."""

    def __init__(self, recipients: int = 0) -> None:
        self.recipients = recipients
