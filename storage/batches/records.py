"""What the batch queries return and take. Plain values, which the pure rules may import."""

import hashlib
import re
from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple
from uuid import UUID

from storage.records import Content, Priority

# How many events' payloads a batch's templates see, and how large those may be together.
EVENTS_SHOWN = 50
BYTES_SHOWN = 1 << 20


# In an envelope's identity, such as `email[2] 3 9f2c41d7`: where it stands, among how many.
_PLACE = re.compile(r"\[\d+\] \d+")


class Purpose(StrEnum):
    """Why a batch waits."""

    BATCH = "batch"  # An envelope's `batch`.
    DELAY = "delay"  # An envelope's `delay` or `unless_read`.
    PRESENCE = "presence"  # Its user is active, and may read it first.
    QUIET_HOURS = "quiet_hours"  # Or a pause.
    UNREAD = "unread"  # `email.unread_after`.
    DIGEST = "digest"  # The user's daily or weekly digest.


class BatchKey(NamedTuple):
    """A recipient has one open batch for each of these. `envelope` is an envelope's identity."""

    medium: str
    purpose: Purpose
    workspace: str | None
    kind: str | None = None
    envelope: str | None = None
    key: str | None = None  # Short: a long one is cut, and ends with a hash of the whole.

    @property
    def hash(self) -> UUID:
        """Leaves out the medium, so that an inbox row's batch and its pushes' have the same.

        And the envelope's place, so that events go on joining a batch whose envelope has moved.
        """
        parts = self._replace(envelope=_PLACE.sub("", self.envelope or ""))[1:]
        text = "\x1f".join(part or "" for part in parts)
        return UUID(bytes=hashlib.sha256(text.encode()).digest()[:16])


class Terms(NamedTuple):
    """How an event would have its batch wait. They hold if it is the one that opens the batch.

    `alone_at` has that first event go by itself, at that time. With `gathers`, it leaves an open
    batch for the rest; otherwise no other event ever waits with it.
    """

    priority: Priority
    unless_read: bool
    ready_at: datetime | None = None
    alone_at: datetime | None = None
    gathers: bool = True
    held_until: datetime | None = None
    held_by: str | None = None
    latest: datetime | None = None
    reopens_for: float | None = None


class Member(NamedTuple):
    """`variant` is the event's text by itself, where no inbox row has it."""

    event_id: int
    variant: int | None
    expires_at: datetime | None


class Arrival(NamedTuple):
    """An event on its way into a batch. `address` is for a recipient who is no user."""

    key: BatchKey
    terms: Terms
    member: Member
    address: str | None = None


class State(NamedTuple):
    """What changes when a batch is joined."""

    ready_at: datetime | None = None
    due_at: datetime | None = None
    latest: datetime | None = None
    size: int = 0
    newest: Sequence[int] | None = None


class Batch(NamedTuple):
    """`last_digest` is the time that the recipient's previous digest was for.

    Once it has been released, its `size` still counts the members that leave.
    """

    id: int
    recipient: str
    is_user: bool
    address: str | None
    key: BatchKey
    priority: Priority
    unless_read: bool
    ready_at: datetime | None
    due_at: datetime | None
    reopens_for: float | None
    size: int
    last_digest: datetime | None


class Item(NamedTuple):
    """What a message lists: an inbox row, or the text of an event that has none.

    `size` is the bytes of its text, and `extras` those of an event's own text.
    """

    event_id: int
    variant: int
    notification_id: int | None
    category: str | None
    size: int = 0
    extras: str | None = None

    @property
    def is_in_inbox(self) -> bool:
        """Only then may a message shorten it, or leave it out."""
        return self.notification_id is not None


class Group(NamedTuple):
    """Members of one batch that the gate cannot tell apart, as they stand now."""

    type: str
    category: str | None
    is_live: bool
    has_expired: bool
    is_read: bool
    is_chat: bool
    has_left: bool
    is_replaced: bool
    level: str | None
    is_muted: bool | None
    muted_until: datetime | None
    can_go_stale: bool  # They have no `expires_after`.
    newest_at: datetime  # The latest of their events' own times.
    members: Sequence[Member]
    items: Sequence[Item]


class Text(NamedTuple):
    """An item in full. `counted_in` is the batch of an inbox row that may count several events."""

    content: Content
    data: str | None
    counted_in: int | None
    is_stale: bool
