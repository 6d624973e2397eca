"""Keeps a value that has been through `e` as text, whatever is made of it before `safe`.

`{{ comment | e | replace("a", "b") | safe }}` is how HTML templates show untrusted text.
"""

from collections.abc import Callable, Iterable
from functools import wraps
from types import GeneratorType
from typing import Any, Self

from actors.rules.templates.dialect import as_text
from actors.rules.templates.markdown.slots import Markdown, marked


class Escaped(str):
    """Text that holds an escaped value. `_markdown` is what `safe` makes of it."""

    __slots__ = ("_markdown",)
    _markdown: str

    def __new__(cls, text: str, markdown: str | None = None) -> Self:
        escaped = super().__new__(cls, text)
        escaped._markdown = marked(text) if markdown is None else markdown
        return escaped

    def __getitem__(self, index: Any) -> "Escaped":
        return Escaped(super().__getitem__(index))


def escape(value: object) -> object:
    """It changes no character: values are text already, and entities would be shown."""
    text = as_text(value)
    return Escaped(text) if isinstance(text, str) and text and type(text) is not Markdown else text


def safe(value: object) -> Markdown:
    return Markdown(_as_markdown(as_text(value)))


def joined(text: str, pieces: Iterable[object], separator: object = "") -> str:
    """`text` is the pieces, joined. The marks around a value stay marks: `"**" ~ v | e ~ "**"`."""
    if Escaped not in map(type, [*pieces, separator]):
        return text
    return Escaped(text, _as_markdown(separator).join(map(_as_markdown, pieces)))


def made_from(result: Any, *inputs: object) -> Any:
    """Text that is made from an escaped value is escaped too, all of it."""
    if isinstance(result, GeneratorType):  # Such as `map`'s, whose items nobody has seen yet.
        result = list(result)
    if not isinstance(result, str | list | tuple) or any(result is each for each in inputs):
        return result
    if not any(map(_has_escaped, inputs)):
        return result
    return _escaped(result) if isinstance(result, str) else list(map(_escaped, result))


def keeping_escapes(original: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps a filter."""

    @wraps(original)
    def keeping(*args: Any, **kwargs: Any) -> Any:
        return made_from(original(*args, **kwargs), *args, *kwargs.values())

    return keeping


def _as_markdown(value: object) -> str:
    return value._markdown if isinstance(value, Escaped) else str(value)


def _escaped(value: object) -> object:
    return value if isinstance(value, Escaped) or not isinstance(value, str) else escape(value)


def _has_escaped(value: object) -> bool:
    if isinstance(value, dict):
        return Escaped in map(type, value.values())
    return Escaped in map(type, value if isinstance(value, list | tuple) else [value])
