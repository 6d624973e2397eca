"""A medium that has envelopes of its own, and needs only an address to reach someone."""

import json
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, ClassVar, NamedTuple
from uuid import UUID

from attrs import evolve

from actors.delivery.attempts import Checked
from actors.media.context import RoundContext
from actors.media.medium import Medium, WouldGet
from actors.media.repeats import repeated, text_of
from actors.rules.catalog.kinds import BUILT_IN_CATEGORIES, DEFAULT_CATEGORY
from actors.rules.parsing.addresses import LONGEST_ADDRESS
from actors.rules.policy.gate import Gate, Reason
from actors.rules.policy.preferences import preferences_of
from actors.rules.text.phrasing import hold_in_brief
from storage.batches.records import Batch, BatchKey
from storage.delivery import deliveries
from storage.directory import workspaces
from storage.fanout import facts
from storage.fanout.facts import AddressRequest, RecipientRequest
from storage.fanout.pages import AddressedSend, Page, Skip, Tally
from storage.records import (
    NO_WORKSPACE,
    Address,
    AddressStatus,
    Brand,
    Content,
    Delivery,
    Outcome,
    Priority,
    Recipient,
    Verdict,
    Workspace,
)
from supervision.yielding import give_way


class _Candidate(NamedTuple):
    """`key` names them in batches and throttles."""

    who: Recipient
    key: str
    address: str
    content: Content
    failed_id: int | None


class AddressedMedium(Medium):
    """Its one platform has its own name."""

    destination = Address
    # The field of `Recipient` that has a user's address, if that is no contact.
    address_field: ClassVar[str | None] = None

    def normalise(self, text: str | None) -> str | None:
        """The address in its usual form, or None if it cannot be used."""
        return (text or "").strip() or None

    def count(self, tally: Tally, reason: str | None) -> None:
        """Enters one recipient in the event's summary, if that has a part for this medium."""

    def address_of(self, who: Recipient) -> str | None:
        return self.normalise(self._as_typed(who))

    def _as_typed(self, who: Recipient) -> str | None:
        field = self.address_field
        return getattr(who, field) if field else super().address_of(who)

    def stranger(self, address: str) -> Recipient:
        """Someone of whom only the address is known."""
        if self.address_field is None:
            return Recipient("", contacts=json.dumps({self.name: address}))
        fields: dict[str, Any] = {self.address_field: address}
        return Recipient("", **fields)

    def can_matter(self, who: Recipient, category: str, workspace: Workspace) -> bool:
        """Chat has no envelopes. A category that no kind has is `notify`'s, which may ask."""
        if self.is_usual:
            return True
        # A contact is there to be used, perhaps only with workspaces' own accounts.
        can_send = self.configured or self.contact or self.has_account(workspace)
        if not can_send or not self.address_of(who):
            return False
        catalog = self.shared.catalog
        kinds = [each for each in catalog.kinds.values() if each.category == category]
        is_for_notify = category == DEFAULT_CATEGORY or not (
            kinds or category in BUILT_IN_CATEGORIES
        )
        has_envelope = any(kind.envelopes[self.name] for kind in kinds)
        return has_envelope or (is_for_notify and self.name in catalog.media)

    def unreachable(
        self, who: Recipient, address: str | None = None, workspace: Workspace = NO_WORKSPACE
    ) -> str | None:
        if not (address or self.address_of(who)):
            return Reason.INVALID_ADDRESS
        can_send = self.configured or self.has_account(workspace)
        return None if can_send else Reason.PROVIDER_UNCONFIGURED

    async def fill(
        self, page: Page, recipients: Sequence[Recipient], context: RoundContext
    ) -> None:
        """Writes on the page a send for each recipient of one envelope, or why there is none."""
        candidates = await self._candidates(page, recipients, context)
        throttled = await context.throttled([each.key for each in candidates])
        gate, waiting = context.gate, context.round.waiting
        is_kept = self.shared.catalog.is_kept_from_tenants(page.event.kind)
        if is_kept and self.has_account(context.workspace):
            page.past_accounts.add(self.name)
        key = waiting.batch_key(self.name, page.workspace)
        terms = waiting.pacing.for_message(gate.at, gate.now, page.priority)
        for who, recipient, address, content, failed_id in candidates:
            await give_way()
            if recipient in throttled:
                self.skip(page, who, Reason.THROTTLED)
                continue
            wants, variant = preferences_of(who), page.variant(content)
            given = None if who.id else address
            gathering = self.gathering(who, wants, gate, content.category)
            if gathering and self.goes_alone(content.extras):
                page.past_digests.append((recipient, self.name))
            elif gathering:
                self.skip(page, who, Reason.IN_DIGEST)
                own_key = BatchKey(self.name, gathering[0], page.workspace)
                page.wait(recipient, own_key, gathering[1], variant, given)
                continue
            hold = gate.held(who, wants)
            is_active = who.id in context.active
            if (hold or waiting.pacing.waits) and self.has_gone_stale(page, who, wants, context):
                self.skip(page, who, Reason.EXPIRED)
                continue
            self.count(page.tally, None)
            page.files.update(context.round.files)
            if is_active:
                own_key, pacing = context.for_the_active(key)
                own_terms = pacing.for_message(gate.at, gate.now, page.priority)
                page.wait(recipient, own_key, own_terms, variant, given)
                continue
            if waiting.pacing.waits:
                page.wait(recipient, key, terms, variant, given)
                continue
            due = hold.until if hold else gate.due(who, wants, gate.at)
            page.to_addresses.append(
                AddressedSend(
                    who.id or None,
                    variant,
                    address,
                    self.hash_of(address),
                    held_until=hold.until if hold else None,
                    held_by=hold.reason if hold else None,
                    failed_id=failed_id,
                    platform=self.name,
                    stale_at=self.limits.stale_at(due),
                )
            )

    async def _candidates(
        self, page: Page, recipients: Sequence[Recipient], context: RoundContext
    ) -> list[_Candidate]:
        """Those who pass the gate, and have not had this already. It records the others."""
        gate, category, scope = context.gate, context.category, page.event.once_scope
        addresses, hashes = [], {}
        for who in recipients:
            await give_way()
            addresses.append(address := self.address_of(who))
            if address:
                hashes[address] = self.hash_of(address)
        asked = [
            AddressRequest(each, category, page.workspace, self.name, scope)
            for each in hashes.values()
        ]
        statuses = dict(zip(hashes, await context.address_statuses(asked), strict=True))
        keys = [
            who.id or str(hashes.get(address or ""))
            for who, address in zip(recipients, addresses, strict=True)
        ]
        joined = await context.already_joined(keys)
        # Another user's message stood for theirs then, and still does if the text has changed.
        stood_in_for = await context.were_duplicates(
            [
                who.id
                for who, address in zip(recipients, addresses, strict=True)
                if who.id and address and _is_shared(who, statuses[address])
            ]
        )

        candidates = []
        written: set[object] = set()
        revived: set[int | None] = set()
        for who, key, address in zip(recipients, keys, addresses, strict=True):
            await give_way()
            status = statuses[address] if address else AddressStatus()
            wants, user_id = preferences_of(who), who.id or None
            if any((e.event_id, e.user_id) == (page.event.id, user_id) for e in status.earlier):
                continue  # An earlier envelope reached them.
            is_gathered = self.gathering(who, wants, gate, category) is not None
            if joined.get(key) and not is_gathered:
                continue  # Likewise. What is in their digest came with the inbox row instead.
            content = context.round.render(who)
            usable = status if address else None
            reason = gate.refusal_by(self.name, who, wants, content, usable)
            reason = reason or self.unreachable(who, address, context.workspace)
            if reason or address is None:
                self.skip(page, who, reason or Reason.INVALID_ADDRESS)
                continue
            earlier = repeated(user_id, content, status.earlier)
            # One user's digest is no stand-in for another's message, which is due now.
            message = hashes[address], text_of(content), is_gathered
            if (
                not all(each.has_failed for each in earlier)
                or who.id in stood_in_for
                or joined.get(key) is False
                or message in written
            ):
                self.skip(page, who, Reason.DUPLICATE)
                continue
            written.add(message)
            revived.add(failed_id := next((e.id for e in earlier if e.id not in revived), None))
            candidates.append(_Candidate(who, key, address, content, failed_id))
        return candidates

    def skip(self, page: Page, who: Recipient, reason: str) -> None:
        self.count(page.tally, reason)
        if who.id:
            page.skips.append(Skip(who.id, self.name, reason))
        else:
            usable = self.address_of(who)
            address = usable or (self._as_typed(who) or "")[:LONGEST_ADDRESS]
            hashed = self.hash_of(usable) if usable else None
            page.skips.append(Skip(None, self.name, reason, address, hashed))

    def foresee(self, page: Page, brand: Brand) -> Iterator[WouldGet]:
        contents = page.contents
        for send in page.to_addresses:
            if send.platform == self.name:
                note = f"to {send.address}"
                if send.held_until:
                    note += f", {hold_in_brief(send.held_until, send.held_by)}"
                yield WouldGet(
                    send.user_id, self.name, contents[send.variant], note=note, address=send.address
                )

    def destination_of(self, who: Recipient, address: str | None) -> tuple[str, UUID, str]:
        address = address or self.address_of(who)
        assert address is not None  # Or they would have been unreachable.
        return address, self.hash_of(address), self.name

    def address_hash(self, batch: Batch, who: Recipient) -> UUID | None:
        if not batch.is_user:
            return UUID(batch.recipient)
        address = self.address_of(who)
        return self.hash_of(address) if address else None

    def reader(self, delivery: Delivery[Address], who: Recipient) -> Recipient:
        return who if who.id else self.stranger(delivery.target.address)

    async def recheck(self, batch: Sequence[Delivery[Address]]) -> list[Checked]:
        """Asks the gate again, since quiet hours or retries may have kept a send for days."""
        composed = await super().recheck(batch)
        checked = [each for each in composed if each[1] is not None]
        sends = [send for send, outcome in composed if outcome is None]
        database = self.shared.database
        users = await self._users(sends)
        sends = [await self._readdressed(*each) for each in zip(sends, users, strict=True)]
        asked = [
            AddressRequest(
                self.hash_of(each.target.address), each.content.category, each.workspace, self.name
            )
            for each in sends
        ]
        [statuses] = await facts.address_statuses(database, [asked])
        stored = await workspaces.settings(database, {each.workspace for each in sends})
        now, defaults = datetime.now(UTC), self.shared.catalog.defaults
        for send, user, status in zip(sends, users, statuses, strict=True):
            await give_way()
            settings = stored[send.workspace]
            gate = Gate(
                now=now,
                has_waited=True,
                critical=send.priority is Priority.CRITICAL,
                defaults=defaults.in_workspace(settings.defaults),
            )
            offered = evolve(
                send,
                can_unsubscribe=gate.heeds_unsubscribes(send.content.category),
                email_from=settings.email_from,
                reply_to=settings.reply_to,
            )
            checked.append((offered, self._obstacle(send, user, status, gate)))
        return checked

    async def _users(self, sends: Sequence[Delivery[Address]]) -> list[Recipient | None]:
        """Each one's user, if it has one, as they are in its channel and workspace."""
        ids: dict[tuple[str | None, str | None], list[str]] = {}
        for send in sends:
            if send.user_id:
                ids.setdefault((send.channel, send.workspace), []).append(send.user_id)
        asked = [
            RecipientRequest("ids", ids=some, channel=channel, workspace=workspace)
            for (channel, workspace), some in ids.items()
        ]
        pages = await facts.recipients(self.shared.database, asked)
        found = {(*at, who.id): who for at, page in zip(ids, pages, strict=True) for who in page}
        return [found.get((each.channel, each.workspace, each.user_id or "")) for each in sends]

    def _obstacle(
        self, send: Delivery[Address], user: Recipient | None, status: AddressStatus, gate: Gate
    ) -> Outcome | None:
        who = user or self.stranger(send.target.address)
        wants = preferences_of(who)
        has_address = user is None or self._keeps_address(send) or self.address_of(user)
        usable = status if has_address else None
        if reason := gate.refusal_by(self.name, who, wants, send.content, usable):
            return Outcome(Verdict.CANCELLED, reason)
        if hold := gate.held(who, wants):
            wait = (hold.until - gate.now).total_seconds()
            return Outcome(Verdict.DEFERRED, hold.reason, retry_after=wait)
        return None

    def _keeps_address(self, send: Delivery[Address]) -> bool:
        """What is critical goes to the address that it was queued for, unless that is a contact.

        Removing a contact withdraws the user's consent.
        """
        return send.priority is Priority.CRITICAL and self.contact is None

    async def _readdressed(
        self, send: Delivery[Address], user: Recipient | None
    ) -> Delivery[Address]:
        """A send follows a user to a new address, unless it keeps its own or has to be repeated."""
        address = self.address_of(user) if user else None
        is_repeat = send.target.is_repeat(send.unconfirmed_attempts)
        is_fixed = self._keeps_address(send) or is_repeat
        if address is None or address == send.target.address or is_fixed:
            return send
        await deliveries.readdress(self.shared.database, send, address, self.hash_of(address))
        return evolve(send, target=evolve(send.target, address=address))


def _is_shared(who: Recipient, status: AddressStatus) -> bool:
    """Whether the key has gone to their address, but only for other users."""
    users = {each.user_id for each in status.earlier if not each.has_failed}
    return bool(users) and all(each.user_id != who.id for each in status.earlier)
