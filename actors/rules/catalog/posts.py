"""A kind's `post` and `webhook`: what rooms and workspaces' webhooks are told of its events."""

from collections.abc import Iterable

from actors.rules.catalog.tables import Table
from actors.rules.catalog.texts import TextReader
from actors.rules.templates.template import Template
from actors.rules.text.parts import BODY, TITLE, URL
from storage.records import Disclosure

PARTS = {"title": TITLE, "body": BODY, "url": URL}

# A workspace knows these of itself.
_KNOWN = frozenset({"brand", "workspace"})


def parse_post(kind: Table, reader: TextReader) -> tuple[Template, ...]:
    """A post is read by everyone in the room, so nothing in it may be meant for one person."""
    if "post" not in kind.values:
        return ()
    table = kind.table("post")
    table.allow(PARTS)
    if kind.flag("sensitive"):
        kind.refuse("post", "a sensitive kind is never posted; remove post or sensitive")
    if table.text("title") is None:
        table.refuse("title", "is required")
    templates = []
    for key in table.values:
        templates.append(reader.template(table, key, PARTS[key], is_required=False))
        if templates[-1].is_personal:
            table.refuse(
                key,
                "a post is for a whole room, so it cannot use `recipient`; "
                "for a payload field of that name, write payload.recipient",
            )
    return tuple(templates)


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
