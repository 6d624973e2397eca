"""Checks a payload by its declared fields. `check_value` in the schema does the same in SQL."""

import re
from collections.abc import Mapping
from typing import Any

from actors.rules import effort
from actors.rules.errors import PlanError, describe, nearest, quoted
from actors.rules.fields.types import FieldType

_JSON_TYPES: dict[type, frozenset[str]] = {
    str: frozenset({"string"}),
    int: frozenset({"integer", "number"}),
    float: frozenset({"number"}),
    bool: frozenset({"boolean"}),
    list: frozenset({"array"}),
    dict: frozenset({"object"}),
}


def validate(value: object, declared: FieldType, path: str = "") -> None:
    """Raises `PlanError`. `path` is the value's place in the payload, such as `items[2].price`."""
    if value is None and declared.is_optional:
        return
    if _JSON_TYPES.get(type(value), frozenset()).isdisjoint(declared.json_types):
        raise PlanError(f"{path!r} must be {declared.in_words}, not {describe(value)}")
    if not _is_well_formed(value, declared):
        raise PlanError(f"{path!r} must be {declared.in_words}")
    if isinstance(value, list) and declared.item:
        for number, item in enumerate(value, 1):
            effort.check()
            validate(item, declared.item, f"{path}[{number}]")
    elif isinstance(value, dict) and declared.fields is not None:
        _validate_object(value, declared.fields, path)


def _is_well_formed(value: object, declared: FieldType) -> bool:
    if declared.pattern and isinstance(value, str):
        return bool(re.search(declared.pattern, value))
    if declared.bounds and isinstance(value, int | float):
        return declared.bounds[0] <= value <= declared.bounds[1]
    return True


def _validate_object(value: dict[str, object], fields: Mapping[str, FieldType], path: str) -> None:
    owner = repr(path) if path else "the payload"
    for name in value:
        if name not in fields:
            meant = nearest(name, fields.keys() - value.keys()) or nearest(name, fields)
            hint = f"did you mean {meant!r}?" if meant else f"its fields are {', '.join(fields)}"
            raise PlanError(f"{owner} has the unknown field {quoted(name)}; {hint}")
    for name, declared in fields.items():
        if name in value:
            validate(value[name], declared, f"{path}.{name}" if path else name)
        elif not declared.is_optional:
            raise PlanError(f"{owner} lacks the field {name!r}")


def completed(value: Any, declared: FieldType | None, filler: object) -> Any:
    """The value with `filler` in each optional field that it leaves out, at any depth."""
    if declared is None:
        return value
    if isinstance(value, list) and declared.item:
        return [completed(item, declared.item, filler) for item in value]
    if isinstance(value, dict) and (fields := declared.fields):
        whole = value.copy()
        for name, each in fields.items():
            if name not in value:
                if each.is_optional:
                    whole[name] = filler
            elif each.item or each.fields:
                whole[name] = completed(value[name], each, filler)
        return whole
    return value
