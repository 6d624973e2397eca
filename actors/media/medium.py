"""What a medium is: all that the rest of Tocsin needs to know about one way of reaching people."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from types import MappingProxyType
from typing import Any, ClassVar, final
from uuid import UUID

from attrs import evolve, field, frozen, make_class

from actors.batches.composing import compose
from actors.delivery.accounts import Accounts
from actors.delivery.attempts import Checked
from actors.delivery.breaker import Breaker
from actors.delivery.dispatcher import Dispatcher
from actors.delivery.failover import ProviderDispatcher
from actors.delivery.findings import Finding
from actors.delivery.hooks import Hook, Receiver
from actors.delivery.limits import PipelineLimits
from actors.delivery.provider import Context, Provider
from actors.media.contacts import ContactForm, Linker, contact_hash, contact_notes, contact_of
from actors.media.context import RoundContext
from actors.media.previews import Scene, Shown
from actors.rules.catalog.current import CurrentCatalog
from actors.rules.catalog.forms import EnvelopeForm
from actors.rules.catalog.kinds import Catalog
from actors.rules.policy.fence import Fence
from actors.rules.policy.gate import Gate
from actors.rules.policy.preferences import Cell, Preferences
from actors.rules.policy.summaries import Message
from actors.rules.text.parts import BODY
from actors.runtime.maintenance import Job
from actors.runtime.peers import Peers
from actors.transport.network import Network
from actors.transport.settings import OutboundSettings
from storage.batches.records import Batch, Item, Purpose, Terms
from storage.connection.database import Database
from storage.fanout.pages import Page
from storage.records import (
    NO_WORKSPACE,
    Brand,
    Content,
    Delivery,
    Destination,
    Json,
    Recipient,
    Workspace,
)


@frozen(kw_only=True)
class Shared:
    """What the daemon lends to every medium."""

    database: Database
    outbound: OutboundSettings
    app_url: str | None
    public_url: str | None
    serves_http: bool
    fence: Fence
    peers: Peers

    @property
    def current_catalog(self) -> CurrentCatalog:
        return self.peers.catalog

    @property
    def catalog(self) -> Catalog:
        return self.peers.catalog.value


@frozen
class WouldGet:
    """What a dry run finds for one recipient and medium: `content`, unless `reason` stops it."""

    user_id: str | None
    medium: str
    content: Content | None = None
    reason: str | None = None
    note: str | None = None
    cause: str | None = None  # The preference behind the reason, and whose choice it is.
    address: str | None = None  # Unless it is the user's own.


@frozen
class ProviderHints:
    """The platform that a provider sends to, and the settings to check when it refuses us.

    `settings` is searched in order, for a pattern that its reply matches.
    """

    platform: str
    settings: Mapping[str, str]

    def setting_to_check(self, reply: str) -> str | None:
        matching = (key for each, key in self.settings.items() if re.search(each, reply, re.I))
        return next(matching, None)


class Medium:
    """The class describes a medium, and an instance is that medium as configured.

    It gets its work in any of three ways: by following inbox rows, as push does; from envelopes of
    its own, as an `AddressedMedium` does; or once for each event, as webhooks do.
    """

    # In skips, batches, preferences and `--medium`.
    name: ClassVar[str]
    # Heads its settings.
    section: ClassVar[str]
    settings_type: ClassVar[type]
    # Its values of `delivery_status.medium`, each with its name in a report.
    platforms: ClassVar[Mapping[str, str]]
    # In order of preference. Its sections, hooks and rows in `status` follow from these.
    providers: ClassVar[Sequence[type[Provider[Any]]]] = ()
    destination: ClassVar[type[Destination]]
    envelope: ClassVar[EnvelopeForm | None] = None
    # If users' addresses for it are given with `set_contact`.
    contact: ClassVar[ContactForm | None] = None
    has_switch: ClassVar[bool] = True
    # Whether most applications have it, so that a summary counts it even when that is 0.
    is_usual: ClassVar[bool] = True
    # The values that a category's cell may have for it.
    cells: ClassVar[tuple[Cell, ...]] = (True, False)
    # The most characters of a body that it can use.
    longest_body: ClassVar[int] = BODY.limit
    # Whether a batch that does not fit in one message goes as several.
    splits_batches: ClassVar[bool] = False
    # Whether it changes and deletes what it has sent, as its inbox rows change.
    revises_messages: ClassVar[bool] = False
    # What reports call a message of its that lists several notifications.
    summary_name: ClassVar[str] = "summary"
    # The routes that it has besides its providers' hooks.
    hooks: ClassVar[tuple[Hook, ...]] = ()
    # The reasons for suppressing an address that `revive` may undo.
    revivable: ClassVar[tuple[str, ...]] = ()
    # Those that only the person can undo, so that no report offers a remedy.
    final_suppressions: ClassVar[tuple[str, ...]] = ()
    # Its own words for reasons, in place of those in `explanations`.
    reasons: ClassVar[Mapping[str, str]] = {}

    dispatcher: Dispatcher[Any]
    limits: PipelineLimits
    health: Sequence[Breaker] = ()
    # For each of its hooks that is set up, by name.
    receivers: Mapping[str, Receiver] = MappingProxyType({})
    # Its maintenance jobs, each with the seconds between its runs. Each gets an actor.
    jobs: Sequence[tuple[Job, float]] = ()
    # If users can make their own contact, by following a link.
    linker: Linker | None = None
    # The platforms that have credentials.
    configured: frozenset[str]
    follows_inbox = False
    # Whether its own envelopes wait for an active user, as what follows the inbox does.
    heeds_presence = False
    # Seconds that an active user is given to read a row, before any medium follows it.
    active_delay: float = 0

    def __init__(self, settings: Any, shared: Shared) -> None:
        """Checks the settings, raising `SettingError`, and contacts nobody."""
        self.shared = shared

    def address_of(self, who: Recipient) -> str | None:
        """The user's address in its usual form, if they have one that can be used."""
        return contact_of(who, self.name)

    def hash_of(self, address: str) -> UUID:
        """Stands for the address in dedup keys, suppressions and unsubscribes."""
        return contact_hash(self.name, address)

    @classmethod
    @cache
    def settings_class(cls) -> type:
        """Its `settings_type`, with a section for each provider.

        A provider with the name of the medium's own section has its settings there instead.
        """
        sections = {
            each.name: field(factory=each.Settings, type=each.Settings)
            for each in cls.providers
            if each.name != cls.section
        }
        name, bases = cls.settings_type.__name__, (cls.settings_type,)
        return make_class(name, sections, bases=bases, frozen=True, kw_only=True)

    @classmethod
    def actors_name(cls) -> str:
        return cls.section

    @classmethod
    def provider_hints(cls) -> Mapping[str, ProviderHints]:
        """By the providers' names in `status`."""
        return {
            each.name: ProviderHints(cls.name, each.settings_to_check) for each in cls.providers
        }

    def accounts(
        self, settings: Any, sender: str | None = None, batch_size: int = 1
    ) -> Accounts[Any]:
        """The operator's accounts with its providers."""
        shared = self.shared
        sections = {each: getattr(settings, each.name, settings) for each in self.providers}
        context = Context(
            network=Network(shared.outbound, guarded=False),
            database=shared.database,
            public_url=shared.public_url,
            sender=sender,
            batch_size=batch_size,
        )
        return Accounts(self.section, sections, context, shared.current_catalog, shared.fence)

    def send_through(self, dispatcher: ProviderDispatcher[Any]) -> None:
        """Sets all that follows from sending through providers."""
        self.dispatcher = dispatcher
        self.health = dispatcher.accounts.health
        self.configured = frozenset(self.platforms if dispatcher.accounts.route else ())
        self.receivers = dispatcher.receivers if self.shared.serves_http else {}

    def has_account(self, workspace: Workspace) -> bool:
        """Whether the workspace has its own account with one of this medium's providers."""
        own = (workspace.providers or "").split()
        return any(each.account_name in own for each in self.providers) if own else False

    def unreachable(
        self, who: Recipient, address: str | None = None, workspace: Workspace = NO_WORKSPACE
    ) -> str | None:
        """Its gate rule: why someone who wants this medium can get nothing by it."""
        raise NotImplementedError

    def is_allowed(self, fence: Fence, user_id: str | None, address: str | None) -> bool:
        """Asks the fence about what its sends go to: a user, or else an address or a URL.

        A medium that does not say sends nothing outside production.
        """
        return False

    @final
    def may_send(self, user_id: str | None, address: str | None) -> bool:
        fence = self.shared.fence
        return not fence.is_up or self.is_allowed(fence, user_id, address)

    def can_matter(self, who: Recipient, category: str, workspace: Workspace) -> bool:
        """Whether a screen of preferences should offer this user its cell for the category."""
        return self.has_switch

    def follow_inbox(
        self,
        page: Page,
        who: Recipient,
        wants: Preferences,
        content: Content,
        context: RoundContext,
    ) -> str | None:
        """Adds to the page what goes with one inbox row. Returns a reason to keep on that row."""
        raise NotImplementedError

    def gathering(
        self, who: Recipient, wants: Preferences, gate: Gate, category: str | None
    ) -> tuple[Purpose, Terms] | None:
        """The batch of the user's own, such as a digest, that takes what would be sent now."""
        return None

    def goes_alone(self, extras: str | None) -> bool:
        """Whether a text with these extras stays out of such a batch, which would lose them."""
        return False

    def has_gone_stale(
        self, page: Page, who: Recipient, wants: Preferences, context: RoundContext
    ) -> bool:
        """Whether fan-out is so late that the send has expired, and so must not begin to wait."""
        gate, pacing = context.gate, context.round.waiting.pacing
        stale_at = self.limits.stale_at(gate.due(who, wants, pacing.ready_by(gate.at)))
        return page.expires_at is None and stale_at is not None and stale_at <= gate.now

    def foresee(self, page: Page, brand: Brand) -> Iterable[WouldGet]:
        """What a page would have it send at once, for a dry run."""
        return ()

    def destination_of(
        self, who: Recipient, address: str | None
    ) -> tuple[str, UUID, str] | tuple[()]:
        """Where a due batch goes: an address, its hash and its platform. Nothing means devices."""
        return ()

    def address_hash(self, batch: Batch, who: Recipient) -> UUID | None:
        return None

    def reader(self, delivery: Delivery[Any], who: Recipient) -> Recipient:
        """Whom a batch's templates see as `recipient`."""
        return who

    def parts(self, purpose: Purpose, items: Sequence[Item]) -> Sequence[Sequence[Item]]:
        """If it `splits_batches`: the items of each message, oldest first.

        A digest's inbox rows need no place here. They stay with the newest of the parts.
        """
        return [items]

    def with_members(self, content: Content, items: Sequence[Item]) -> Content:
        """Adds to what a batch's templates made whatever else its members bring."""
        return content

    def excerpt(self, purpose: Purpose, items: Sequence[Item]) -> Sequence[Item]:
        """The items of a batch whose text `compose` needs."""
        return items[-1:]

    def compose(self, delivery: Delivery[Any], message: Message) -> Delivery[Any]:
        """Gives a batch's delivery its text, where the catalog has no template for the whole."""
        return evolve(delivery, content=message.shown[-1][1].content)

    async def recheck(self, batch: Sequence[Delivery[Any]]) -> list[Checked]:
        """Its step of the last check, which may be taken twice. An outcome stops a send."""
        catalog = self.shared.catalog
        brands = {own: own.over(catalog.brand) for own in {each.brand for each in batch}}
        checked: list[Checked] = []
        for each in batch:
            if each.batch_id is None:
                each.brand = brands[each.brand]
                checked.append((each, None))
        if composed := [each for each in batch if each.batch_id is not None]:
            checked += await self.shared.database.transact(
                compose, composed, self, self.shared.peers
            )
        return checked

    async def check(self) -> list[Finding]:
        """For `doctor`. It may ask the providers, but notifies nobody."""
        return []

    async def compose_sample(self) -> str | None:
        """For `doctor`: builds a message with the code that sends, and says what it built."""
        return None

    @classmethod
    def preview(cls, settings: Any, scene: Scene) -> Iterable[Shown]:
        """For `tocsin preview`, where the settings have no secrets. Raises `PlanError`."""
        return [each.shown for each in scene.rendered.get(cls.name, ())]

    @classmethod
    def known_as(cls, text: str) -> UUID | None:
        """For a search: the hash that its sends would have, if the text is one of its addresses."""
        return None

    @classmethod
    def has_left(cls, category: str, cell: Cell, unsubscribed: Collection[str]) -> bool:
        """Whether an unsubscribe from one of these categories turns its cell off."""
        return False

    @classmethod
    def notes(cls, user: Json) -> Iterable[tuple[bool, str]]:
        """For `explain`: what bears on reaching a user this way, and whether it is in the way."""
        return contact_notes(user, cls.name)
