"""Which language a reader gets: their own locale, the nearest variety of it, or the default."""

import re
from collections.abc import Collection, Iterable, Mapping
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from actors.rules.caching import MEGABYTE, cached

if TYPE_CHECKING:
    from babel import Locale

PLURAL_FORMS = ("zero", "one", "two", "few", "many", "other")

_TAG = re.compile(r"[a-z]{2,3}(-[a-z0-9]{1,8})*", re.IGNORECASE | re.ASCII)
_LONGEST_TAG = 64


def canonical(locale: str) -> str | None:
    """`FR_ca` and `fr_CA.UTF-8` as `fr-CA`. None for text that is not a locale."""
    tag = re.split("[.@]", locale.strip(), maxsplit=1)[0].replace("_", "-")
    if len(tag) > _LONGEST_TAG or not _TAG.fullmatch(tag):
        return None
    language, *subtags = tag.lower().split("-")
    return "-".join([language, *map(_cased, subtags)])


def choose(offered: Iterable[str], locale: str | None, default: str) -> str | None:
    """The best of the canonical locales on offer, if any will do."""
    return _choose(tuple(offered), locale, default)


def are_akin(one: str, other: str) -> bool:
    return one == other or _language(one) == _language(other)


def plural_form(locale: str, count: int | Decimal) -> str:
    return conventions(locale).plural_form(count)


def conventions(locale: str) -> "Locale":
    """How a canonical locale writes dates, numbers and lists. An unknown one has the English."""
    from babel import Locale  # Its tables are slow to load, and few catalogs need them.

    return Locale.parse(with_conventions(locale) or "en", sep="-")


@cached(MEGABYTE)
def with_conventions(locale: str) -> str | None:
    """The nearest locale whose conventions are known. There are only so many of those."""
    from babel import Locale, UnknownLocaleError

    subtags = _modern(locale).split("-")[:3]
    for length in range(len(subtags), 0, -1):
        try:
            return str(Locale.parse("-".join(subtags[:length]), sep="-")).replace("_", "-")
        except (UnknownLocaleError, ValueError):
            continue
    return None


@cached(MEGABYTE)
def _choose(offered: Collection[str], locale: str | None, default: str) -> str | None:
    for tag in filter(None, [canonical(locale or ""), canonical(default)]):
        if chosen := tag if tag in offered else _nearest(offered, _modern(tag), default):
            return chosen
    return None


def _nearest(offered: Collection[str], wanted: str, default: str) -> str | None:
    """Any variety of a reader's language is better than another language, if they can read it."""
    lineage, script = _lineage(wanted), _script(wanted)

    def distance(offer: str) -> tuple[int, ...]:
        tag = _modern(offer)
        return (
            _script(tag) != script,
            _region(tag) != _region(wanted),
            tag not in lineage,
            min(lineage.index(each) for each in _lineage(tag) if each in lineage),
            _region(tag) is not None,
            offer != canonical(default),
            _region(tag) != _region(_likely(wanted)),
            tag.startswith("nn"),  # Most Norwegian is `nb`.
        )

    readable = (
        each
        for each in offered
        if are_akin(each, wanted) and (_modern(each) in lineage or _script(_modern(each)) == script)
    )
    return min(readable, key=distance, default=None)


def _modern(tag: str) -> str:
    """`iw-IL`, as Android and Java write it, is `he-IL`. And `en-UK` is `en-GB`."""
    language, *subtags = tag.split("-")
    language, *implied = (_cldr("language_aliases", language) or language).split("-")
    # A country that has split, such as SU, has several heirs, and the first is the largest.
    subtags = [_table("territory_aliases").get(each, [each])[0] for each in subtags]
    stated = set(map(len, subtags))  # Two letters are a region, and four a script.
    implied = [each for each in implied if len(each) not in stated]
    scripts = [each for each in implied if len(each) == 4]
    return "-".join([language, *scripts, *subtags, *(set(implied) - set(scripts))])


def _lineage(tag: str) -> list[str]:
    """A locale and its parents, such as `es-MX`, `es-419`, `es`; or `nb-NO`, `nb`, `no`."""
    parent = _cldr("parent_exceptions", tag) or ""
    if parent.partition("-")[0] not in (tag.partition("-")[0], "no"):  # Such as English, for Hindi.
        parent = tag.rpartition("-")[0]
    return [tag, *_lineage(parent)] if parent else [tag]


def _script(tag: str) -> str | None:
    subtags = [*tag.split("-")[1:], *_likely(tag).split("-")[1:]]
    return next((each for each in subtags if len(each) == 4 and each.isalpha()), None)


def _likely(tag: str) -> str:
    """With the script and region that it most often means, such as `zh-Hant-TW` for `zh-TW`."""
    language = tag.partition("-")[0]
    keys = f"{language}-{_region(tag)}", tag, language
    return next(filter(None, (_cldr("likely_subtags", key) for key in keys)), tag)


@cached(MEGABYTE)
def _language(tag: str) -> str:
    return _lineage(_modern(tag))[-1]


def _cldr(table: str, tag: str) -> str | None:
    found: str | None = _table(table).get(tag.replace("-", "_"))
    return found and found.replace("_", "-")


def _table(name: Any) -> Mapping[str, Any]:
    from babel.core import get_global  # Slow to load, and most commands choose no language.

    return get_global(name)


def _region(tag: str) -> str | None:
    return next((each for each in tag.split("-")[1:] if len(each) == 2 or each.isdigit()), None)


def _cased(subtag: str) -> str:
    if len(subtag) == 2:  # A region.
        return subtag.upper()
    return subtag.capitalize() if len(subtag) == 4 else subtag  # Four letters are a script.
