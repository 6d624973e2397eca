"""Reads the catalog's `[categories]`: what each is called, and what people get by default."""

import json
from collections.abc import Mapping, Sequence

from actors.rules.catalog.kinds import Category
from actors.rules.catalog.tables import Table
from actors.rules.policy.preferences import ENABLED, Cell

LONGEST_NAME = 200


def parse_categories(
    declared: Table, grid: Mapping[str, Sequence[Cell]], default_locale: str
) -> dict[str, Category]:
    categories = {}
    for name in declared.values:
        if name != name.strip() or not 0 < len(name) <= LONGEST_NAME or not name.isprintable():
            declared.refuse(
                name, f"a category's name is one line of 1 to {LONGEST_NAME} characters"
            )
        table = declared.table(name)
        table.allow(("label", "description", "default", "locked"))
        categories[name] = Category(
            label=table.words("label", default_locale),
            description=table.words("description", default_locale),
            default=_default(table, {ENABLED: (True, False), **grid}),
            locked=table.flag("locked"),
        )
    return categories


def _default(category: Table, columns: Mapping[str, Sequence[Cell]]) -> dict[str, Cell]:
    if (table := category.inline("default", '{ push = false, email = "weekly" }')) is None:
        return {}
    table.allow(columns)
    cells = {}
    for column, given in table.values.items():
        cell = given.strip().lower() if isinstance(given, str) else given
        if not isinstance(cell, bool | str) or cell not in columns[column]:
            table.refuse(column, f"must be one of {', '.join(map(json.dumps, columns[column]))}")
        cells[column] = cell
    return cells
