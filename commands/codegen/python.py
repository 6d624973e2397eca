"""Writes the payloads' types as a Python module."""

import builtins
import json
import re
from collections.abc import Mapping
from importlib.resources import files
from string import Template

from actors.rules.fields.types import FieldType

_MODULE = (files(__package__) / "python.txt").read_text(encoding="utf-8")
_TYPES = {
    "id": "Id",
    "number": "Number",
    "boolean": "bool",
    "time": "Time",
    "any": "object",
    "object": "Mapping[str, object]",
}
_OVERLOAD = """    @overload
    def __call__(
        self, connection: object, kind: Literal[{}], payload: {}, **options: Unpack[Options]
    ) -> _Result: ...
"""


def module(payloads: Mapping[str, FieldType]) -> str:
    writer = _Writer()
    overloads = [
        _OVERLOAD.format(_string(kind), writer.annotation(payload, kind))
        for kind, payload in payloads.items()
    ]
    return Template(_MODULE).substitute(
        payloads="\n".join(writer.definitions), overloads="".join(overloads)
    )


class _Writer:
    def __init__(self) -> None:
        self.definitions: list[str] = []
        self._taken = {*dir(builtins), *re.findall(r"\b[A-Z]\w*", _MODULE + _OVERLOAD)}

    def annotation(self, declared: FieldType, place: str) -> str:
        """`place` gives the name to any class that it needs."""
        choices = []
        if declared.name != "list" and not (
            declared.name == "object" and declared.fields is not None
        ):
            choices.append(_TYPES.get(declared.name, "str"))
        if declared.fields is not None:
            choices.append(self._class(declared.fields, place))
        if declared.item:
            choices.append(f"_List[{self.annotation(declared.item, f'{place} item')}]")
        return " | ".join([*choices, "None"] if declared.is_optional else choices)

    def _class(self, fields: Mapping[str, FieldType], place: str) -> str:
        """It is written as a call, since a field may be named `from` or `first-name`."""
        name, lines = self._name(place), []
        for key, declared in fields.items():
            annotation = self.annotation(declared, f"{place} {key}")
            annotation = f"NotRequired[{annotation}]" if declared.is_optional else annotation
            lines.append(f"    {_string(key)}: {annotation},\n")
        self.definitions.append(f'{name} = TypedDict("{name}", {{\n{"".join(lines)}}})\n')
        return name

    def _name(self, place: str) -> str:
        name = "".join(word[0].upper() + word[1:] for word in re.findall("[A-Za-z0-9]+", place))
        name = name if name[:1].isalpha() else f"Kind{name}"
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name


def _string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
