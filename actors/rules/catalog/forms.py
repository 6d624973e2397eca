"""What an envelope may say. The inbox has one form, and so has each medium that takes envelopes."""

from collections.abc import Callable, Mapping, Sequence
from datetime import tzinfo
from typing import Protocol
from uuid import UUID

from attrs import field, frozen

from actors.rules.catalog import displays
from actors.rules.catalog.tables import Table
from actors.rules.templates.template import Template
from actors.rules.text.parts import BODY, TITLE, URL, Part
from storage.records import INBOX, Json

USER_TARGETS = ("user", "users", "group")


class EventExtras(Protocol):
    """What an envelope says besides its text, for one event. It names its `files` by their keys."""

    @property
    def is_personal(self) -> bool: ...
    @property
    def files(self) -> Mapping[UUID, bytes]: ...

    def render(
        self, recipient: Json | None, locale: str | None, zone: tzinfo | None = None
    ) -> str | None:
        """Gives `Content.extras`, for text in that locale and a reader in that zone."""


class ExtrasRule(Protocol):
    @property
    def templates(self) -> Sequence[Template]: ...

    def prepare(self, payload: Json, variables: Json) -> EventExtras:
        """Raises `PlanError`."""


@frozen(kw_only=True)
class EnvelopeForm:
    """`name` heads its envelopes in a catalog, and is the flag that asks for it in `notify`.

    `address_key` is the target that names a payload field with an address, for someone who need
    not be a user; `address_hash` gives the hash of such an address, if it is usable.
    `in_place_of` gives this form's key for one that belongs to another form.
    `read_extras` reads the `extra_keys`, which only the form's medium knows, given the default
    locale.
    """

    name: str
    parts: Mapping[str, Part]
    required: tuple[str, ...]
    in_place_of: Mapping[str, str]
    address_key: str | None = None
    address_hash: Callable[[str], UUID | None] | None = None
    makes: Mapping[str, tuple[str, ...]] = field(factory=dict)  # A part that stands for others.
    files: Mapping[str, str] = field(factory=dict)  # Built-in files that templates can load.
    flags: tuple[str, ...] = ()
    takes_notify: bool = True  # False if it cannot send free text.
    extra_keys: tuple[str, ...] = ()
    read_extras: Callable[[Table, str], ExtrasRule | None] | None = None

    @property
    def targets(self) -> tuple[str, ...]:
        return (*USER_TARGETS, self.address_key) if self.address_key else USER_TARGETS


IN_APP = EnvelopeForm(
    name=INBOX,
    parts={"title": TITLE, "body": BODY, "url": URL},
    required=("title",),
    in_place_of={"subject": "title", "text": "body", "html": "body", "address": "user"},
    flags=("push",),
    extra_keys=displays.KEYS,
    read_extras=displays.Rule.parse,
)
