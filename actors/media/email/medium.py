"""Email: a kind's own envelopes, and digests of what stays unread."""

from collections.abc import Collection, Iterator, Sequence
from datetime import timedelta
from functools import partial
from typing import ClassVar
from uuid import UUID

from attrs import evolve

from actors.delivery.account import BatchProvider
from actors.delivery.attempts import Checked
from actors.delivery.findings import Finding
from actors.media.addressed import AddressedMedium
from actors.media.context import RoundContext
from actors.media.email import batches, digest
from actors.media.email.content.layout_files import LAYOUT_FILES
from actors.media.email.digest import DIGEST_CATEGORY, DIGEST_TYPES, ENTRIES_IN_A_DIGEST
from actors.media.email.dispatcher import EmailDispatcher
from actors.media.email.envelope import extras, reply_to
from actors.media.email.envelope.copied import CopyGate
from actors.media.email.envelope.extras import Extras
from actors.media.email.envelope.message_ids import message_ids
from actors.media.email.providers import PROVIDERS, Smtp
from actors.media.email.replies.hook import REPLIES_HOOK, receive
from actors.media.email.settings import EmailSettings
from actors.media.medium import Shared
from actors.media.previews import Scene, Shown, sample_delivery
from actors.rules.catalog.forms import EnvelopeForm
from actors.rules.parsing.addresses import (
    address_hash,
    hash_if_usable,
    is_private,
    normalise_address,
)
from actors.rules.parsing.named_addresses import NamedAddress
from actors.rules.policy.fence import Fence
from actors.rules.policy.gate import Gate, Reason
from actors.rules.policy.preferences import Cell, Preferences
from actors.rules.policy.summaries import Message
from actors.rules.policy.timing import CADENCES, next_digest
from actors.rules.replies.addresses import Token
from actors.rules.text.parts import BODY, HTML, MARKDOWN, TITLE
from storage.batches.records import BatchKey, Item, Purpose, Terms
from storage.connection import installation
from storage.delivery import email_batches, invitations
from storage.fanout import facts
from storage.fanout.pages import Page, Skip, Tally
from storage.records import (
    Address,
    AddressStatus,
    Content,
    Delivery,
    Json,
    Outcome,
    Priority,
    Recipient,
    Verdict,
)

# The reasons that an event's summary counts as failed. The rest are the recipient's own wish.
FAILURES = {Reason.INVALID_ADDRESS, Reason.SUPPRESSED, Reason.PROVIDER_UNCONFIGURED}
AWAITS_EARLIER_EVENTS = Outcome(Verdict.DEFERRED, retry_after=0.25)


class Email(AddressedMedium):
    name = section = address_field = "email"
    settings_type = EmailSettings
    platforms: ClassVar = {"email": "email"}
    reasons: ClassVar = {
        "invalid_address": "the email address is missing or unusable",
        "suppressed": "the address is suppressed, after a bounce or a complaint",
    }
    providers = PROVIDERS
    envelope = EnvelopeForm(
        name="email",
        parts={"subject": TITLE, "text": BODY, "html": HTML, "markdown": MARKDOWN},
        makes={"markdown": ("text", "html")},
        files=LAYOUT_FILES,
        required=("subject", "text"),
        in_place_of={"title": "subject", "body": "text", "url": "text"},
        address_key="address",
        address_hash=hash_if_usable,
        extra_keys=extras.KEYS,
        read_extras=extras.Rule.parse,
    )
    cells = (True, False, *CADENCES)
    splits_batches = True
    summary_name = "digest"
    hooks = (REPLIES_HOOK,)

    def __init__(self, settings: EmailSettings, shared: Shared) -> None:
        super().__init__(settings, shared)
        self._settings = settings
        self.sender = settings.sender
        sender = NamedAddress.parse(settings.sender)
        accounts = self.accounts(settings, sender.address if sender else None, settings.batch_size)
        if settings.providers:
            accounts.prefer([name.lower() for name in settings.providers])
        self._dispatcher = EmailDispatcher(accounts, settings, shared)
        self._replies = self._dispatcher.replies
        self.send_through(self._dispatcher)
        in_batches = any(isinstance(each.provider, BatchProvider) for each in accounts.route[:1])
        self.limits = settings.limits(in_batches=in_batches)
        self.follows_inbox = bool(self.configured)
        self._has_smtp = any(isinstance(each.provider, Smtp) for each in accounts.route)
        if self._replies.address:
            self.receivers = {**self.receivers, REPLIES_HOOK.name: partial(receive, self._replies)}

    def is_allowed(self, fence: Fence, user_id: str | None, address: str | None) -> bool:
        return fence.allows_address(address)

    def normalise(self, text: str | None) -> str | None:
        address = normalise_address(text)
        return None if address and is_private(address) and not self._has_smtp else address

    def hash_of(self, address: str) -> UUID:
        return address_hash(address)

    def count(self, tally: Tally, reason: str | None) -> None:
        tally.emails_requested += 1
        tally.emails_queued += reason is None
        tally.emails_refused += reason in FAILURES

    async def fill(
        self, page: Page, recipients: Sequence[Recipient], context: RoundContext
    ) -> None:
        """Says which addresses will be left out. They stay listed, and are judged at sending."""
        known = set(page.variants)
        await super().fill(page, recipients, context)
        copies = CopyGate(self.normalise, self.shared.fence, context.address_statuses)
        heeds_unsubscribes = context.gate.heeds_unsubscribes(context.category)
        for content in page.variants.keys() - known:
            _, reasons = await copies.check(content, page.workspace, heeds_unsubscribes)
            given = Extras.of(content)
            if reply_to.usable(given.reply_to)[1]:
                reasons.append("invalid_reply_to")
            if given.in_reply_to and not message_ids(given.in_reply_to):
                reasons.append("invalid_in_reply_to")
            if given.invitation:
                page.invitations[given.invitation.uid] = given.invitation.end
            page.skips += [Skip(None, self.name, reason) for reason in reasons]

    def follow_inbox(
        self,
        page: Page,
        who: Recipient,
        wants: Preferences,
        content: Content,
        context: RoundContext,
    ) -> None:
        gate, after = context.gate, self._settings.unread_after
        if gate.is_history:
            return
        if gathering := self.gathering(who, wants, gate, content.category):
            if who.email:
                key = BatchKey(self.name, gathering[0], page.workspace)
                # A row that expires may be gone by then, so the digest needs its text.
                variant = page.variant(content) if page.rows_expire_at else None
                page.wait(who.id, key, gathering[1], variant)
        elif after is not None and content.type in DIGEST_TYPES:
            terms = Terms(Priority.GROUP, True, gate.now + timedelta(seconds=after))
            page.wait(who.id, BatchKey(self.name, Purpose.UNREAD, page.workspace), terms)

    def gathering(
        self, who: Recipient, wants: Preferences, gate: Gate, category: str | None
    ) -> tuple[Purpose, Terms] | None:
        """The daily or weekly digest, which only a user has."""
        cadence = gate.cell(wants, category, self.name)
        if isinstance(cadence, bool) or not who.id or self.name in wants.media_off:
            return None
        ready_at = next_digest(cadence, wants.digest, who.timezone, gate.now, None)
        return Purpose.DIGEST, Terms(Priority.BULK, True, ready_at)

    def goes_alone(self, extras: str | None) -> bool:
        return extras is not None and not Extras.read(extras).fit_a_digest

    def parts(self, purpose: Purpose, items: Sequence[Item]) -> Sequence[Sequence[Item]]:
        return batches.parts_of(items) if purpose is Purpose.BATCH else digest.parts_of(items)

    def with_members(self, content: Content, items: Sequence[Item]) -> Content:
        return batches.with_members(content, items)

    def excerpt(self, purpose: Purpose, items: Sequence[Item]) -> Sequence[Item]:
        if purpose is Purpose.DIGEST:
            return digest.listed(items)
        return items[:ENTRIES_IN_A_DIGEST] if purpose is Purpose.UNREAD else items[-1:]

    def compose(self, delivery: Delivery[Address], message: Message) -> Delivery[Address]:
        if message.batch.key.purpose not in (Purpose.DIGEST, Purpose.UNREAD):
            return super().compose(delivery, message)
        content, sections = digest.compose(message, self.shared.catalog, delivery.brand.app_url)
        return evolve(delivery, content=content, sections=sections)

    async def recheck(self, batch: Sequence[Delivery[Address]]) -> list[Checked]:
        checked = await super().recheck(batch)
        for email, outcome in checked:
            # Or the repeat of its frozen batch would take it along.
            if outcome and outcome.verdict is Verdict.CANCELLED and email.target.batch_key:
                await email_batches.thaw(self.shared.database, [email])
        return [
            (each, stop) if stop or each.content.extras is None else await self._completed(each)
            for each, stop in checked
        ]

    async def _completed(self, email: Delivery[Address]) -> Checked:
        """Settles the parts of its envelope that fan-out could not."""
        database, given = self.shared.database, Extras.of(email.content)
        if given.takes_replies and (address := self._replies.address):
            key = await installation.signing_key(database)
            token = Token.sign(key, email.id, email.target.message_id)
            given = given.with_reply_address(address.with_token(token))
        if invitation := given.invitation:
            uid, end = invitation.uid, invitation.end
            number, at = await invitations.number(database, email.event_id, uid, end)
            if number is None:
                return email, AWAITS_EARLIER_EVENTS
            numbered = invitation._replace(sequence=number, revised_at=at.isoformat())
            given = evolve(given, invitation=numbered)
        if given.copies and await email_batches.reached_copies(database, email):
            given = evolve(given, cc=(), bcc=())

        async def address_statuses(asked: list[facts.AddressRequest]) -> list[AddressStatus]:
            return (await facts.address_statuses(database, [asked]))[0]

        content = evolve(email.content, extras=given.as_json())
        copies = CopyGate(self.normalise, self.shared.fence, address_statuses)
        content, _ = await copies.check(content, email.workspace, email.can_unsubscribe)
        return evolve(email, content=content), None

    async def check(self) -> list[Finding]:
        findings = []
        for account in self._dispatcher.accounts.route:
            if (hook := account.provider.hook) and hook.name not in self.receivers:
                message = f"{hook.name.capitalize()}'s bounces and complaints go unheard"
                fix = f"set {hook.needs} and [http], and point the provider at {hook.path}"
                findings.append(Finding("config", True, message, fix))
        if self._settings.unread_after is not None and not self.configured:
            message = "email.unread_after is set, but no digest can be sent"
            fix = "set up an email provider, or remove the setting"
            findings.append(Finding("config", True, message, fix))
        if (kinds := self._kinds_with_replies()) and not (
            self._replies.address and self.shared.serves_http
        ):
            message = f"no reply can come back to {', '.join(kinds)}, despite replies = true"
            findings.append(Finding("email", True, message, "set email.reply_address and [http]"))
        if not self.configured:
            fix = "set email.from, and a provider such as email.resend.api_key or email.smtp.url"
            message = "no provider is set up, so no email is sent"
            return [*findings, Finding("email", True, message, fix)]
        findings += await self._dispatcher.check()
        if not (self.shared.public_url or "").lower().startswith("https://"):
            message = "mail has no one-click unsubscribe, which Gmail and Yahoo ask of bulk senders"
            findings.append(
                Finding("email", True, message, "set http.public_url to an https:// URL")
            )
        return findings

    def _kinds_with_replies(self) -> list[str]:
        return [
            kind.name
            for kind in self.shared.catalog.kinds.values()
            if any(
                isinstance(rule.extras, extras.Rule) and rule.extras.takes_replies
                for rule in kind.envelopes.get(self.name, ())
            )
        ]

    async def compose_sample(self) -> str:
        to = Address("ada@example.org", "0" * 32)
        sample = sample_delivery(self.name, to, self.shared.catalog.brand)
        letter = self._dispatcher.composer.compose(sample, signing_key=bytes(32))
        for account in self._dispatcher.accounts.route:
            async with account.provider.prepare(letter):
                pass
        return "an email"

    @classmethod
    def preview(cls, settings: EmailSettings, scene: Scene) -> list[Shown]:
        from actors.media.email.preview import preview

        return [preview(settings, scene, each) for each in scene.rendered[cls.name]]

    @classmethod
    def known_as(cls, text: str) -> UUID | None:
        address = normalise_address(text)
        return address_hash(address) if address else None

    @classmethod
    def has_left(cls, category: str, cell: Cell, unsubscribed: Collection[str]) -> bool:
        return category in unsubscribed or (cell in CADENCES and DIGEST_CATEGORY in unsubscribed)

    @classmethod
    def notes(cls, user: Json) -> Iterator[tuple[bool, str]]:
        if not user["email"]:
            yield True, "they have no email address"
        elif normalise_address(user["email"]) is None:
            yield True, f"their email address is unusable: {user['email']}"
        elif user["suppressed"]:
            yield True, f"{user['email']} is suppressed ({user['suppressed']}); see restore_address"
        else:
            yield False, f"email goes to {user['email']}"
        if user["unsubscribed"]:
            yield True, f"their address has unsubscribed from {', '.join(user['unsubscribed'])}"
