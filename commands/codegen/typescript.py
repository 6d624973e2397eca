"""Writes the payloads' types as a TypeScript module."""

import json
from collections.abc import Mapping
from importlib.resources import files

from actors.rules.fields.types import FieldType

_MODULE = (files(__package__) / "typescript.txt").read_text(encoding="utf-8")
_TYPES = {
    "id": "Id",
    "number": "Numeric",
    "boolean": "boolean",
    "time": "Time",
    "any": "NonNullable<unknown>",
    "object": "Record<string, any>",
}


def module(payloads: Mapping[str, FieldType]) -> str:
    return _MODULE.replace("$payloads", _object(payloads, indent=""))


def _type(declared: FieldType, indent: str) -> str:
    choices = []
    if declared.name != "list" and not (declared.name == "object" and declared.fields is not None):
        choices.append(_TYPES.get(declared.name, "string"))
    if declared.fields is not None:
        choices.append(_object(declared.fields, indent))
    if declared.item:
        choices.append(f"ReadonlyArray<{_type(declared.item, indent)}>")
    return " | ".join([*choices, "null", "undefined"] if declared.is_optional else choices)


def _object(fields: Mapping[str, FieldType], indent: str) -> str:
    inner = f"{indent}  "
    lines = [
        f"{inner}{json.dumps(name)}{'?' if each.is_optional else ''}: {_type(each, inner)};\n"
        for name, each in fields.items()
    ]
    return f"{{\n{''.join(lines)}{indent}}}" if fields else "Record<string, never>"
