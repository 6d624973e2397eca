"""Reads a kind's `fields`: the declaration of its payload."""

import json
import re

from actors.rules.catalog.tables import Table
from actors.rules.errors import quoted, suggestion
from actors.rules.fields.types import COMMON_FIELDS, TYPES, FieldType, list_of, object_of
from actors.rules.parsing.payloads import parse_payload
from storage.records import Json

# Of lists and objects. It is arbitrary, and far more than a notification needs.
DEEPEST = 10
LONGEST_NAME = 200

_SPELLING = re.compile(r"(\w*)((?:\[\]|\?)*)")
_EXAMPLES = 'write a type such as "text", "id[]" or "time?", a table, or a list of one table'


def parse_fields(kind: Table) -> FieldType | None:
    if "fields" not in kind.values:
        return None
    table = kind.table("fields")
    fields = _fields(table, depth=1)
    if "workspace" in fields and fields["workspace"].name not in ("id", "text"):
        table.refuse("workspace", 'is the event\'s workspace, so its type is "id"')
    if "data" in fields and fields["data"].name not in ("object", "any"):
        table.refuse("data", "is passed on to notifications as an object, so its type is a table")
    common = {name: each for name, each in COMMON_FIELDS.items() if name not in fields}
    return object_of(fields | common)


def _fields(table: Table, depth: int) -> dict[str, FieldType]:
    """A table has no room for a `?` of its own, so that may follow the field's name."""
    fields = {}
    for key, given in table.values.items():
        name = key.removesuffix("?")
        if not (0 < len(name) <= LONGEST_NAME and name.isprintable()):
            table.refuse(key, f"a field's name is one line of 1 to {LONGEST_NAME} characters")
        if name in fields:
            table.refuse(key, "is declared twice; keep one")
        declared = _type(table, key, given, depth)
        fields[name] = declared if name == key else declared.optional()
    return fields


def _type(table: Table, key: str, given: object, depth: int) -> FieldType:
    lists = given.count("[") if isinstance(given, str) else 0
    if depth + lists > DEEPEST:
        table.refuse(key, f"is nested more than {DEEPEST} levels deep")
    match given:
        case dict():
            return object_of(_fields(Table(table.place(key), given), depth + 1))
        case [item]:
            return list_of(_type(table, key, item, depth + 1))
        case str() if spelling := _SPELLING.fullmatch("".join(given.lower().split())):
            name, suffixes = spelling.groups()
        case _:
            table.refuse(key, _EXAMPLES)
    if (declared := TYPES.get(name)) is None:
        table.refuse(key, f"unknown type {quoted(name)}; {suggestion(name, TYPES)}")
    for suffix in suffixes.replace("]", ""):
        declared = declared.optional() if suffix == "?" else list_of(declared)
    return declared


def parse_sample(kind: Table) -> Json | None:
    """A table, whose dates become ISO 8601 text. Or JSON in quotes, since TOML has no null."""
    given = kind.values.get("sample")
    if given is None:
        return None
    try:
        if not isinstance(given, str):
            given = json.dumps(given, allow_nan=False, default=lambda when: when.isoformat())
        is_object = isinstance(json.loads(given), dict)
        sample = parse_payload(given) if is_object else None
    except json.JSONDecodeError as error:
        line = kind.origin("sample").line(error.lineno)
        column = "" if line else f", at character {error.pos + 1}"
        kind.refuse("sample", f"{line}cannot be a JSON payload: {error.msg}{column}")
    except (ValueError, RecursionError) as error:
        kind.refuse("sample", f"cannot be a JSON payload: {error}")
    if sample is None:
        kind.refuse("sample", "must be a payload, such as sample = { order_id = 1042 }")
    return sample
