"""Writes the payloads' types as a JSON Schema."""

import json
from collections.abc import Mapping
from urllib.parse import quote

from actors.rules.fields.types import FieldType


def text(payloads: Mapping[str, FieldType]) -> str:
    """The whole describes an event as the HTTP API takes it, and `$defs` each kind's payload."""
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$comment": "Written by `tocsin types --json-schema`.",
        "type": "object",
        "required": ["kind", "payload"],
        "oneOf": [
            {"properties": {"kind": {"const": kind}, "payload": {"$ref": _reference(kind)}}}
            for kind in payloads
        ],
        "$defs": {kind: payload.json_schema() for kind, payload in payloads.items()},
    }
    return json.dumps(schema, indent=2) + "\n"


def _reference(kind: str) -> str:
    return "#/$defs/" + quote(kind.replace("~", "~0").replace("/", "~1"))
