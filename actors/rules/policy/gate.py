"""The one gate that decides every notification."""

from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from attrs import Factory, field, frozen

from actors.rules.policy.preferences import ENABLED, Cell, Defaults, Preferences, choice
from actors.rules.policy.quiet_hours import quiet_until
from storage.records import AddressStatus, Content, Recipient

MENTION_TYPES = frozenset({"mention", "keyword"})


class Reason(StrEnum):
    # Stop the whole notification, in this order.
    NO_LONGER_TRUE = "no_longer_true"
    UNKNOWN_USER = "unknown_user"
    NOT_MEMBER = "not_member"
    SELF = "self"
    BOT = "bot"
    INACTIVE = "inactive"
    CATEGORY_OFF = "category_off"
    CHANNEL_OFF = "channel_off"
    MENTIONS_ONLY = "mentions_only"
    MUTED = "muted"
    QUIET_HOURS = "quiet_hours"
    THROTTLED = "throttled"
    # Stop one medium, as does its own switch: `<medium>_off`.
    DUPLICATE = "duplicate"
    NO_DEVICE = "no_device"
    INVALID_ADDRESS = "invalid_address"
    UNSUBSCRIBED = "unsubscribed"
    SUPPRESSED = "suppressed"
    PROVIDER_UNCONFIGURED = "provider_unconfigured"
    NOT_ALLOWED_HERE = "not_allowed_here"
    IN_DIGEST = "in_digest"
    INBOX_ONLY = "inbox_only"
    # Stop what has waited.
    ALREADY_READ = "already_read"
    EXPIRED = "expired"
    REPLACED = "replaced"
    KIND_REMOVED = "kind_removed"
    TEMPLATE_FAILED = "template_failed"
    # Takes a sensitive row out of the inbox.
    ROW_EXPIRED = "row_expired"
    # Only puts off, as quiet hours that hold do.
    PAUSED = "paused"


class Hold(NamedTuple):
    until: datetime
    reason: Reason


@frozen(kw_only=True)
class Gate:
    """Holds what is the same for all of an event's recipients.

    Whether to notify is judged `at` the event's own time, and whether to wait is judged `now`.
    """

    now: datetime
    at: datetime = Factory(lambda self: self.now, takes_self=True)
    sender: str | None = None
    in_channel: bool = False  # Only members hear of it, as of a chat message.
    critical: bool = False
    is_history: bool = False  # A row from an old inbox, which quiet hours and digests pass over.
    has_waited: bool = False  # It was let through before, so quiet hours can only delay it.
    is_still_true: bool = True  # What its kind's `still` has just said.
    defaults: Defaults = field(factory=Defaults)

    def refusal(self, who: Recipient, wants: Preferences, content: Content) -> Reason | None:
        """The first reason to notify this person of nothing."""
        if not self.is_still_true:
            return Reason.NO_LONGER_TRUE
        if not who.is_known:
            return Reason.UNKNOWN_USER
        if who.is_in_workspace is False or (self.in_channel and who.level is None):
            return Reason.NOT_MEMBER
        if who.id == self.sender:
            return Reason.SELF
        if who.is_bot:
            return Reason.BOT
        if self.critical:
            return None
        if not who.is_active:
            return Reason.INACTIVE
        if not self.cell(wants, content.category, ENABLED):
            return Reason.CATEGORY_OFF
        if who.level == "none":
            return Reason.CHANNEL_OFF
        if self.in_channel and who.level == "mentions" and content.type not in MENTION_TYPES:
            return Reason.MENTIONS_ONLY
        if who.is_muted or (who.muted_until and who.muted_until > self.at):
            return Reason.MUTED
        if self.is_history or self.has_waited or not wants.quiet_hours or wants.quiet_hours.holds:
            return None
        return Reason.QUIET_HOURS if self.quiet_until(who, wants, self.at) else None

    def refusal_by(
        self,
        medium: str,
        who: Recipient,
        wants: Preferences,
        content: Content,
        address: AddressStatus | None,
    ) -> str | None:
        """The first reason not to use this medium. `address` is None if it cannot be used."""
        category = content.category
        if reason := self.refusal(who, wants, content) or self.switched_off(
            wants, medium, category
        ):
            return reason
        if address is None:
            return Reason.INVALID_ADDRESS
        if address.is_unsubscribed and self.heeds_unsubscribes(category):
            return Reason.UNSUBSCRIBED
        return Reason.SUPPRESSED if address.is_suppressed else None

    def held(self, who: Recipient, wants: Preferences) -> Hold | None:
        """Until when every medium must wait for this person, if they must."""
        return self.held_at(who, wants, self.now)

    def held_at(self, who: Recipient, wants: Preferences, moment: datetime) -> Hold | None:
        if self.critical or (wants.paused_until is None and wants.quiet_hours is None):
            return None
        if wants.paused_until and wants.paused_until > moment:
            return Hold(wants.paused_until, Reason.PAUSED)
        end = self.quiet_until(who, wants, moment)
        return Hold(end, Reason.QUIET_HOURS) if end else None

    def due(self, who: Recipient, wants: Preferences, ready_at: datetime) -> datetime:
        """When a send that is ready then may go: after any pause, and the quiet that it ends in."""
        if (hold := self.held_at(who, wants, ready_at)) is None:
            return ready_at
        return self.quiet_until(who, wants, hold.until) or hold.until

    def quiet_until(self, who: Recipient, wants: Preferences, moment: datetime) -> datetime | None:
        if self.critical or wants.quiet_hours is None:
            return None
        return quiet_until(wants.quiet_hours, who.timezone, moment)

    def cell(self, wants: Preferences, category: str | None, column: str) -> Cell:
        if self.critical or not (wants.layers or self.defaults.layers):
            return True
        return choice(wants, self.defaults, category or "", column)[0]

    def switched_off(self, wants: Preferences, medium: str, category: str | None) -> str | None:
        """The reason, if this person wants nothing of the category by that medium."""
        is_off = medium in wants.media_off and not self.critical
        return f"{medium}_off" if is_off or not self.cell(wants, category, medium) else None

    def heeds_unsubscribes(self, category: str | None) -> bool:
        return not self.critical and category not in self.defaults.locked
