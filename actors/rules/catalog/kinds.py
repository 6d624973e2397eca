"""A loaded catalog: the kinds of event that an application declares, and its computed groups."""

import re
from collections.abc import Callable, Mapping
from functools import cached_property
from itertools import chain
from uuid import UUID

from attrs import field, frozen

from actors.rules.catalog.forms import ExtrasRule
from actors.rules.catalog.identities import identity, successor
from actors.rules.catalog.sources import Sources
from actors.rules.errors import PlanError
from actors.rules.fields.built_in import notify_payload
from actors.rules.fields.types import FieldType, object_of
from actors.rules.fields.validation import completed, validate
from actors.rules.localization import locales
from actors.rules.localization.wording import Wording
from actors.rules.policy.preferences import Cell, Defaults, Layer
from actors.rules.policy.timing import Pacing
from actors.rules.templates.dialect import ABSENT
from actors.rules.templates.layouts import Layout
from actors.rules.templates.template import Template, variables_of
from storage.records import NO_BRAND, Brand, Disclosure, Json

CHAT_KINDS = ("channel_message", "dm_message", "thread_reply", "reaction", "message_edited")
BUILT_IN_KINDS = ("notify", *CHAT_KINDS)
DEFAULT_CATEGORY = "general"
CHAT_CATEGORIES = ("messages", "mentions", "reactions")
BUILT_IN_CATEGORIES = (*CHAT_CATEGORIES, DEFAULT_CATEGORY)

# Quoted text and comments are matched too, so that a `$1` inside them is passed over.
_PARAMETER = re.compile(r"""'[^']*'|"[^"]*"|--[^\n]*|/\*.*?\*/|(?<![\w$])\$(\d+)""", re.DOTALL)


@frozen
class GroupQuery:
    """`$1` is the argument that follows the group's name, and `$2` the event's workspace."""

    sql: str

    @property
    def parameters(self) -> set[str]:
        return set(_PARAMETER.findall(self.sql)) - {""}

    @property
    def takes_argument(self) -> bool:
        return "1" in self.parameters

    def arguments(self, argument: str | None, workspace: str | None) -> dict[int, str | None]:
        given = {1: argument, 2: workspace}
        return {number: value for number, value in given.items() if str(number) in self.parameters}


@frozen
class FieldTarget:
    """`key` is `user`, `users` or a form's `address_key`. `field` is its place in the payload."""

    key: str
    field: str
    is_declared: bool = False  # Then it can be null only if its type allows that.


@frozen(kw_only=True)
class EnvelopeRule:
    """How to make one envelope. A `Template` target is a group; `texts` is keyed by locale."""

    where: str
    name: str  # Such as `email[2]`.
    pacing: Pacing
    batch_key: Template | None
    pushes: bool
    target: FieldTarget | Template
    address_hash: Callable[[str], UUID | None] | None
    when: Template | None
    except_field: str | None
    locale_field: str | None
    texts: Mapping[str, tuple[Template, ...]]
    extras: ExtrasRule | None = None

    @property
    def medium(self) -> str:
        return self.name.partition("[")[0]

    @cached_property
    def reads_attributes(self) -> bool:
        templates = chain(*self.texts.values(), self.extras.templates if self.extras else ())
        return any(each.is_personal and "attributes" in each.source for each in templates)

    @property
    def audience(self) -> tuple[str | None, ...]:
        """Whom it is for, as the catalog words it."""
        target = self.target
        whom = (target.source,) if isinstance(target, Template) else (target.key, target.field)
        return *whom, self.when.source if self.when else None, self.except_field


@frozen
class Throttle:
    limit: int
    per: float
    key: Template


@frozen(kw_only=True)
class Category:
    """`label` and `description` are by locale, and `default` is by column of the grid."""

    label: Mapping[str, str] = field(factory=dict)
    description: Mapping[str, str] = field(factory=dict)
    default: Mapping[str, Cell] = field(factory=dict)
    locked: bool = False


@frozen(kw_only=True)
class Kind:
    name: str
    category: str
    dedup_key: Template | None
    sender: str | None
    channel: Template | None
    throttle: Throttle | None
    critical: bool
    sensitive: bool
    workspace_account: bool
    expires_after: float | None
    targeted: str | None
    max_recipients: int
    sample: Json | None
    envelopes: Mapping[str, tuple[EnvelopeRule, ...]]  # By the name of their form.
    still: str | None = None  # A query that finds a row while the event is still true.
    post: tuple[Template, ...] = ()
    disclosure: Disclosure = field(factory=Disclosure)
    fields: FieldType | None = None
    editable: tuple[str, ...] | None = None  # The fields that a workspace's wording may use.

    def validate(self, payload: Json) -> None:
        """Raises `PlanError`."""
        if self.fields:
            validate(payload, self.fields)

    def completed(self, payload: Json) -> Json:
        """The payload, with null in each optional field that it leaves out."""
        whole: Json = completed(payload, self.fields, None)
        return whole

    def variables(self, payload: Json) -> Json:
        return variables_of(completed(payload, self.fields, ABSENT))

    @property
    def rules(self) -> list[EnvelopeRule]:
        return [rule for rules in self.envelopes.values() for rule in rules]

    @property
    def people_fields(self) -> Json:
        """Where a payload names people. A secret is taken to be for all whom it may be for."""
        targets = [
            {
                "key": rule.target.key if isinstance(rule.target, FieldTarget) else "group",
                "field": rule.target.field if isinstance(rule.target, FieldTarget) else None,
                "is_certain": rule.when is None or self.sensitive,
            }
            for rule in self.rules
        ]
        return {"targets": targets, "sender": self.sender, "is_sensitive": self.sensitive}

    @cached_property
    def identities(self) -> dict[str, EnvelopeRule]:
        """Its envelopes, by what a batch remembers of each."""
        return {
            identity(rule.name, len(rules), rule.audience): rule
            for rules in self.envelopes.values()
            for rule in rules
        }

    def identity_of(self, rule: EnvelopeRule) -> str:
        return next(name for name, each in self.identities.items() if each is rule)


@frozen
class Catalog:
    kinds: Mapping[str, Kind]
    groups: Mapping[str, GroupQuery]
    default_locale: str
    media: tuple[str, ...]  # Those that take envelopes.
    declared_categories: Mapping[str, Category]
    wording: Wording
    layout: Layout
    sources: Sources = field(repr=False)
    brand: Brand = field(default=NO_BRAND, kw_only=True)  # The configured one.

    @property
    def categories(self) -> tuple[str, ...]:
        used = {kind.category for kind in self.kinds.values()}
        return tuple(sorted(used | set(self.declared_categories)))

    @cached_property
    def defaults(self) -> Defaults:
        declared = self.declared_categories.items()
        cells = {
            (name, column): cell for name, each in declared for column, cell in each.default.items()
        }
        return Defaults(
            (Layer("catalog", cells),) if cells else (),
            frozenset(name for name, each in declared if each.locked),
        )

    def category(self, name: str) -> Category:
        return self.declared_categories.get(name) or Category()

    def label(self, category: str, locale: str | None) -> str:
        """The catalog's words for a category, or else Tocsin's own, or else its name."""
        words, key = self.wording.words(locale), f"category_{category}"
        own = words.say(key) if key in words else None
        return self.in_locale(self.category(category).label, locale) or own or category

    def in_locale(self, words: Mapping[str, str], locale: str | None) -> str | None:
        return words.get(locales.choose(words, locale, self.default_locale) or "")

    def rule(self, kind: str | None, envelope: str | None) -> EnvelopeRule | None:
        """The envelope that a batch was opened for, unless the catalog has lost it."""
        if not (kind and envelope and kind in self.kinds):
            return None
        rules = self.kinds[kind].identities
        return rules.get(successor(envelope, rules) or "")

    @property
    def payload_types(self) -> dict[str, FieldType]:
        """Of every kind that may be enqueued. One that declares no fields takes any object."""
        types = {name: kind.fields or object_of(None) for name, kind in self.kinds.items()}
        types["notify"] = notify_payload(self.media)
        return types | dict.fromkeys(CHAT_KINDS, object_of(None))

    @property
    def json_schemas(self) -> Json:
        """What the database stores. `x-people` is for `export_person`."""
        schemas = {kind: payload.json_schema() for kind, payload in self.payload_types.items()}
        for name, kind in self.kinds.items():
            schemas[name]["x-people"] = kind.people_fields
        targets = [{"key": key, "field": key, "is_certain": True} for key in ("user", "users")]
        schemas["notify"]["x-people"] = {"targets": targets}
        return schemas

    def knows(self, kind: str) -> bool:
        return kind in self.kinds or kind in BUILT_IN_KINDS

    def dedup_key(self, kind: str, payload: Json) -> str | None:
        """The key that the kind's template gives, if it has one. Raises `PlanError`."""
        declared = self.kinds.get(kind)
        if declared is None or declared.dedup_key is None:
            return None
        try:
            key = declared.dedup_key.render(declared.variables(payload))
        except PlanError:
            declared.validate(payload)  # A misspelt field is the likelier cause, and clearer.
            raise
        return key if key.strip() else None

    @property
    def sensitive_kinds(self) -> list[str]:
        return [name for name, kind in self.kinds.items() if kind.sensitive]

    @cached_property
    def still_queries(self) -> dict[str, str]:
        return {name: kind.still for name, kind in self.kinds.items() if kind.still}

    def is_editable(self, kind: str) -> bool:
        return kind in self.kinds and self.kinds[kind].editable is not None

    def is_kept_from_tenants(self, kind: str) -> bool:
        """Whether it must not go by a workspace's own account."""
        return self.is_sensitive(kind) and not self.kinds[kind].workspace_account

    def is_sensitive(self, kind: str) -> bool:
        return kind in self.kinds and self.kinds[kind].sensitive
