"""How an actor declares its settings: as a frozen attrs class with these fields."""

import math
from typing import Any

import attrs

SECRET = "secret"
ENVIRONMENT_VARIABLE = "environment_variable"
KEY = "key"


class SettingError(ValueError):
    """A setting cannot be used. `key` is relative to its section; `problem` names the fix."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(f"{key}: {problem}")
        self.key = key
        self.problem = problem


def secret(*, env: str | None = None) -> Any:
    """Optional text that stays out of reprs, and can also be given as `<key>_file`."""
    return attrs.field(default=None, repr=False, metadata={SECRET: True, ENVIRONMENT_VARIABLE: env})


def optional(*, env: str | None = None, key: str | None = None) -> Any:
    """Optional text. `key` is its name in the file where Python reserves that word."""
    return attrs.field(default=None, metadata={ENVIRONMENT_VARIABLE: env, KEY: key})


def positive(default: float | None, *, at_most: float = math.inf) -> Any:
    """A count or a duration in seconds."""

    def check(_: object, field: "attrs.Attribute[Any]", value: float | None) -> None:
        if value is not None and not (0 < value <= at_most and math.isfinite(value)):
            limit = "" if at_most == math.inf else f" and at most {at_most:.10g}"
            raise SettingError(field.name, f"must be above 0{limit}, not {value:g}")

    return attrs.field(default=default, validator=check)


def count(default: int | None, *, at_most: int) -> Any:
    """A count that may be 0."""

    def check(_: object, field: "attrs.Attribute[Any]", value: int | None) -> None:
        if value is not None and not 0 <= value <= at_most:
            raise SettingError(field.name, f"must be from 0 to {at_most}, not {value}")

    return attrs.field(default=default, validator=check)


def secrets_of(settings: Any) -> list[str]:
    """The values of a section's secrets, and of those in its own sections."""
    found = []
    for field in attrs.fields(type(settings)):
        value = getattr(settings, field.name)
        if attrs.has(type(value)):
            found += secrets_of(value)
        elif value and field.metadata.get(SECRET):
            found.append(value.strip())
    return found
