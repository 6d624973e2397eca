"""Sends, where they go, and how their attempts end."""

from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum
from typing import Generic, TypeVar

from attrs import define, field, frozen

from storage.records.events import Content, Json, Section
from storage.records.people import NO_BRAND, Brand
from storage.records.queues import Priority

T_co = TypeVar("T_co", covariant=True)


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
class Address:
    """Where a message goes that needs only an address, such as an email. `message_id` is
    32 hex digits, the same on every attempt.

    `batch_key` is set while the message is part of a frozen batch whose outcome is unknown.
    """

    address: str
    message_id: str
    batch_key: str | None = None
    batch_position: int | None = None
    has_only_frozen_text: bool = False  # Its batch's template fails now.

    def is_repeat(self, unconfirmed_attempts: int) -> bool:
        """Whether its frozen call is made again as it was, as after one that got no answer."""
        return bool(self.batch_key and (unconfirmed_attempts or self.has_only_frozen_text))


@frozen
class Webhook:
    """Where a call goes. `call_id` is 32 hex digits, the same on every attempt."""

    id: str
    revision: int
    url: str = field(repr=False)
    secrets: tuple[str, ...] = field(repr=False)
    call_id: str
    format: str = "standard"


Destination = Device | Address | Webhook


@define
class Delivery(Generic[T_co]):
    """One claimed send. `attempts` includes this one. A webhook's JSON is `call_body`, in bytes,
    since text with an emoji in it takes four times the memory. Its post is the `title`,
    `plain_body` and `url` of `content`.

    A concurrency key is what can be slow or paused on its own: a push service's origin, `android`,
    `ios:production`, `ios:sandbox`, `expo`, a webhook's id, or what `address_concurrency_key`
    gives in SQL.

    `unconfirmed_attempts` are the earlier ones that may have arrived, and `provider` made the last,
    with the account of `provider_workspace` or else the operator's.
    With a `batch_id`, its text is composed before each attempt, which may give it a `tag` or
    `sections` too.

    Once its medium has checked it again, `brand` is its workspace's over the configured one.
    `email_from` and `reply_to` are the workspace's own, if it has any. A push may then have
    a `badge` and a `read_token`. That check sets them in place, since copying each delivery would
    take a tenth of the daemon's time in a broadcast.
    """

    id: int
    claim: int
    event_id: int
    platform: str
    concurrency_key: str
    priority: Priority
    attempts: int
    target: T_co
    content: Content
    data: Json | None = None
    call_body: bytes = b""
    user_id: str | None = None
    notification_id: int | None = None
    expires_at: datetime | None = None
    batch_id: int | None = None
    tag: str | None = None
    sections: Sequence[Section] = ()
    can_unsubscribe: bool = True
    channel: str | None = None
    workspace: str | None = None
    enqueued_at: datetime | None = None
    unconfirmed_attempts: int = 0
    provider: str | None = None
    provider_workspace: str | None = None
    brand: Brand = NO_BRAND
    email_from: str | None = None
    reply_to: str | None = None
    revises: int | None = None  # The delivery whose message it changes or deletes.
    badge: int | None = None
    read_token: str | None = field(default=None, repr=False)
    weight: int = 1  # The slots that it takes.

    @property
    def may_have_left(self: "Delivery[Address]") -> bool:
        return bool(self.unconfirmed_attempts or self.target.batch_key)

    @property
    def reference(self: "Delivery[Address]") -> str:
        """Names it in a provider's metadata: up to 51 digits, small letters and a hyphen."""
        return f"{self.id}-{self.target.message_id}"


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
    Sends with the same `retry_group` are retried at the same moment.
    With `may_have_arrived`, the message left and the provider did not say what became of it.
    With `receipt_in`, the provider has queued it, and is to be asked after that many seconds.
    """

    verdict: Verdict
    reason: str | None = None
    reply: str | None = None
    retry_after: float = 0
    provider_id: str | None = None
    retry_group: str | None = None
    may_have_arrived: bool = False
    receipt_in: float | None = None

    @property
    def error(self) -> str | None:
        """Its reason, and the provider's words."""
        return ": ".join(filter(None, (self.reason, self.reply))) or None
