"""What actors say to each other, besides handing over claimed work."""

from datetime import datetime

from attrs import frozen

from storage.records import Queue


@frozen
class Due:
    """A hint to look in the database now. It may be lost, so every receiver also polls.

    With a `queue`, it says that rows due from `since` on have been committed there. With an
    `event_id`, it names an event that was waiting for another to finish. `is_anywhere` asks for a
    look at every queue.
    """

    queue: Queue | None = None
    since: datetime | None = None
    event_id: int | None = None
    is_anywhere: bool = False
