"""What the queries return and take. Plain values, which the pure rules may import."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from enum import IntEnum, StrEnum
from typing import Any, Generic, NamedTuple, TypeVar
from uuid import UUID

from attrs import define, field, frozen

Json = Mapping[str, Any]
T_co = TypeVar("T_co", covariant=True)

# The inbox, where a medium's name would stand: in a catalog, a round and a skip.
INBOX = "in_app"
# The medium that is called once for an event, whoever its recipients are.
WEBHOOK = "webhook"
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


@frozen
class Event:
    """A claimed event. Its JSON stays text here, so that a bad payload fails in its own task."""

    claim: Claim[EventQueue]
    kind: str
    payload: str
    starts_at: datetime
    attempts: int = 1
    pages: int = 0
    progress: str | None = None
    mentions: str | None = None
    key_hash: UUID | None = None
    message_id: str | None = None
    parent_id: str | None = None
    sender: str | None = None
    channel: str | None = None
    workspace: str | None = None
    once_scope: str = ""  # From the SQL function of that name.

    @property
    def id(self) -> int:
        return self.claim.id


class Brand(NamedTuple):
    """How a product looks and where it is. `color` is like `#2560e0`, and the URLs are http(s)."""

    name: str | None = None
    logo_url: str | None = None
    color: str | None = None
    app_url: str | None = None

    def over(self, default: "Brand") -> "Brand":
        """Takes from `default` each field that is not set."""
        return Brand(*(own or usual for own, usual in zip(self, default, strict=True)))


NO_BRAND = Brand()


@frozen
class Workspace:
    """What a workspace has set for itself. `defaults` is JSON."""

    brand: Brand = NO_BRAND
    email_from: str | None = None
    reply_to: str | None = None
    defaults: str | None = None
    locale: str | None = None
    timezone: str | None = None
    providers: str | None = None  # Those with which it has its own account, between spaces.

    @classmethod
    def of(cls, fields: Sequence[str | None] | None) -> "Workspace":
        """From the view `workspace_fields`."""
        return cls(Brand(*fields[:4]), *fields[4:]) if fields else cls()

    def reader(self, who: "Recipient") -> "Recipient":
        """Gives its locale and zone to someone who lacks them. Queries do the same for users."""
        return who._replace(
            locale=who.locale or self.locale, timezone=who.timezone or self.timezone
        )


NO_WORKSPACE = Workspace()


@frozen
class Context:
    """What the database knows of an event's surroundings, whoever its recipients are."""

    channel: str | None
    channel_exists: bool
    channel_name: str | None
    workspace: str | None
    sender: str | None
    sender_name: str | None
    parent_sender: str | None
    repliers: Sequence[str]
    has_webhooks: bool
    is_key_in_use: bool
    # For an event with no workspace: those that its channel or message may mean, with '' for none.
    workspaces_meant: Sequence[str] = ()
    settings: Workspace = field(factory=Workspace)


@frozen
class Original:
    """The message that an edit names."""

    is_delivered: bool
    mentions: str | None
    url: str | None


class HandleOwner(NamedTuple):
    user_id: str
    is_member: bool  # Of the channel in which they were mentioned.


class Recipient(NamedTuple):
    """All that the gate and the templates need of one user. A tuple, as there are so many."""

    id: str
    is_known: bool = True
    is_bot: bool | None = False
    name: str | None = None
    handle: str | None = None
    email: str | None = None
    phone: str | None = None
    locale: str | None = None
    timezone: str | None = None
    preferences: str | None = None
    workspace_preferences: str | None = None
    level: str | None = None  # None for someone who is not a member.
    is_muted: bool | None = False
    muted_until: datetime | None = None
    platforms: Sequence[str] = ()
    was_reached: bool = False  # By an earlier envelope of the same event.
    is_active: bool | None = True
    is_in_workspace: bool | None = None  # False only for someone who has been removed from it.
    contacts: str | None = None  # JSON: their addresses from `set_contact`, by medium.
    attributes: str | None = None  # JSON, which is loaded only for a text that reads it.


class Disclosure(NamedTuple):
    """What a workspace's webhook, which belongs to a customer, is told of one kind's events."""

    is_offered: bool = False  # Otherwise the webhook gets the kind only by naming it.
    fields: tuple[str, ...] | None = None  # Of the payload. None is all of them.
    includes_post: bool = True


class Subscription(NamedTuple):
    """What an unsubscribe link names. `workspace` is the hash of the one that the mail was from."""

    address_hash: UUID
    category: str
    workspace: UUID | None = None
    has_own_sender: bool = False

    @property
    def shares_sender(self) -> bool:
        """Whether other workspaces' mail looks as if it came from the same place."""
        return self.workspace is not None and not self.has_own_sender


class EarlierSend(NamedTuple):
    id: int
    event_id: int
    user_id: str | None
    has_failed: bool
    variant: int | None
    locale: str | None


@frozen
class AddressStatus:
    """What is known against writing to an address. `earlier` are its sends with the same key."""

    is_suppressed: bool = False
    is_unsubscribed: bool = False
    earlier: Sequence[EarlierSend] = ()


@frozen(cache_hash=True)
class Content:
    """Rendered text. For an email, `title` is the subject and `body` the text part."""

    type: str
    category: str | None
    title: str
    body: str = ""
    url: str | None = None
    html: str | None = None
    locale: str | None = None
    plain_body: str | None = None  # What pushes and digests show of a body that is Markdown.
    extras: str | None = None  # JSON for its medium: an email's copies, or an inbox row's image.

    @property
    def size(self) -> int:
        return sum(len(x or "") for x in (self.title, self.body, self.url, self.html, self.extras))


@frozen
class Section:
    """Part of a digest: some entries under a heading, and words for how many were left out."""

    heading: str | None
    entries: Sequence[Content]
    more: str | None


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
