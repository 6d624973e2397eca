"""Reads the people whom an `address` or `phone` target names, who need not be users."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from actors.rules import effort
from actors.rules.catalog.envelopes import MAX_RECIPIENT_VALUE, Addresses, GivenAddress
from actors.rules.catalog.kinds import EnvelopeRule, FieldTarget
from actors.rules.errors import PlanError, describe
from actors.rules.planning.fields import as_text, optional_field
from storage.records import Json

MOST_ADDRESSES = 1000
# Of an object. Its other keys are the application's own.
_KEYS = ("locale", "timezone", "name", "email", "phone")


def addresses_of(rule: EnvelopeRule, payload: Json) -> Addresses:
    """An address that is listed twice counts once, with its first entry. Raises `PlanError`."""
    return Addresses(tuple(_distinct(rule, payload).values()))


def finder_of(rule: EnvelopeRule, payload: Json) -> Callable[[str], GivenAddress]:
    """Finds what a payload says of an address. A batch may have kept it under another catalog."""
    known: dict[object, GivenAddress] = {}
    with suppress(PlanError):
        known = _distinct(rule, payload)
    locale = _shared_locale(rule, payload)
    return lambda address: known.get(_identity(rule, address)) or GivenAddress(address, locale)


def _distinct(rule: EnvelopeRule, payload: Json) -> dict[object, GivenAddress]:
    distinct: dict[object, GivenAddress] = {}
    for each in _entries(rule, payload):
        distinct.setdefault(_identity(rule, each.address), each)
    return distinct


def _identity(rule: EnvelopeRule, address: str) -> object:
    return (rule.address_hash and rule.address_hash(address)) or address


def _entries(rule: EnvelopeRule, payload: Json) -> Iterator[GivenAddress]:
    if not isinstance(rule.target, FieldTarget):
        return
    field, locale = rule.target.field, _shared_locale(rule, payload)
    key = "email" if rule.target.key == "address" else rule.target.key
    value = optional_field(payload, field)
    if not isinstance(value, list):
        yield _entry(value, field, key, locale, "an address, an object or a list of them")
        return
    if len(value) > MOST_ADDRESSES:
        raise PlanError(f"{field!r} has {len(value):,} entries; the limit is {MOST_ADDRESSES:,}")
    for number, entry in enumerate(value, 1):
        effort.check()
        yield _entry(entry, f"{field}[{number}]", key, locale, "an address or an object")


def _entry(value: object, place: str, key: str, locale: str | None, expected: str) -> GivenAddress:
    """One that has no address is skipped later, as an unusable one is."""
    if isinstance(value, str | None):
        return GivenAddress(value or "", locale)
    if not isinstance(value, dict):
        raise PlanError(f"{place!r} must be {expected}, not {describe(value)}")
    texts = {name: as_text(value.get(name), repr(f"{place}.{name}")) for name in (key, *_KEYS)}
    own = {name: texts[name].strip()[:MAX_RECIPIENT_VALUE] or None for name in _KEYS}
    return GivenAddress(texts[key], **own | {"locale": own["locale"] or locale})


def _shared_locale(rule: EnvelopeRule, payload: Json) -> str | None:
    return as_text(optional_field(payload, rule.locale_field), repr(rule.locale_field)) or None
