"""Does to a payload what `enqueue` and PostgreSQL would, so that templates see the same thing."""

import json
from decimal import Decimal
from typing import NoReturn

from actors.rules.errors import PlanError
from actors.rules.parsing.payloads import DEEPEST
from actors.rules.text.parts import UNSTORABLE

LARGEST = 1024 * 1024
# Of the digits on either side of the point. Past it, the daemon cannot read the number.
_MOST_DIGITS = 4300


class NotJson(ValueError):
    pass


def as_stored(text: str) -> str:
    """The text that jsonb would give back. Raises `NotJson`, or `PlanError` for a refusal."""
    try:
        payload = json.loads(
            text.removeprefix("\ufeff"),
            parse_float=Decimal,
            parse_int=Decimal,
            parse_constant=_refuse_constant,
        )
    except (ValueError, RecursionError, ArithmeticError) as error:
        raise NotJson(f"not valid JSON: {error}") from None
    if not isinstance(payload, dict):
        raise PlanError("the payload must be a JSON object")
    stored = _written(payload, depth=1)
    if (size := len(stored.encode())) > LARGEST:
        raise PlanError(f"the payload has {size} bytes; the limit is 1 MiB")
    return stored


def _written(value: object, depth: int) -> str:
    if isinstance(value, dict | list) and depth > DEEPEST:
        raise PlanError(f"the payload is nested more than {DEEPEST} levels deep")
    if isinstance(value, dict):  # jsonb keeps keys by length, and then by their bytes.
        keys = sorted(value, key=lambda key: (len(raw := key.encode(errors="replace")), raw))
        pairs = (f"{_written(key, depth)}: {_written(value[key], depth + 1)}" for key in keys)
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{', '.join(_written(each, depth + 1) for each in value)}]"
    if isinstance(value, Decimal):
        if abs(value.adjusted()) > _MOST_DIGITS:
            raise PlanError("the payload holds a number that is too large")
        return format(value or abs(value), "f")
    if isinstance(value, str) and UNSTORABLE.search(value):
        raise PlanError("the payload must not hold NUL or a lone surrogate")
    return json.dumps(value, ensure_ascii=False)


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON number")
