"""A template's sums and products, done in decimals so that no total is a cent off.

Text such as "4.50" counts as a number, since that is how JSON carries an exact amount.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_UP, Context, Decimal, InvalidOperation
from typing import Any, Self

from jinja2 import Environment, Undefined, filters, pass_environment

from actors.rules import effort
from actors.rules.errors import describe
from actors.rules.templates import bounds
from actors.rules.templates.bounds import Refusal

MOST_DIGITS = 20
DECIMALS = Context(prec=3 * MOST_DIGITS, rounding=ROUND_HALF_UP)
OPERATORS = {
    "+": DECIMALS.add,
    "-": DECIMALS.subtract,
    "*": DECIMALS.multiply,
    "/": DECIMALS.divide,
}
_ROUNDINGS = {"common": ROUND_HALF_UP, "ceil": ROUND_CEILING, "floor": ROUND_FLOOR}
# Finer than anything that is shown, and coarser than what a division leaves over.
_FINEST = Decimal("1e-30")
# As JSON writes one. The "4." and "00" from which a template may spell an amount are not.
_NUMERAL = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?")


class _Result(float):
    """A float, so that it compares and prints as other numbers do, with all its digits kept."""

    __slots__ = ("_exact",)
    _exact: Decimal

    def __new__(cls, exact: Decimal) -> Self:
        result = super().__new__(cls, exact)
        result._exact = exact
        return result


class _Joined(str):
    """Two numbers in text, after `+`. They print joined, and count as their sum."""

    __slots__ = ("_exact",)
    _exact: Decimal

    def __new__(cls, text: str, exact: Decimal) -> Self:
        joined = super().__new__(cls, text)
        joined._exact = exact
        return joined


def as_decimal(value: object) -> Decimal:
    """Ready to be rounded: `10 / 3 * 3` is 10, and not just under."""
    if (number := _read(value)) is None:
        raise Refusal(f"cannot read {describe(value)} as a number of up to {MOST_DIGITS} digits")
    return number.quantize(_FINEST, context=DECIMALS).normalize(DECIMALS)


def calculate(operator: str, left: object, right: object) -> int | float | str | None:
    """None if this is not arithmetic on two numbers."""
    if operator not in OPERATORS:
        return None
    if (one := _read(left)) is None or (other := _read(right)) is None:
        return None
    if operator == "/" and not other:
        raise ZeroDivisionError
    exact = OPERATORS[operator](one, other)
    if operator == "+" and isinstance(left, str) and isinstance(right, str):
        are_numbers = all(
            type(each) is _Joined or _NUMERAL.fullmatch(each) for each in (left, right)
        )
        return _Joined(f"{left}{right}", exact) if are_numbers else None
    is_whole = operator != "/" and int(exact.as_tuple().exponent) >= 0
    return int(exact) if is_whole else _Result(exact)


def _read(value: object) -> Decimal | None:
    number = None
    if isinstance(value, _Result | _Joined):
        number = value._exact
    elif isinstance(value, str | int | float) and len(text := str(value)) <= DECIMALS.prec:
        with suppress(InvalidOperation):
            number = Decimal(text)
    if number is None or not number.is_finite():
        return None
    return number if -400 < number.adjusted() < MOST_DIGITS else None


@pass_environment
def _sum(
    environment: Environment, iterable: Iterable[Any], attribute: Any = None, start: Any = 0
) -> Any:
    total = start
    for item in map(filters.make_attrgetter(environment, attribute), iterable):
        effort.check()  # Adding lists takes quadratic time.
        if isinstance(item, str):
            as_decimal(item)
        elif isinstance(item, Undefined):
            item._fail_with_undefined_error()
        exact = None if type(total) is type(item) is int else calculate("+", total, item)
        total = total + item if exact is None else exact
    return total


def _round(value: Any, precision: int = 0, method: str = "common") -> Any:
    """Python's own rounds 2.675 down, and 2.5 too."""
    if _read(value) is None or method not in _ROUNDINGS or abs(precision) > MOST_DIGITS:
        return bounds.FILTERS["round"](value, precision, method)
    exact = as_decimal(value).quantize(Decimal(1).scaleb(-precision), _ROUNDINGS[method], DECIMALS)
    return int(exact) if isinstance(value, int) and method == "common" else _Result(exact)


FILTERS = {"sum": _sum, "round": _round}
