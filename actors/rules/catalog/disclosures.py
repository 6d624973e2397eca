"""A kind's `webhook` key: what the webhooks of workspaces are told of its events."""

from collections.abc import Iterable

from actors.rules.catalog.tables import Table
from actors.rules.templates.template import Template
from storage.records import Disclosure

# A workspace knows these of itself.
_KNOWN = frozenset({"brand", "workspace"})


def parse_disclosure(kind: Table, post: Iterable[Template]) -> Disclosure:
    given = kind.values.get("webhook", False)
    if given is not False and kind.flag("sensitive"):
        kind.refuse("webhook", "a sensitive kind calls no webhook; remove webhook or sensitive")
    if isinstance(given, bool):
        return Disclosure(is_offered=given)
    if not isinstance(given, list) or not all(isinstance(each, str) for each in given):
        kind.refuse("webhook", 'must be true, false or a list of fields, as in ["order", "total"]')
    fields = tuple(each.strip() for each in given)
    if not all(fields) or any(mark in each for each in fields for mark in ".,{"):
        kind.refuse("webhook", 'each entry must name one top-level field, as in ["order", "total"]')
    return Disclosure(True, fields, includes_post=not undisclosed(post, fields))


def undisclosed(post: Iterable[Template], fields: Iterable[str]) -> list[str]:
    """The variables that a post reads, and that are not among `fields`."""
    read = {name for template in post for name in template.names}
    return sorted(read - _KNOWN - set(fields))
