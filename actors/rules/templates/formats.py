"""The filters that write dates, numbers and lists as a reader's locale and zone have them.

Babel is imported where it is used: its tables are slow to load, and many catalogs need none.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from copy import copy
from datetime import UTC, date, datetime, time, tzinfo
from decimal import Decimal, localcontext
from functools import cache, wraps
from typing import TYPE_CHECKING, Any, NamedTuple

from jinja2 import Undefined, pass_context

from actors.rules.errors import describe
from actors.rules.localization import locales
from actors.rules.localization.zone_names import nameable
from actors.rules.localization.zones import zone_of
from actors.rules.templates.arithmetic import DECIMALS, MOST_DIGITS, as_decimal
from actors.rules.templates.bounds import Refusal
from actors.rules.text.parts import BODY

if TYPE_CHECKING:
    from babel import Locale

STYLES = ("short", "medium", "long", "full")
LONGEST_PATTERN = 100
LONGEST_LIST = 1000
# As seconds this would be the year 5138, so it is JavaScript's milliseconds.
_MILLISECONDS_FROM = 10**11
_DAY_ALONE = re.compile(r"\d{4}-\d\d-\d\d")
_TIME_ALONE = re.compile(r"\d\d:\d\d(:\d\d(\.\d+)?)?")


class Region(NamedTuple):
    """Whom a text is for. `written_in` is the locale of the template's own words."""

    locale: str = "en"
    zone: tzinfo | None = None
    written_in: str = "en"


_NOWHERE = Region()
# Not a variable of the template, which a payload's field could hide.
_region: ContextVar[Region] = ContextVar("region", default=_NOWHERE)


@contextmanager
def for_region(region: Region) -> Iterator[None]:
    token = _region.set(region)
    try:
        yield
    finally:
        _region.reset(token)


def _conventions() -> "Locale":
    return locales.conventions(_region.get().locale)


def _date(value: object, style: str = "medium", *, pattern: str = "", zone: str = "") -> str:
    from babel.dates import format_date

    moment = _moment(value, zone)
    if isinstance(moment, time):
        raise Refusal("gives date a time with no day")
    return format_date(moment, _form(style, pattern), _conventions())


def _time(value: object, style: str = "short", *, pattern: str = "", zone: str = "") -> str:
    from babel.dates import format_time

    moment = _moment(value, zone)
    if not isinstance(moment, datetime | time):
        raise Refusal("gives time a day with no time")
    has_name = "z" in pattern if pattern else style in ("long", "full")
    if has_name and isinstance(moment, datetime):
        moment = nameable(moment)
    elif has_name:  # A time alone is in no zone, and Babel would call it UTC.
        style = "medium"
    text = format_time(moment, _form(style, pattern), locale=_conventions())
    # Someone whose zone is unknown would take the time for their own.
    is_unsaid = not (zone or _region.get().zone or pattern or has_name)
    return f"{text} UTC" if is_unsaid and isinstance(moment, datetime) else text


def _datetime(value: object, style: str = "medium", *, pattern: str = "", zone: str = "") -> str:
    from babel.dates import format_datetime, get_datetime_format

    moment = _moment(value, zone)
    if not isinstance(moment, datetime):
        return _date(value, style, pattern=pattern)
    if pattern:
        moment = nameable(moment) if "z" in pattern else moment
        return format_datetime(moment, _form(style, pattern), locale=_conventions())
    day, hour = _date(value, style, zone=zone), _time(value, zone=zone)
    joint: Any = get_datetime_format(style, _conventions())  # type: ignore[arg-type]
    return str(joint.replace("'", "").format(hour, day))


def _form(style: str, pattern: str) -> str:
    if style not in STYLES:
        raise Refusal(f"asks for a style that is not one of {', '.join(STYLES)}")
    if len(pattern) > LONGEST_PATTERN:
        raise Refusal(f"has a date pattern of over {LONGEST_PATTERN} characters")
    return pattern or style


def _moment(value: object, zone: str) -> datetime | date | time:
    """A day or a time alone is the same everywhere. Both together are UTC, unless they say."""
    shown_in = zone_of(zone[:100]) if zone else _region.get().zone or UTC
    if shown_in is None:
        raise Refusal("names a zone that is not like Europe/Paris")
    with suppress(ValueError, OverflowError, OSError):
        if isinstance(value, int | float) and not isinstance(value, bool):
            seconds = value / 1000 if abs(value) >= _MILLISECONDS_FROM else value
            return datetime.fromtimestamp(seconds, shown_in)
        if isinstance(value, str):
            text = value.strip().upper().removesuffix(" UTC")
            if _DAY_ALONE.fullmatch(text):
                return date.fromisoformat(text)
            if _TIME_ALONE.fullmatch(text):
                return time.fromisoformat(text)
            moment = datetime.fromisoformat(text)
            return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(shown_in)
    raise Refusal(f"cannot read {describe(value)} as a time; send one like 2030-01-31T08:00:00Z")


def _number(value: object, digits: int | None = None) -> str:
    amount, conventions = as_decimal(value), _conventions()
    pattern = copy(conventions.decimal_formats[None])
    if digits is not None and not (type(digits) is int and 0 <= digits <= MOST_DIGITS):
        raise Refusal(f"asks number for digits that are not from 0 to {MOST_DIGITS}")
    if digits is not None:
        pattern.frac_prec = digits, digits
    with localcontext(DECIMALS):
        return str(pattern.apply(amount, conventions))


def _money(value: object, currency: object, *, minor: bool = False) -> str:
    """Everyday prices leave out some minor units. An amount given in them shows any odd ones."""
    from babel.numbers import get_currency_precision

    amount, code, conventions = as_decimal(value), str(currency).strip().upper(), _conventions()
    if not re.fullmatch("[A-Z]{3}", code):
        raise Refusal("gives money a currency that is not three letters, such as EUR")
    usual = get_currency_precision(code)
    exponent = _minor_digits(code) if minor else usual
    pattern = copy(conventions.currency_formats["standard"])
    with localcontext(DECIMALS):
        amount = round(amount.scaleb(-exponent) if minor else amount, max(usual, exponent))
        pattern.frac_prec = (usual if amount == round(amount, usual) else exponent,) * 2
        return str(pattern.apply(amount or abs(amount), conventions, code, currency_digits=False))


def _minor_digits(code: str) -> int:
    """ISO 4217's exponent. A currency that has been withdrawn is known only to Babel."""
    from babel.numbers import get_currency_precision
    from iso4217 import raw_table

    stated = str(raw_table.get(code, {}).get("CcyMnrUnts"))
    return int(stated) if stated.isdigit() else get_currency_precision(code)


def _plural(value: object, **forms: object) -> str:
    count = Decimal(len(value)) if isinstance(value, list) else as_decimal(value)
    # The form goes by the number as it is shown. To Unicode's rules, 1.0 is not "one".
    with localcontext(DECIMALS):
        count = round(count, _conventions().decimal_formats[None].frac_prec[1]).normalize()
    form = locales.plural_form(_plural_locale(forms), int(count) if count == int(count) else count)
    if count == 0 and "zero" in forms:
        form = "zero"
    return str(forms.get(form, forms["other"])).replace("{count}", _number(f"{count:f}"))


def _plural_locale(given: Collection[str]) -> str:
    """Untranslated English must not say "21 comment" to a Russian, or "1 comments" in Japan."""
    reader, _, written_in = _region.get()
    own = _usual_forms(locales.with_conventions(written_in))
    is_foreign = _usual_forms(locales.with_conventions(reader)) != own
    return written_in if is_foreign and own >= set(given) - {"zero"} else reader


@cache
def _usual_forms(locale: str | None) -> frozenset[str]:
    rule = locales.conventions(locale or "en").plural_form
    return frozenset({"other", *map(rule, range(120))})


def _listing(value: object, joint: str = "and") -> str:
    from babel.lists import format_list

    if isinstance(value, str | dict) or not isinstance(value, Iterable):
        raise Refusal(f"gives listing {describe(value)}, and not a list")
    if joint not in ("and", "or"):
        raise Refusal("asks listing for a word other than 'and' or 'or'")
    items = [item for item in value if item is not None and item != ""]
    if not all(isinstance(item, str | int | float) for item in items):
        raise Refusal("gives listing more than text; pick a field first, with map(attribute=…)")
    words = list(map(str, items))
    if len(words) > LONGEST_LIST or sum(map(len, words)) > BODY.limit:
        raise Refusal(f"gives listing over {LONGEST_LIST:,} items or {BODY.limit:,} characters")
    conventions = _conventions()
    # English's own data has a comma before the last word, which most of its products leave out.
    locale = "en_GB" if conventions.language == "en" else conventions
    return format_list(words, "or" if joint == "or" else "standard", locale)


def _filter(write: Callable[..., str]) -> Callable[..., str]:
    @pass_context  # Or Jinja would work out `1000 | number` once, for every locale.
    @wraps(write)
    def filtering(_context: object, value: object, *args: object, **kwargs: object) -> str:
        for each in (value, *args, *kwargs.values()):
            if isinstance(each, Undefined):
                each._fail_with_undefined_error()
        return "" if value is None or value == "" else write(value, *args, **kwargs)

    return filtering


ZONED = {"date": _filter(_date), "time": _filter(_time), "datetime": _filter(_datetime)}
FILTERS = {
    **ZONED,
    "number": _filter(_number),
    "money": _filter(_money),
    "plural": _filter(_plural),
    "listing": _filter(_listing),
}
