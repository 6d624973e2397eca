"""An in-app envelope's `image`, `actions`, `apns` and `android`."""

from collections.abc import Callable, Mapping
from datetime import tzinfo
from typing import Self
from uuid import UUID

from attrs import evolve, field, frozen

from actors.rules.catalog.tables import Table
from actors.rules.displays import (
    INTERRUPTION_LEVELS,
    MOST_ACTIONS,
    OPTIONS,
    Action,
    Display,
    action_url,
    image_url,
)
from actors.rules.errors import CatalogError, PlanError
from actors.rules.localization import locales
from actors.rules.templates.template import Template, compile_template, template_at
from actors.rules.text.parts import TITLE, URL, Part
from storage.records import Json

KEYS = ("image", "actions", *OPTIONS)

# Long enough for a name and a recipient's id, and short enough to leave a push room for its text.
_OPTION = Part("option", 600, is_one_line=True)
_ACTIONS = 'a list such as [{ label = "Open", url = "/orders/{{ id }}" }]'

# Takes rendered text and its place in the catalog. Raises `PlanError`.
Check = Callable[[str, str], str | None]


@frozen
class _Value:
    template: Template
    check: Check

    def render(self, variables: Json, recipient: Json | None) -> str | None:
        return self.check(self.template.render(variables, recipient), self.template.where)


@frozen
class _ActionRule:
    labels: Mapping[str, Template]  # By locale.
    url: _Value


@frozen
class Rule:
    """The keys of one envelope in a catalog. `values` is keyed by the attributes of `Display`."""

    values: Mapping[str, _Value]
    actions: tuple[_ActionRule, ...]
    default_locale: str

    @classmethod
    def parse(cls, table: Table, default_locale: str) -> Self | None:
        values = {}
        if "image" in table.values:
            values["image"] = _value(table, "image", URL, image_url)
        for name, keys in OPTIONS.items():
            if options := table.inline(name, '{ sound = "chime" }'):
                options.allow(keys)
                for key in options.values:
                    check = _interruption_level if key == "interruption_level" else _any_text
                    values[f"{name}_{key}"] = _value(options, key, _OPTION, check)
        actions = tuple(_action(each, default_locale) for each in _action_tables(table))
        return cls(values, actions, default_locale) if values or actions else None

    @property
    def templates(self) -> list[Template]:
        values = *self.values.values(), *(each.url for each in self.actions)
        labels = (label for each in self.actions for label in each.labels.values())
        return [*(each.template for each in values), *labels]

    def prepare(self, payload: Json, variables: Json) -> "Prepared":
        is_zoned = any(label.is_zoned for each in self.actions for label in each.labels.values())
        is_personal = is_zoned or any(each.is_personal for each in self.templates)
        return Prepared(self, variables, is_personal)


@frozen
class Prepared:
    """The keys of one envelope for one event."""

    _rule: Rule
    _variables: Json = field(repr=False)
    is_personal: bool
    files: Mapping[UUID, bytes] = field(factory=dict)

    def render(
        self, recipient: Json | None, locale: str | None, zone: tzinfo | None = None
    ) -> str | None:
        """A value that comes out empty is left out, and so is an action with an empty half."""
        rule, variables = self._rule, self._variables
        actions = []
        for each in rule.actions:
            template = each.labels[locales.choose(each.labels, locale, rule.default_locale) or ""]
            label = template.render(variables, recipient, zone=zone)
            if label and (url := each.url.render(variables, recipient)):
                actions.append(Action(label, url))
        values = {name: each.render(variables, recipient) for name, each in rule.values.items()}
        return Display(**values, actions=tuple(actions)).as_json()


def _action_tables(table: Table) -> list[Table]:
    entries = table.tables("actions", _ACTIONS)
    if len(entries) > MOST_ACTIONS:
        table.refuse("actions", f"has more than {MOST_ACTIONS} entries")
    return entries


def _action(table: Table, default_locale: str) -> _ActionRule:
    table.allow(Action._fields)
    for key in Action._fields:
        if key not in table.values:
            table.refuse(key, "is required")
    labels = {
        locale: evolve(
            compile_template(source, TITLE, table.place("label"), origin=origin), written_in=locale
        )
        for locale, (source, origin) in table.translations("label", default_locale).items()
    }
    return _ActionRule(labels, _value(table, "url", URL, action_url))


def _value(table: Table, key: str, part: Part, check: Check) -> _Value:
    source = table.text(key) or ""
    if "{" not in source:
        try:
            check(part.clean(source), table.place(key))
        except PlanError as error:
            raise CatalogError(str(error)) from None
    return _Value(template_at(table, key, part, source), check)


def _any_text(text: str, where: str) -> str | None:
    return text or None


def _interruption_level(text: str, where: str) -> str | None:
    level = text.lower().replace("_", "-")
    if level and level not in INTERRUPTION_LEVELS:
        raise PlanError(f"{where} must be one of {', '.join(INTERRUPTION_LEVELS)}")
    return level or None
