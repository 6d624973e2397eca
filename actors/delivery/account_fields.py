"""A provider's settings, as a workspace gives them to `set_account`.

They are only ever values. Nothing here reads a file or a variable, as the configuration's do.
"""

import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import attrs

from actors.delivery.provider import Provider
from storage.directory.accounts import ListedProvider
from storage.records import Json
from supervision.setting_values import convert, without_none
from supervision.settings import KEY, SettingError

_JSON_TYPES = {bool: "boolean", int: "number", float: "number", tuple: "array or string"}


def listed(kind: type[Provider[Any]]) -> ListedProvider:
    """What `set_account` checks an account's fields against."""
    sections = {
        key: _json_types(type_) for key, _, type_ in _keys(kind.Settings) if attrs.has(type_)
    }
    key_of = {name: key for key, name, _ in _keys(kind.Settings)}
    main_keys = [key_of.get(each, each) for each in (kind.sends_with, kind.verifies_with) if each]
    return ListedProvider(
        kind.name, _json_types(kind.Settings), sections, main_keys, kind.credentials
    )


def settings_from(cls: type, fields: Json, prefix: str = "") -> Any:
    """Raises `SettingError`."""
    given = {}
    for key, name, type_ in _keys(cls):
        if key not in fields:
            continue
        if attrs.has(type_):
            given[name] = settings_from(type_, fields[key], f"{prefix}{key}.")
            continue
        try:
            given[name] = convert(fields[key], type_, Path)
        except ValueError as error:
            raise SettingError(prefix + key, str(error)) from None
    return cls(**given)


def _keys(cls: type) -> Iterator[tuple[str, str, Any]]:
    """Each with the name and type of its field. One that would be a path is left out."""
    types = typing.get_type_hints(cls)
    for field in attrs.fields(cls):
        if (type_ := without_none(types[field.name])) is not Path:
            yield field.metadata.get(KEY) or field.name, field.name, type_


def _json_types(cls: type) -> dict[str, str]:
    def name(type_: Any) -> str:
        return (
            "object"
            if attrs.has(type_)
            else _JSON_TYPES.get(typing.get_origin(type_) or type_, "string")
        )

    return {key: name(type_) for key, _, type_ in _keys(cls)}
