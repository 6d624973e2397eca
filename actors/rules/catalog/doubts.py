"""What a catalog may hold, but seldom means."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from actors.rules.catalog.kinds import Catalog
from actors.rules.catalog.posts import undisclosed
from actors.rules.errors import quoted

_TEMPLATE = re.compile(r"\{\{|\{%")
# In SQL, `{{` also opens an array of arrays.
_TEMPLATE_IN_SQL = re.compile(r"\{\{\s*[^\W\d][\w.]*\s*(\||\}\})")


class Doubt(NamedTuple):
    problem: str
    fix: str


def doubts_about(catalog: Catalog) -> Iterator[Doubt]:
    """For a catalog that was read from a file."""
    declared = catalog.kinds, catalog.groups, catalog.declared_categories, catalog.wording.given
    if not any((*declared, catalog.sources.templates)):
        yield Doubt(
            "the catalog declares nothing, so every event of your own kinds will fail",
            "check that `catalog` names the right file, or remove that setting",
        )
    for kind in catalog.kinds.values():
        if _TEMPLATE.search(kind.category):
            yield Doubt(
                f"the category of {kind.name} is not a template, "
                f"so every event has the same one: {quoted(kind.category)}",
                "write a fixed name",
            )
        if _TEMPLATE_IN_SQL.search(kind.still or ""):
            yield Doubt(
                f"the `still` of {kind.name} is not a template, so its braces stay as they are",
                "write $1->>'field' there",
            )
        if not kind.disclosure.includes_post:
            names = ", ".join(undisclosed(kind.post, kind.disclosure.fields or ()))
            yield Doubt(
                f"the post of {kind.name} uses {names}, which its `webhook` leaves out, "
                "so no workspace's room gets it",
                "if they should, add those fields to `webhook`, or take them out of the post",
            )
    for name, group in catalog.groups.items():
        if _TEMPLATE_IN_SQL.search(group.sql):
            yield Doubt(
                f"the query of the group {name} is not a template, so its braces stay as they are",
                f'write $1 there, and group = "{name}:{{{{ field }}}}" in the envelope',
            )
