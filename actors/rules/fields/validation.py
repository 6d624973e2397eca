"""Checks a payload by its declared fields. `check_value` in the schema does the same in SQL."""

import re
from collections.abc import Mapping
from typing import Any

from actors.rules import effort
from actors.rules.errors import PlanError, describe, nearest, quoted
from actors.rules.fields.types import FieldType

_JSON_TYPES: dict[type, tuple[str, ...]] = {
    str: ("string",),
    int: ("integer", "number"),
    float: ("number",),
    bool: ("boolean",),
    list: ("array",),
    dict: ("object",),
}


def validate(value: object, declared: FieldType, path: str = "") -> None:
    """Raises `PlanError`. `path` is the value's place in the payload, such as `items[2].price`."""
    if value is None and declared.is_optional:
        return
    if not any(each in declared.json_types for each in _JSON_TYPES.get(type(value), ())):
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
    if isinstance(value, str) and declared.pattern:
        return bool(re.search(declared.pattern, value))
    if isinstance(value, int | float) and declared.bounds:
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
        given = {name: completed(each, fields.get(name), filler) for name, each in value.items()}
        absent = (name for name, each in fields.items() if each.is_optional and name not in value)
        return given | dict.fromkeys(absent, filler)
    return value
