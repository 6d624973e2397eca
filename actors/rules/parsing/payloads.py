"""Reads an event's JSON, within the limits that keep one payload from hurting the daemon."""

import gc
import json
import math
from typing import Any

from actors.rules.errors import PlanError
from storage.records import Json

DEEPEST = 64
_TOO_DEEP = f"the payload is nested more than {DEEPEST} levels deep"


def parse_payload(text: str) -> Json:
    try:
        payload = _decode(text)
    except RecursionError:
        raise PlanError(_TOO_DEEP) from None
    except ValueError:
        raise PlanError("the payload holds a number that is too large") from None
    if text.count("{") + text.count("[") > DEEPEST and _is_too_deep(payload):
        raise PlanError(_TOO_DEEP)
    return payload


def size_to_parse(text: str) -> int:
    """The length of a list of numbers that would take as long. Strings are far quicker."""
    return len(text) // 16 + 2 * sum(map(text.count, ",[{"))


def _decode(text: str) -> Json:
    # Decoding cannot be interrupted, and collections would be most of its time on a heap of lists.
    gc.disable()
    try:
        payload: Json = _DECODER.decode(text)
    finally:
        gc.enable()
    return payload


def _number(text: str) -> int | float:
    """42.0 is the id 42, as it is to the SQL functions."""
    whole, _, fraction = text.partition(".")
    if not fraction.strip("0"):
        return int(whole)
    if not math.isfinite(number := float(text)):
        raise ValueError
    return number


_DECODER = json.JSONDecoder(parse_float=_number)


def _is_too_deep(payload: Json) -> bool:
    level: list[Any] = [payload]
    for _ in range(DEEPEST):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
    return bool(level)
