"""The application's ids as they arrive in JSON, where 42 and "42" are the same."""

from actors.rules.errors import PlanError, describe
from actors.rules.text.parts import UNSTORABLE
from storage.spellings import MAX_ID_BYTES

_TOO_MANY_DIGITS = 10**MAX_ID_BYTES


def as_id(value: object, name: str = "an id") -> str:
    """The id as text. Raises `PlanError`, whose message calls the value `name`."""
    if isinstance(value, int) and not isinstance(value, bool):
        # Clamped because Python refuses to print an integer of thousands of digits.
        value = str(value if abs(value) < _TOO_MANY_DIGITS else _TOO_MANY_DIGITS)
    if not isinstance(value, str) or not value:
        raise PlanError(f"{name} must be text or an integer, not {describe(value)}")
    if UNSTORABLE.search(value):
        raise PlanError(f"{name} must not hold NUL or a lone surrogate")
    if len(value.encode()) > MAX_ID_BYTES:
        raise PlanError(f"{name} must be at most {MAX_ID_BYTES} bytes long")
    return value


def as_ids(value: object, name: str = "the ids") -> tuple[str, ...]:
    """The distinct ids of a list, in order. Raises `PlanError`."""
    if not isinstance(value, list | tuple):
        raise PlanError(f"{name} must be a list, not {describe(value)}")
    ids = (as_id(item, f"item {number} of {name}") for number, item in enumerate(value, 1))
    return tuple(dict.fromkeys(ids))
