"""Keeps a template's time and memory in bounds, whatever values a payload hands to it."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from types import FrameType
from typing import Any

from jinja2 import filters, nodes, pass_eval_context
from markupsafe import Markup, escape

from actors.rules import effort

# Characters or items in a value on its way to the output, which has a lower limit of its own.
LARGEST_VALUE = 4_000_000
_largest_value = ContextVar("largest_value", default=LARGEST_VALUE)
# Besides templates, the modules in which filters loop. All are safe to abandon at any line.
_WATCHED = frozenset(
    {__name__, "jinja2.filters", "jinja2.utils", "markupsafe", "textwrap", "pprint"}
)
_SOME_WORDS = re.compile(r"(?s).{1,1000}\S{0,8000}")
_HEAP_OF_PUNCTUATION = re.compile(r"((?:[)>.,\n]|&gt;){32,})")


class Refusal(Exception):
    """A template did what it may not. The message continues a sentence about the template."""


def may_be_slow(tree: nodes.Template) -> bool:
    """False for a template that only chooses and prints values."""
    if any(each.name != "default" for each in tree.find_all(nodes.Filter)):
        return True
    return any(tree.find_all((nodes.For, nodes.Call, nodes.Include, nodes.Extends)))


class Watch:
    """In its `with` block, time limits are checked at every line of a template or a filter."""

    def __enter__(self) -> None:
        self._debugger = sys.gettrace()
        sys.settrace(_on_call)

    def __exit__(self, *_: object) -> None:
        sys.settrace(self._debugger)


def _on_call(frame: FrameType, _event: str, _value: object) -> Any:
    names = frame.f_globals
    return _on_line if names.get("__name__") in _WATCHED or "__jinja_template__" in names else None


def _on_line(_frame: FrameType, event: str, _value: object) -> Any:
    if event == "line":
        effort.check()
    return _on_line


# One call into C cannot be interrupted, so the size of its result is worked out beforehand.


def _replaced(text: object, old: object, new: object, count: int | None = None) -> int:
    found = str(text).count(str(old))
    return (found if count is None or count < 0 else min(found, count)) * len(str(new))


def _padded(_value: object, width: int = 0, *_: object, **__: object) -> int:
    return width


def _indented(text: object, width: int | str = 4, *_: object, **__: object) -> int:
    return (str(text).count("\n") + 1) * (width if isinstance(width, int) else len(width))


def _batched(_items: object, linecount: int, fill_with: object = None) -> int:
    return 0 if fill_with is None else linecount


def _rounded(_number: object, precision: int = 0, method: str = "") -> int:
    return precision**2  # It computes a power of ten.


_GROWTH: dict[str, Callable[..., int]] = {
    "replace": _replaced,
    "indent": _indented,
    "batch": _batched,
    "round": _rounded,
    **dict.fromkeys(["center", "ljust", "rjust", "zfill"], _padded),
}


def check_growth(name: str, *args: Any, **kwargs: Any) -> None:
    """For a filter, or a method of text. The first argument is the value that it works on."""
    if name in _GROWTH:
        _check_size(name, _GROWTH[name](*args, **kwargs))


@contextmanager
def values_up_to(size: int) -> Iterator[None]:
    """Lowers the limit, for a template whose author is not trusted."""
    token = _largest_value.set(size)
    try:
        yield
    finally:
        _largest_value.reset(token)


def check_result(value: object) -> None:
    """Filters that each grow a value only a few times over can still be chained."""
    if isinstance(value, str | list) and len(value) > _largest_value.get():
        raise Refusal("makes too large a value")


def _check_size(name: str, size: int) -> None:
    if size > _largest_value.get():
        raise Refusal(f"makes too large a value with {name}")


def _checking_growth(name: str) -> Callable[..., Any]:
    original: Any = filters.FILTERS[name]
    start = int(hasattr(original, "jinja_pass_arg"))  # Jinja may put an argument of its own first.

    @wraps(original)
    def checking(*args: Any, **kwargs: Any) -> Any:
        check_growth(name, *args[start:], **kwargs)
        return original(*args, **kwargs)

    return checking


@pass_eval_context
def _join(
    context: nodes.EvalContext, value: Iterable[Any], d: str = "", attribute: Any = None
) -> str:
    items = list(value)
    _check_size("join", len(items) * len(str(d)))
    return filters.sync_do_join(context, items, d, attribute)


@pass_eval_context
def _urlize(context: nodes.EvalContext, value: object, *args: Any, **kwargs: Any) -> str:
    """Jinja's patterns take quadratic time on a run of punctuation, so they are shown none."""
    pieces = [
        piece if number % 2 else filters.do_urlize(context, Markup(piece), *args, **kwargs)
        for words in _SOME_WORDS.findall(escape(value))
        for number, piece in enumerate(_HEAP_OF_PUNCTUATION.split(words))
    ]
    return Markup("".join(pieces)) if context.autoescape else "".join(pieces)


FILTERS: dict[str, Callable[..., Any]] = {
    **{name: _checking_growth(name) for name in _GROWTH if name in filters.FILTERS},
    "join": _join,
    "urlize": _urlize,
}
