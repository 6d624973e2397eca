"""Puts each recipient through the gate, and writes on the page what they get, or why not."""

from collections.abc import Iterable, Sequence
from datetime import timedelta
from uuid import UUID

from attrs import frozen

from actors.fanout.policy import Policy
from actors.rules.addresses import address_hash, normalise_address
from actors.rules.gate import Gate, Reason
from actors.rules.preferences import Preferences, preferences_of
from actors.rules.routes import Round
from actors.rules.summaries import DIGEST_TYPES
from storage.pages import Email, Hold, Page, Skip
from storage.records import AddressStanding, Recipient

# The reasons that an email's summary counts as failed. The rest are the recipient's own wish.
REFUSALS = {Reason.INVALID_ADDRESS, Reason.SUPPRESSED, Reason.PROVIDER_UNCONFIGURED}


@frozen
class Addressee:
    address: str
    hash: UUID

    @classmethod
    def of(cls, recipient: Recipient) -> "Addressee | None":
        address = normalise_address(recipient.email)
        return cls(address, address_hash(address)) if address else None


def fill_inbox(
    page: Page, recipients: Iterable[Recipient], round_: Round, gate: Gate, policy: Policy
) -> None:
    digest_at = None
    if policy.unread_after is not None and policy.can_email:
        digest_at = gate.now + timedelta(seconds=policy.unread_after)

    for who in recipients:
        wants = preferences_of(who)
        content = round_.render(who)
        if reason := gate.refusal(who, wants, content):
            page.tally.skipped += 1
            page.skips.append(Skip(who.id, "in_app", reason))
        elif who.has_key_already:
            page.tally.duplicates += 1
            page.skips.append(Skip(who.id, "in_app", Reason.DUPLICATE))
        else:
            push_skip = _push(page, who, wants, gate, policy)
            page.inbox[page.variant(content), push_skip].append(who.id)
            if digest_at and content.type in DIGEST_TYPES:
                page.holds.append(Hold(who.id, "email", digest_at))


def _push(
    page: Page, who: Recipient, wants: Preferences, gate: Gate, policy: Policy
) -> Reason | None:
    """Queues or holds the pushes. Returns why there are none, or none for some device."""
    if reason := gate.push_refusal(who, wants, policy.push_media):
        return reason
    if held_until := gate.quiet_until(who, wants):
        page.holds.append(Hold(who.id, "push", held_until))
    else:
        page.pushes.append(who.id)
    return None if policy.push_media.issuperset(who.platforms) else Reason.PROVIDER_UNCONFIGURED


def fill_emails(
    page: Page,
    recipients: Sequence[tuple[Recipient, Addressee | None, AddressStanding | None]],
    round_: Round,
    gate: Gate,
    policy: Policy,
) -> None:
    mailed: set[UUID] = set()
    for who, addressee, standing in recipients:
        user_id = who.id or None  # An `address` target is no user.
        if standing and (standing.earlier_event_id, standing.earlier_user_id) == (
            page.event.id,
            user_id,
        ):
            continue  # An earlier envelope reached them.
        page.tally.emails_requested += 1
        wants = preferences_of(who)
        content = round_.render(who)
        reason = gate.refusal(who, wants, content) or gate.email_refusal(wants, standing)
        if reason is None:
            assert addressee is not None
            assert standing is not None
            if not policy.can_email:
                reason = Reason.PROVIDER_UNCONFIGURED
            elif addressee.hash in mailed or (
                standing.earlier_id and not standing.earlier_has_failed
            ):
                reason = Reason.DUPLICATE
            else:
                mailed.add(addressee.hash)
                page.emails.append(
                    Email(
                        user_id,
                        page.variant(content),
                        addressee.address,
                        addressee.hash,
                        held_until=gate.quiet_until(who, wants),
                        failed_id=standing.earlier_id,
                    )
                )
                continue
        page.tally.emails_refused += reason in REFUSALS
        page.skips.append(Skip(user_id, "email", reason))
