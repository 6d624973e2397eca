"""Reads a kind's `sample`: a payload to try its templates with."""

import json

from actors.rules.catalog.tables import Table
from actors.rules.parsing.payloads import parse_payload
from storage.records import Json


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
