"""The type of a payload, or of one of its fields.

This is the only statement of what each type admits. The daemon checks payloads by it, and the
strict `enqueue` reads it as a JSON Schema. So the patterns keep to what Python, PostgreSQL and
JavaScript all read alike.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from attrs import evolve, field, frozen

_SPACE = r"[ \t\r\n]"
_DIGITS = r"0-9\u0660-\u0669\u06f0-\u06f9\uff10-\uff19"
_DAY = "[0-9]{4}-((0[1-9]|1[0-2])-(0[1-9]|[12][0-9])|(0[13-9]|1[0-2])-30|(0[13578]|1[02])-31)"
_CLOCK = r"([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9](\.[0-9]+)?)?"
_OFFSET = "[Zz]| UTC| ?[+-]([01][0-9]|2[0-3])(:?[0-5][0-9])?"


@frozen(kw_only=True)
class FieldType:
    """A value must have one of the `json_types`, and meet whichever rules concern that one."""

    name: str  # As a catalog writes it, or else `list` or `object`.
    in_words: str
    json_types: tuple[str, ...]
    pattern: str | None = None
    bounds: tuple[int, int] | None = None
    item: "FieldType | None" = None
    fields: Mapping[str, "FieldType"] | None = None
    is_optional: bool = False
    _may_be_blank: bool = field(default=False, repr=False)

    def optional(self) -> Self:
        """Frameworks store a missing address, number or link as empty text, so that counts too."""
        pattern = f"^{_SPACE}*$|{self.pattern}" if self._may_be_blank else self.pattern
        return evolve(self, is_optional=True, pattern=pattern, may_be_blank=False)

    def with_field(self, path: Sequence[str], changed: "FieldType") -> "FieldType":
        if not path:
            return changed
        fields = dict(self.fields or {})
        fields[path[0]] = fields[path[0]].with_field(path[1:], changed)
        return evolve(self, fields=fields)

    def json_schema(self) -> dict[str, Any]:
        types = [*self.json_types, "null"] if self.is_optional else list(self.json_types)
        schema: dict[str, Any] = {"description": self.in_words, "type": types}
        if self.pattern:
            schema["pattern"] = self.pattern
        if self.bounds:
            schema["minimum"], schema["maximum"] = self.bounds
        if self.item:
            schema["items"] = self.item.json_schema()
        if self.fields is not None:
            schema["properties"] = {name: each.json_schema() for name, each in self.fields.items()}
            schema["required"] = [
                name for name, each in self.fields.items() if not each.is_optional
            ]
            schema["additionalProperties"] = False
        return schema


def list_of(item: FieldType) -> FieldType:
    return FieldType(name="list", in_words="a list", json_types=("array",), item=item)


def object_of(fields: Mapping[str, FieldType] | None) -> FieldType:
    """With no `fields`, it may hold anything."""
    return FieldType(name="object", in_words="an object", json_types=("object",), fields=fields)


def _whole(pattern: str) -> str:
    return f"^{_SPACE}*({pattern}){_SPACE}*$"


TEXT = FieldType(name="text", in_words="text", json_types=("string",))
ID = FieldType(
    name="id",
    in_words="an id, which is an integer or text that is not empty",
    json_types=("string", "integer"),
    pattern=r"[\s\S]",
)
_NAMED = (
    TEXT,
    ID,
    # Text such as "4.50" is how JSON carries an exact amount.
    FieldType(
        name="number",
        in_words="a number",
        json_types=("number", "string"),
        pattern=_whole(r"-?[0-9]+(\.[0-9]+)?([Ee][+-]?[0-9]+)?"),
    ),
    FieldType(name="boolean", in_words="true or false", json_types=("boolean",)),
    # A number is Unix time, in seconds or milliseconds. One before 2001 is more likely an id.
    FieldType(
        name="time",
        in_words="a time such as 2030-01-31T08:00:00Z",
        json_types=("string", "number"),
        pattern=_whole(f"{_DAY}([Tt ]{_CLOCK}({_OFFSET})?)?|{_CLOCK}"),
        bounds=(10**9, 10**14),
    ),
    # These two only catch a value in the wrong field. An address or a number that cannot be used
    # is skipped when it is sent to, so that it does not fail the event for everybody else.
    FieldType(
        name="email",
        in_words="an email address",
        json_types=("string",),
        pattern=r"[^ ][@\uff20][^ ]",
        may_be_blank=True,
    ),
    FieldType(
        name="phone",
        in_words="a phone number",
        json_types=("string",),
        pattern=f"([{_DIGITS}][^{_DIGITS}]{{0,3}}){{6}}",
        may_be_blank=True,
    ),
    FieldType(
        name="url",
        in_words="a URL, or a path that starts with /",
        json_types=("string",),
        pattern=f"^{_SPACE}*(/|[A-Za-z][A-Za-z0-9+.-]*:)",
        may_be_blank=True,
    ),
    FieldType(
        name="any",
        in_words="a value",
        json_types=("string", "number", "boolean", "array", "object"),
    ),
)
TYPES = {each.name: each for each in _NAMED}
# Every payload may have these.
COMMON_FIELDS = {"workspace": ID.optional(), "data": object_of(None).optional()}


def as_target(declared: FieldType) -> FieldType:
    """A target's address or number may come as an object about its owner, and several in a list."""
    if declared.name == "list" and declared.item:
        return evolve(declared, item=_with_owner(declared.item))
    if (one := _with_owner(declared)) is declared:
        return declared
    return evolve(
        one,
        in_words=f"{one.in_words}, or a list of those",
        json_types=(*one.json_types, "array"),
        item=_with_owner(TYPES[declared.name]),
    )


def _with_owner(declared: FieldType) -> FieldType:
    if declared.name not in ("email", "phone") or declared.fields:
        return declared
    details = dict.fromkeys(("email", "phone", "name", "locale", "timezone"), TEXT.optional())
    return evolve(
        declared,
        in_words=f"{declared.in_words} or an object that has one",
        json_types=("string", "object"),
        fields=details | {declared.name: declared},
    )
