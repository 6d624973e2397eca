"""Shorthand for tests of the catalog."""

import json

from attrs import frozen

from actors.media import envelope_forms, grid_columns
from actors.rules.catalog import parser
from actors.rules.catalog.current import CurrentCatalog
from actors.rules.catalog.sources import Sources
from actors.rules.planning.plans import build_plan


@frozen
class Person:
    id: str | None = None
    name: str | None = None
    handle: str | None = None
    email: str | None = None
    locale: str | None = None
    timezone: str | None = None
    phone: str | None = None
    attributes: str | None = None


def parse_catalog(text, default_locale, templates=None):
    sources = Sources({"": text}, templates or {})
    return parser.parse_catalog(sources, default_locale, envelope_forms(), grid_columns())


NO_CATALOG = CurrentCatalog(parse_catalog("", "en"))


def plan(catalog, payload, default_locale="en"):
    """The plan of the kind `k`."""
    return build_plan(parse_catalog(catalog, default_locale), "k", payload)


def email(payload, **templates):
    """An email envelope with these templates."""
    parts = {"subject": "s", "text": "t"} | templates
    lines = [f"{key} = {json.dumps(source)}" for key, source in parts.items()]
    return plan("\n".join(["[[kinds.k.email]]", 'group = "everyone"', *lines]), payload).envelopes[
        "email"
    ][0]
