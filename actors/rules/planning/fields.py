"""Reads the fields of a payload that a catalog names."""

from typing import Any

from actors.rules.errors import PlanError, describe
from actors.rules.parsing.ids import as_id, as_ids
from storage.records import Json

_ABSENT = object()


def required_field(payload: Json, field: str, where: str) -> object:
    value = _find(payload, field)
    if value is _ABSENT:
        raise PlanError(f"{where} needs {field!r}, which the payload lacks")
    return value


def optional_field(payload: Json, field: str | None) -> object:
    value = _find(payload, field) if field else None
    return None if value is _ABSENT else value


def id_set(payload: Json, field: str | None) -> frozenset[str]:
    """The ids of a field that holds a list, a single id, or nothing."""
    value = optional_field(payload, field)
    if value is None:
        return frozenset()
    if isinstance(value, list):
        return frozenset(as_ids(value, repr(field)))
    return frozenset({as_id(value, repr(field))})


def as_text(value: object, name: str) -> str:
    if value is not None and not isinstance(value, str):
        raise PlanError(f"{name} must be text, not {describe(value)}")
    return value or ""


def _find(payload: Json, field: str) -> object:
    """A field by its name, or by a dotted path into nested objects."""
    if field in payload:
        return payload[field]
    value: Any = dict(payload)
    for key in field.split("."):
        value = value.get(key, _ABSENT) if isinstance(value, dict) else _ABSENT
    return value
