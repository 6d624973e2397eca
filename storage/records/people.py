"""Recipients, their workspaces, and what is known of their addresses."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from attrs import frozen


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


class HandleOwner(NamedTuple):
    user_id: str
    is_member: bool  # Of the channel in which they were mentioned.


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

    def reader(self, who: Recipient) -> Recipient:
        """Gives its locale and zone to someone who lacks them. Queries do the same for users."""
        return who._replace(
            locale=who.locale or self.locale, timezone=who.timezone or self.timezone
        )


NO_WORKSPACE = Workspace()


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
