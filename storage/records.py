"""What the queries return and take. Plain values, which the pure rules may import."""

from collections.abc import Mapping
from datetime import datetime
from enum import IntEnum, StrEnum
from typing import Any, Generic, TypeVar

from attrs import frozen

Json = Mapping[str, Any]
T_co = TypeVar("T_co", covariant=True)


class Medium(StrEnum):
    WEB = "web"
    ANDROID = "android"
    IOS = "ios"
    EMAIL = "email"
    WEBHOOK = "webhook"


class Priority(IntEnum):
    """The order in which deliveries are claimed."""

    CRITICAL = 0
    DIRECT = 1
    BULK = 2


@frozen
class Queue:
    """Rows that are claimed in order of when they are due. Events have no `medium`."""

    lane: str
    medium: Medium | None = None
    priority: Priority = Priority.DIRECT


@frozen
class Content:
    """Rendered text. For an email, `title` is the subject and `body` the text part."""

    type: str
    category: str | None
    title: str
    body: str = ""
    url: str | None = None
    html: str | None = None
    locale: str | None = None


@frozen
class Device:
    """Where a push goes. `address` is a Web Push endpoint or a native token."""

    id: int
    registration: int
    registered_at: datetime
    address: str
    p256dh: bytes | None = None
    auth: bytes | None = None
    environment: str | None = None


@frozen
class Mailbox:
    """Where an email goes. `message_id` is 32 hex digits, the same on every attempt.

    `batch_key` is set while the email is part of a frozen batch whose outcome is unknown.
    """

    address: str
    message_id: str
    batch_key: str | None = None
    batch_position: int | None = None


@frozen
class Webhook:
    """Where a call goes. `call_id` is 32 hex digits, the same on every attempt."""

    id: str
    revision: int
    url: str
    secrets: tuple[str, ...]
    call_id: str


@frozen
class Delivery(Generic[T_co]):
    """One claimed send. `attempts` includes this one. A webhook's JSON is `content.body`.

    A lane is what can be slow or paused on its own: a push service's origin, `android`,
    `ios:production`, `ios:sandbox`, `email`, or a webhook's id.
    """

    id: int
    claim: int
    event_id: int
    medium: Medium
    lane: str
    priority: Priority
    attempts: int
    target: T_co
    content: Content
    data: Json | None = None
    user_id: str | None = None
    notification_id: int | None = None
    expires_at: datetime | None = None
    covers: tuple[int, ...] = ()


class Verdict(StrEnum):
    SENT = "sent"
    RETRY = "retry"  # It may work later. Spends an attempt.
    DROP = "drop"  # This message can never be sent; the address is fine.
    GONE = "gone"  # The address is dead: the device, webhook or mailbox is switched off.
    PAUSED = "paused"  # Our credentials or quota are at fault. Spends no attempt.
    DEFERRED = "deferred"  # Not tried. Spends no attempt and is not logged as one.
    CANCELLED = "cancelled"  # No longer wanted.


@frozen
class Outcome:
    """How an attempt ended. `retry_after` is the least number of seconds before the next.

    For `GONE`, `reason` is what `revive --reason` matches, and `reply` is the provider's words.
    """

    verdict: Verdict
    reason: str | None = None
    reply: str | None = None
    retry_after: float = 0
    provider_id: str | None = None
