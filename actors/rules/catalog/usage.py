"""Checks that a kind's targets, templates and sample keep to the fields that it declares."""

import re
from collections.abc import Iterable, Iterator

from attrs import evolve

from actors.rules.catalog.kinds import EnvelopeRule, FieldTarget, Kind
from actors.rules.catalog.tables import Table
from actors.rules.errors import CatalogError, PlanError
from actors.rules.fields.lookups import path_of, type_at
from actors.rules.fields.types import TYPES, FieldType, as_target, list_of, object_of
from actors.rules.fields.validation import validate
from actors.rules.templates.template import Template

_ANY = TYPES["any"]
# The keys that name a field of users' ids, and how that field may be declared.
_IDS = {
    "user": ["id"],
    "sender": ["id"],
    "users": ["id[]"],
    "except": ["id", "id[]"],
    "targeted": ["id", "id[]"],
}
_MAY_BE_AN_ID = ("id", "text", "number", "email", "any")
# As in `$1->>'booking'`. Misspelt, it would be null, and every event would be no longer true.
_FIELD_IN_SQL = re.compile(r"\$1(?:::jsonb?)?\)?\s*->>?\s*'([^']+)'")


def with_fields(kind: Kind, payload: FieldType, table: Table) -> Kind:
    """The kind with `payload` as its declaration. Raises `CatalogError`.

    `table` has already refused any key that names an undeclared field.
    """
    _check_ids(payload, table.where, {"sender": kind.sender, "targeted": kind.targeted})
    for name in kind.disclosure.fields or ():
        table.check_field("webhook", name)
    for name in _FIELD_IN_SQL.findall(kind.still or ""):
        table.check_field("still", name)
    variables = {"brand": _ANY, **(payload.fields or {}), "payload": payload, "recipient": _ANY}
    batch = {"batch": object_of({"count": TYPES["number"], "events": list_of(payload)})}
    _check_paths(_decided_once(kind), object_of(variables))

    for rule in kind.rules:
        _check_paths(_texts(rule), object_of(variables | batch if rule.batch_key else variables))
        _check_ids(payload, rule.where, {"except": rule.except_field})
        if not isinstance(target := rule.target, FieldTarget):
            continue
        if target.key in _IDS:
            _check_ids(payload, rule.where, {target.key: target.field})
        elif declared := type_at(path := path_of(target.field, payload), payload):
            payload = payload.with_field(path, as_target(declared))

    if kind.sample is not None:
        try:
            validate(kind.sample, payload)
        except PlanError as error:
            table.refuse("sample", str(error))
    return evolve(kind, fields=payload)


def _check_ids(payload: FieldType, where: str, names: dict[str, str | None]) -> None:
    for key, name in names.items():
        declared = type_at(path_of(name, payload), payload) if name else None
        if declared is None or declared.name == "any":
            continue
        is_id = (declared.item or declared).name in _MAY_BE_AN_ID
        if not is_id or ("id[]" if declared.item else "id") not in _IDS[key]:
            wanted = " or ".join(f'"{each}"' for each in _IDS[key])
            raise CatalogError(f"{where}.{key}: needs {name!r} to be declared as {wanted}")


def _decided_once(kind: Kind) -> Iterator[Template]:
    """The templates that always see one event, and never a batch."""
    of_kind = kind.dedup_key, kind.channel, kind.throttle and kind.throttle.key, *kind.post
    of_rules = (each for rule in kind.rules for each in (rule.when, rule.batch_key, rule.target))
    return (each for each in (*of_kind, *of_rules) if isinstance(each, Template))


def _texts(rule: EnvelopeRule) -> Iterator[Template]:
    for templates in rule.texts.values():
        yield from templates
    yield from rule.extras.templates if rule.extras else ()


def _check_paths(templates: Iterable[Template], variables: FieldType) -> None:
    for template in templates:
        for path, place in template.paths.items():
            type_at(path, variables, f"{template.where}: {place}")
