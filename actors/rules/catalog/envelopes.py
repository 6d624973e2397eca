"""An envelope: whom one event addresses, and its text for each of them."""

from collections.abc import Mapping, Sequence
from datetime import tzinfo
from typing import Any, Protocol
from uuid import UUID

from attrs import evolve, field, frozen

from actors.rules.catalog.forms import EventExtras
from actors.rules.errors import PlanError
from actors.rules.localization import locales
from actors.rules.localization.zones import zone_of
from actors.rules.parsing.payloads import parse_payload
from actors.rules.policy.timing import Pacing
from actors.rules.templates.brands import APP_URL
from actors.rules.templates.dialect import for_attributes
from actors.rules.templates.markdown.letter import fields_of
from actors.rules.templates.mistakes import PROFILE_FIELDS
from actors.rules.templates.template import Template
from actors.rules.text.parts import MARKDOWN
from storage.batches.records import BatchKey, Purpose
from storage.records import Content, Json, Recipient

# Users choose their own names, and one very long name must not fail everybody's event.
MAX_RECIPIENT_VALUE = 512
# Characters of one draft's texts that are kept, for further readers of the same locale and zone.
MOST_KEPT = 2_000_000

SAMPLE_READER = Recipient(
    "ada", name="Ada Byron", handle="ada", email="ada@example.org", phone="+14155550100"
)
_NO_ATTRIBUTES = for_attributes({})
_NOBODY = dict.fromkeys(PROFILE_FIELDS, "") | {"attributes": _NO_ATTRIBUTES}
_SOMEONE = _NOBODY | {name: getattr(SAMPLE_READER, name) or "" for name in PROFILE_FIELDS}
_SOMEONE |= {"id": "1", "timezone": "UTC"}


@frozen
class Users:
    ids: tuple[str, ...]


@frozen
class GivenAddress:
    """Someone who need not be a user. `address` is the payload's text, which may be unusable."""

    address: str
    locale: str | None = None
    timezone: str | None = None
    name: str | None = None
    email: str | None = None
    phone: str | None = None

    def described(self, who: Recipient) -> Recipient:
        """Adds what the payload says of them to a recipient who has only the address."""
        return who._replace(
            locale=self.locale or who.locale,
            timezone=self.timezone or who.timezone,
            name=self.name or who.name,
            email=self.email or who.email,
            phone=self.phone or who.phone,
        )


@frozen
class Addresses:
    given: tuple[GivenAddress, ...]


@frozen
class StoredGroup:
    id: str


@frozen
class ComputedGroup:
    """`argument` is the query's `$1`, and None when it has none."""

    name: str
    query: str
    argument: str | None


Target = Users | Addresses | StoredGroup | ComputedGroup


class Overlay(Protocol):
    """A workspace's own words for an envelope."""

    @property
    def reads_attributes(self) -> bool: ...

    def apply(self, usual: Content, reader: Recipient) -> Content: ...


@frozen
class Draft:
    """One translation's text: what every reader shares, and the templates that are left to run.

    The `regional` ones run once for each locale and zone, and the `personal` for each reader.
    """

    shared: Content
    regional: tuple[Template, ...] = ()
    personal: tuple[Template, ...] = ()
    variables: Json = field(factory=dict, repr=False)
    _by_region: dict[tuple[str | None, tzinfo | None], Content] = field(
        factory=dict, init=False, eq=False, repr=False
    )

    @classmethod
    def prepare(cls, blank: Content, templates: tuple[Template, ...], variables: Json) -> "Draft":
        """Runs every template, so that a bad payload fails before anyone is notified."""
        personal = tuple(each for each in templates if each.is_personal)
        regional = tuple(each for each in templates if each.is_regional and not each.is_personal)
        common = tuple(each for each in templates if not (each.is_personal or each.is_regional))
        draft = cls(_filled(blank, common, variables, None), regional, personal, variables)
        _filled(blank, regional + personal, variables, {**_SOMEONE, "locale": blank.locale or ""})
        try:
            _filled(blank, personal, variables, _NOBODY)
        except PlanError as error:
            raise PlanError(f"{error}, for a recipient with an empty profile") from None
        return draft

    @property
    def varies(self) -> bool:
        return bool(self.regional or self.personal)

    def finish(self, reader: Recipient, wanted_locale: str | None) -> Content:
        if not self.varies:
            return self.shared
        content, locale, zone, left = self.shared, None, None, self.regional + self.personal
        if any(each.is_regional for each in left):
            locale = locales.with_conventions(locales.canonical(wanted_locale or "") or "")
        if any(each.is_zoned for each in left):
            zone = zone_of(reader.timezone)
        if self.regional:
            content = self._by_region.get((locale, zone)) or self._for_region(locale, zone)
        if not self.personal:
            return content
        return _filled(content, self.personal, self.variables, _as_recipient(reader), locale, zone)

    def _for_region(self, locale: str | None, zone: tzinfo | None) -> Content:
        content = _filled(self.shared, self.regional, self.variables, None, locale, zone)
        if len(self._by_region) * content.size > MOST_KEPT:
            self._by_region.clear()
        self._by_region[locale, zone] = content
        return content


@frozen(kw_only=True)
class Waiting:
    """What an envelope's keys say about time, with its batch's key rendered for one event."""

    pacing: Pacing = field(factory=Pacing)
    pushes: bool = True
    kind: str | None = None
    envelope: str | None = None
    key: str | None = None
    fields_read: Sequence[str] = ()

    def batch_key(self, medium: str, workspace: str | None) -> BatchKey:
        purpose = Purpose.DELAY if self.pacing.window is None else Purpose.BATCH
        return BatchKey(medium, purpose, workspace, self.kind, self.envelope, self.key)


AT_ONCE = Waiting()


@frozen
class Envelope:
    """`drafts` is keyed by locale, and has one that `default_locale` falls back to."""

    target: Target
    excluded: frozenset[str]
    _drafts: Mapping[str, Draft] = field(repr=False)
    _default_locale: str
    waiting: Waiting = AT_ONCE
    files: Mapping[UUID, bytes] = field(factory=dict, repr=False)
    _personal_extras: EventExtras | None = None
    reads_attributes: bool = field(default=False, kw_only=True)
    _overlay: Overlay | None = field(default=None, kw_only=True)

    @property
    def is_personal(self) -> bool:
        varies = any(draft.varies for draft in self._drafts.values())
        return varies or bool(self._personal_extras or self._overlay)

    def with_overlay(self, overlay: Overlay | None) -> "Envelope":
        if overlay is None:
            return self
        reads_attributes = self.reads_attributes or overlay.reads_attributes
        return evolve(self, overlay=overlay, reads_attributes=reads_attributes)

    def with_extras(self, extras: EventExtras | None) -> "Envelope":
        if extras is None:
            return self
        if extras.is_personal:
            for recipient in _SOMEONE, _NOBODY:  # So that a bad payload fails at once.
                for locale in self._drafts:
                    extras.render(recipient, locale)
            return evolve(self, files=extras.files, personal_extras=extras)
        drafts = {
            locale: evolve(draft, shared=evolve(draft.shared, extras=extras.render(None, locale)))
            for locale, draft in self._drafts.items()
        }
        return evolve(self, files=extras.files, drafts=drafts)

    def render(self, reader: Recipient) -> Content:
        """Readers of one locale share one object, unless a template is personal to them."""
        wanted = reader.locale
        locale = locales.choose(self._drafts, wanted, self._default_locale)
        assert locale is not None
        content = self._drafts[locale].finish(reader, wanted)
        if self._overlay:
            content = self._overlay.apply(content, reader)
        if self._personal_extras is None:
            return content
        recipient, zone = _as_recipient(reader), zone_of(reader.timezone)
        return evolve(content, extras=self._personal_extras.render(recipient, locale, zone))

    def in_readers_languages(self, languages: Sequence[str]) -> "Envelope":
        """Lets what is put around the text be in each reader's language, or their variety of it.

        A translation keeps its own language, so that an email is not in two.
        """
        own = {}
        for each in languages:
            chosen = locales.choose(self._drafts, each, self._default_locale) or ""
            if len(self._drafts) == 1 or locales.are_akin(chosen, each):
                draft = self._drafts[chosen]
                own[each] = evolve(draft, shared=evolve(draft.shared, locale=each))
        return evolve(self, drafts={**own, **self._drafts})


def _as_recipient(reader: Recipient) -> Json:
    profile = {name: (getattr(reader, name) or "")[:MAX_RECIPIENT_VALUE] for name in PROFILE_FIELDS}
    stored = reader.attributes
    attributes = for_attributes(parse_payload(stored)) if stored else _NO_ATTRIBUTES
    return {**profile, "attributes": attributes}


def _filled(
    content: Content,
    templates: tuple[Template, ...],
    variables: Json,
    recipient: Json | None,
    locale: str | None = None,
    zone: tzinfo | None = None,
) -> Content:
    parts: dict[str, Any] = {}
    for template in templates:
        text = template.render(variables, recipient, locale, zone)
        if template.part is MARKDOWN:
            parts |= fields_of(text, variables.get(APP_URL), template.where, template.written_in)
        elif text:  # An empty url or html stays None.
            parts[template.part.field] = text
    return evolve(content, **parts)
