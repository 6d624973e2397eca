"""The plain words for each reason, medium and outcome that a report may name."""

from typing import Any

from actors.media import MEDIA, switches
from actors.runtime.faults import FAULT_IN_WORDS, INTERNAL_ERROR
from storage.records import INBOX, Json

REASONS = {
    # The gate.
    "no_longer_true": "it was no longer true: its kind's `still` found no row",
    "unknown_user": "there is no such user: set_user was never called, or they were deleted",
    "not_member": "they are not a member of the channel, or had left it or the workspace",
    "self": "it was their own act",
    "bot": "they are a bot",
    "inactive": "they are not active, so only critical kinds reach them",
    "category_off": "they have turned this category off",
    "channel_off": "they have turned this channel off",
    "mentions_only": "they want only mentions from this channel, and this was not one",
    "muted": "they had muted the channel",
    "quiet_hours": "it came during their quiet hours",
    "duplicate": "they already had one with the same dedup key",
    "no_device": "they had no active device",
    "invalid_address": "the address is missing or unusable",
    "unsubscribed": "the address has unsubscribed from this category",
    "suppressed": "the address is suppressed",
    "provider_unconfigured": "its provider has no credentials in the configuration",
    "not_allowed_here": "this is not production, and outbound.only does not allow its destination",
    "already_read": "they had read it by then",
    "expired": "it expired before it could be sent",
    "row_expired": "the row was sensitive, and has expired",
    "throttled": "they had had as many of these as the kind's throttle allows",
    "in_digest": "it goes in their digest instead",
    "inbox_only": "it is for the inbox alone: push is false, or it is from an old inbox",
    "kind_removed": "its kind or its envelope had left the catalog by then",
    "template_failed": "its template failed, for their batch or with their attributes",
    # Leave out one address or id in an email's envelope.
    "invalid_reply_to": "an address in its reply_to cannot be used, and is left out",
    "invalid_in_reply_to": "its in_reply_to gives no Message-ID; the email goes without one",
    "copy_invalid_address": "a copy's address is unusable; the email goes without that copy",
    "copy_suppressed": "a copy's address is suppressed; the email goes without that copy",
    "copy_unsubscribed": "a copy's address has unsubscribed; the email goes without that copy",
    "copy_not_allowed_here": "outbound.only does not allow a copy; the email goes without it",
    "copy_refused": "a copy's address was refused, or bounced; the email went without that copy",
    # Cancel a send that was queued.
    "retracted": "it was retracted, or its sender or channel was deleted",
    "replaced": "a later event with its dedup key replaced it",
    "cancelled_by_operator": "an operator stopped it with `tocsin cancel`",
    "user_deleted": "the user was deleted",
    "device_removed": "the device was removed, or now belongs to someone else",
    "device_inactive": "the provider had declared the device dead",
    "webhook_deleted": "the webhook was deleted",
    "webhook_disabled": "the webhook had been switched off, after answering that it is gone",
    "format_changed": "the webhook's format was changed after it was queued",
    "erased": "its text had been erased",
    "bounced": "the recipient's mail server sent it back",
    "attachments_too_large": "its attachments are too large",
    # Put a send off.
    "sender_refused": "its workspace's or envelope's own sender is refused (see `tocsin status`)",
    "attachment_unavailable": "an attachment could not be fetched",
    "paused": "they have paused their notifications",
    "hourly_limit": "they have had as many of this kind as the hourly limit allows",
    "being_rewritten": "an event has left its batch, whose text is being made again",
    "being_checked": "its kind's `still` is slow, and has yet to answer",
    "still_failed": "its kind's `still` failed, and will be asked again",
    "being_split": "its batch does not fit in one message, and is being split",
    "provider_paused": "the provider is paused (see `tocsin status`)",
    "token_refused": "the provider refused our access token, so a new one will be tried",
    "database_unavailable": "the database did not answer",
    "paced": "the service takes only so many posts, so this one waits for its turn",
    "left_to_another_daemon": "this daemon's catalog lacks its kind, and another's has it",
    "internal_error": "it met a fault in Tocsin, and waits for a daemon that is mended",
    "claim_lost": "another daemon took it over",
    # Account for a user of whom an event left no trace.
    "scheduled": "the event is scheduled for later",
    "pending": "fan-out has not got that far yet",
    "event_failed": "the event failed before it reached them",
    "joined_later": "they joined the channel after the event",
    "not_in_audience": "they were not in its audience: not named, not in the group or the thread",
}
REASONS |= {f"{name}_off": f"they have turned {name} off" for name in switches()}
# The inbox, each medium and each platform, in the order that reports list them.
LABELS = {INBOX: "inbox"}
for _medium in MEDIA:
    LABELS |= {_medium.name: _medium.name, **_medium.platforms}
_OWN_REASONS = {name: each.reasons for each in MEDIA for name in (each.name, *each.platforms)}
ATTEMPTS = {
    "sent": "accepted",
    "delivered": "delivered",
    "retry": "failed",
    "drop": "refused for good",
    "gone": "the address takes no more",
    "paused": "the account's credentials or quota were refused",
    "lost": "the daemon stopped answering",
}


def in_words(reason: str, medium: str | None = None) -> str:
    """A provider's own words stay as they are. `medium` may be a platform."""
    if reason.startswith(f"{INTERNAL_ERROR}: "):
        return FAULT_IN_WORDS + reason.partition(": ")[2]
    return _OWN_REASONS.get(medium or "", {}).get(reason) or REASONS.get(reason, reason)


def with_words(entry: Json, explanation: str) -> dict[str, Any]:
    return {**entry, "explanation": explanation}
