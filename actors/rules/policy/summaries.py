"""What every message made from a batch has in common, whichever medium carries it."""

from collections.abc import Collection, Sequence

from attrs import evolve, frozen

from actors.rules.localization.wording import Words
from actors.rules.policy.gate import Gate, Reason
from actors.rules.policy.preferences import Preferences
from storage.batches.records import Batch, Group, Item, Text
from storage.records import AddressStatus, Content, Recipient

# No reason is recorded for these, since nothing of a retracted event or a deleted user stays.
WITHDRAWN = "retracted"


@frozen(kw_only=True)
class Message:
    """A batch that is about to be sent. `items` are all that it stands for, oldest first."""

    batch: Batch
    reader: Recipient
    items: Sequence[Item]
    shown: Sequence[tuple[Item, Text]]
    is_weekly: bool


def why_dropped(
    batch: Batch,
    group: Group,
    who: Recipient,
    wants: Preferences,
    gate: Gate,
    unsubscribed: Collection[str],
) -> str | None:
    """Why members that have waited should not be sent after all."""
    if not (group.is_live and who.is_known):
        return WITHDRAWN
    if group.is_replaced:
        return Reason.REPLACED
    if group.has_expired:
        return Reason.EXPIRED
    if group.is_read and batch.unless_read:
        return Reason.ALREADY_READ
    if group.has_left:
        return Reason.NOT_MEMBER
    member = who._replace(level=group.level, is_muted=group.is_muted, muted_until=group.muted_until)
    content = Content(group.type, group.category, "")
    # Suppression is checked when the message is about to leave.
    address = AddressStatus(is_unsubscribed=group.category in unsubscribed)
    gate = evolve(gate, in_channel=group.is_chat)
    return gate.refusal_by(batch.key.medium, member, wants, content, address)


def and_more(count: int, words: Words) -> list[str]:
    return [words.say("more", count=count)] if count else []
