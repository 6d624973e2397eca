"""Jinja's sandbox, adjusted so that JSON behaves as JSON and not as Python objects."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

from jinja2 import StrictUndefined, Undefined, UndefinedError, nodes
from jinja2.compiler import CodeGenerator, Frame
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from actors.rules.errors import PlanError, describe
from actors.rules.templates import arithmetic, bounds, failures, formats
from actors.rules.templates.bounds import Refusal
from actors.rules.text.parts import HTML

MAX_DEPTH = 64
_MAX_POWER_BITS = 4096


class _Null(str):
    """JSON's null. It is empty text, so no filter or operator can turn it into "None"."""

    __slots__ = ()
    __hash__ = str.__hash__

    def __eq__(self, other: object) -> bool:
        return other is None or other == ""

    def __ne__(self, other: object) -> bool:
        return not self == other


_NULL = _Null()
# An optional field that a payload leaves out. It is null in every way, but that it is not defined.
ABSENT = _Null()


def for_templates(value: Any, depth: int = 0) -> Any:
    """A copy of a JSON value, with the null that templates expect."""
    if depth > MAX_DEPTH:
        raise PlanError(f"the payload is nested more than {MAX_DEPTH} levels deep")
    if isinstance(value, dict):
        return {key: for_templates(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [for_templates(item, depth + 1) for item in value]
    return _NULL if value is None else value


class _Unset(_Null):
    """An attribute that a user lacks. Its own keys and methods give it again."""

    __slots__ = ()

    def __call__(self, *_: object, **__: object) -> "_Unset":
        return self


class _Attributes(dict[str, Any]):
    """Users differ in the keys that they have, so one that is missing is no mistake."""


_UNSET = _Unset()


def for_attributes(value: Any) -> Any:
    """A copy of a user's attributes, or of a value in them."""
    if isinstance(value, dict):
        return _Attributes({key: for_attributes(item) for key, item in value.items()})
    if isinstance(value, list):
        return [for_attributes(item) for item in value]
    return _UNSET if value is None else value


class _Missing(StrictUndefined):
    """Fails with the bare name, so that the caller can decide whether it is safe to show."""

    __slots__ = ()

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self._undefined_exception is UndefinedError:
            naming: Any = partial(failures.MissingName, owner=self._undefined_obj)
            self._undefined_exception = naming

    @property
    def _undefined_message(self) -> str:
        return self._undefined_name if isinstance(self._undefined_name, str) else ""


def _is_null(value: object) -> bool:
    return value is None or isinstance(value, _Null)


def _is_undefined(value: object) -> bool:
    return value is ABSENT or isinstance(value, Undefined | _Unset)


def _to_json(value: object, **options: Any) -> str:
    def with_nulls(item: object) -> object:
        if isinstance(item, dict):
            return {key: with_nulls(inner) for key, inner in item.items() if inner is not ABSENT}
        if isinstance(item, list | tuple):
            return [with_nulls(inner) for inner in item]
        return None if _is_null(item) else item

    return json.dumps(with_nulls(value), **options)


def _default(value: Any, default_value: Any = "", boolean: bool = False) -> Any:
    is_absent = isinstance(value, Undefined) or _is_null(value)
    return default_value if is_absent or (boolean and not value) else value


def as_text(value: object) -> object:
    if value is None:
        return ""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, str | int | float | Undefined):
        return value
    if isinstance(value, dict | list | tuple):
        raise Refusal(f"prints {describe(value)}; print one of its items, or use the join filter")
    raise Refusal("prints something that is neither text nor a number")


def _as_key(value: object) -> object:
    # Left blank, a null id would give unrelated events one dedup key, and lose all but the first.
    if _is_null(value):
        raise Refusal("prints a null; send a value, or use the default filter")
    return as_text(value)


class Compiler(CodeGenerator):
    """Writes each filter and calculation so that an error in it says which one it was."""

    def visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> Any:
        match node:
            case nodes.Filter(name="default") | nodes.And() | nodes.Or():
                super().visit(node, *args, **kwargs)
            case nodes.Filter() | nodes.BinExpr() | nodes.Neg() | nodes.Compare():
                self.write(f"environment.noting({failures.written(node)!r}, lambda: ")
                super().visit(node, *args, **kwargs)
                self.write(")")
            case _:
                super().visit(node, *args, **kwargs)

    def visit_Mul(self, node: nodes.BinExpr, frame: Frame) -> None:
        """`"0" * 3` repeats the template's own text, though a payload's "4" is a number."""
        sides = node.left, node.right
        if not any(isinstance(each, nodes.Const) and isinstance(each.value, str) for each in sides):
            super().visit_Mul(node, frame)
            return
        self.write("environment.repeat(*")
        self.visit(nodes.List(list(sides)), frame)
        self.write(")")


class Sandbox(ImmutableSandboxedEnvironment):
    code_generator_class = Compiler
    intercepted_binops = frozenset({*arithmetic.OPERATORS, "**"})
    intercepted_unops = frozenset({"-"})

    def __init__(self, finalize: Callable[[object], object], *, autoescape: bool = False) -> None:
        super().__init__(undefined=_Missing, finalize=finalize, autoescape=autoescape)
        self.globals.clear()  # Or a missing `range` or `namespace` would not be missing.
        self.filters.update({**bounds.FILTERS, **arithmetic.FILTERS, **formats.FILTERS})
        self.filters.update(default=_default, d=_default)
        self.tests.update(none=_is_null, undefined=_is_undefined)
        self.tests["defined"] = lambda value: not _is_undefined(value)
        self.policies["json.dumps_function"] = _to_json
        del self.filters["random"]  # An event that is tried again must say the same.

    def read(self, source: str) -> nodes.Template:
        return self.parse(source)

    def getattr(self, obj: Any, attribute: str) -> Any:
        if isinstance(obj, dict) or obj is _UNSET:
            return self.getitem(obj, attribute)
        return super().getattr(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        """An object has keys and no methods: `order.items` is never `dict.items`."""
        if obj is _UNSET or (type(obj) is _Attributes and argument not in obj):
            return _UNSET
        if isinstance(obj, dict):
            return obj[argument] if argument in obj else self.undefined(obj=obj, name=argument)
        return super().getitem(obj, argument)

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if isinstance(text := getattr(function, "__self__", None), str):
            bounds.check_growth(function.__name__, text, *args)
        return super().call(context, function, *args, **kwargs)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if (exact := arithmetic.calculate(operator, left, right)) is not None:
            return exact
        match operator, left, right:
            case "*", _, _:
                return self.repeat(left, right)
            case "**", int(), int() if left.bit_length() * right > _MAX_POWER_BITS:
                raise Refusal("computes too large a power")
        return super().call_binop(context, operator, left, right)

    def call_unop(self, context: Context, operator: str, arg: Any) -> Any:
        return self.call_binop(context, operator, 0, arg)

    def repeat(self, left: Any, right: Any) -> Any:
        """Keeps a large number in a payload from filling the memory."""
        for items, times in (left, right), (right, left):
            is_repeating = isinstance(items, str | list | tuple) and isinstance(times, int)
            if is_repeating and len(items) * times > HTML.limit:
                raise Refusal("repeats something too many times")
        return left * right

    def noting(self, expression: str, evaluate: Callable[[], object]) -> object:
        try:
            bounds.check_result(result := evaluate())
            return result
        except Exception as error:
            error.add_note(expression)
            raise


FOR_TEXT = Sandbox(as_text)
FOR_HTML = Sandbox(as_text, autoescape=True)
FOR_KEYS = Sandbox(_as_key)
