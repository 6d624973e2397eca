"""Turns one value, from the file or from the environment, into its field's type."""

import enum
import ipaddress
import json
import types
import typing
from collections.abc import Callable
from functools import lru_cache
from ipaddress import IPv4Network, IPv6Network
from pathlib import Path
from typing import Any, Literal

import cattrs
from cattrs.errors import CattrsError

_NETWORK = IPv4Network | IPv6Network
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_LARGEST = 2**31 - 1  # Counts and durations end up in PostgreSQL's integers and intervals.

_DESCRIPTIONS: dict[Any, str] = {
    str: "text in quotes",
    Path: "a path in quotes",
    bool: "true or false, without quotes",
    int: f"a whole number up to {_LARGEST}, without quotes",
    float: f"a number up to {_LARGEST}, such as 15 or 0.5, without quotes or a unit",
    _NETWORK: 'a network such as "10.0.0.0/8"',
}


class Untyped(str):
    """An environment variable's text, which may stand for a number or a list."""


def convert(value: object, kind: Any, resolve: Callable[[str], Path]) -> Any:
    """Raises ValueError, with what was expected, if `value` is not a `kind`."""
    try:
        if _is_list(kind):
            value = _items(value)
        elif _choices(kind):
            value = _text(value).lower()
        return _converter(resolve).structure(value, kind)
    except (ValueError, TypeError, KeyError, RecursionError, CattrsError):
        raise ValueError(f"must be {_describe(kind)}") from None


@lru_cache(maxsize=2)
def _converter(resolve: Callable[[str], Path]) -> cattrs.Converter:
    """It is slow to make, and each of a thousand workspaces' accounts has values to convert."""
    converter = cattrs.Converter(detailed_validation=False)
    converter.register_structure_hook(str, lambda value, _: _text(value))
    converter.register_structure_hook(Path, lambda value, _: resolve(_text(value)))
    converter.register_structure_hook(bool, lambda value, _: _boolean(value))
    converter.register_structure_hook(int, _number)
    converter.register_structure_hook(float, _number)
    converter.register_structure_hook(_NETWORK, lambda value, _: ipaddress.ip_network(_text(value)))
    return converter


def without_none(kind: Any) -> Any:
    """`X` for `X | None`."""
    if typing.get_origin(kind) in (types.UnionType, typing.Union):
        others = [member for member in typing.get_args(kind) if member is not types.NoneType]
        if len(others) == 1:
            return others[0]
    return kind


def _describe(kind: Any) -> str:
    if _is_list(kind):
        return f"a list, each item {_describe(typing.get_args(kind)[0])}"
    if choices := _choices(kind):
        return " or ".join(json.dumps(choice) for choice in choices)
    return _DESCRIPTIONS[kind]


def _is_list(kind: Any) -> bool:
    return typing.get_origin(kind) in (tuple, frozenset, list)


def _choices(kind: Any) -> list[Any]:
    if isinstance(kind, type) and issubclass(kind, enum.Enum):
        return [member.value for member in kind]
    return list(typing.get_args(kind)) if typing.get_origin(kind) is Literal else []


def _items(value: object) -> list[Any]:
    if isinstance(value, Untyped) and value.startswith("["):
        value = json.loads(value)
    elif isinstance(value, str):
        value = [Untyped(item) for item in value.replace(",", " ").split()]
    if not isinstance(value, list):
        raise TypeError
    return value


def _text(value: object) -> str:
    if not isinstance(value, str) or "\0" in value:
        raise TypeError
    return str(value).strip()


def _boolean(value: object) -> bool:
    if isinstance(value, Untyped):
        return _TRUTH[value.lower()]
    if not isinstance(value, bool):
        raise TypeError
    return value


def _number(value: Any, kind: type[int] | type[float]) -> float:
    if type(value) not in (Untyped, int, float):  # Not isinstance: a bool is an int.
        raise TypeError
    number = float(value) if isinstance(value, Untyped) else value
    if not abs(number) <= _LARGEST or kind(number) != number:
        raise ValueError
    return kind(number)
