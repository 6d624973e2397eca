"""Loads the named queries that lie beside each module. A line `-- name: some_name` starts each."""

import json
import re
from collections.abc import Sequence
from importlib.resources import files

from storage import spellings

LONGEST_ERROR = 1000
_NAME = re.compile(r"^-- name: (\w+)\n", re.MULTILINE)


def load_queries(*topics: str) -> dict[str, str]:
    queries: dict[str, str] = {}
    for topic in topics:
        text = (files("storage") / f"{topic}.sql").read_text(encoding="utf-8")
        _, *parts = _NAME.split(text)
        queries.update(zip(parts[::2], parts[1::2], strict=True))
    return queries


def with_constants(script: str) -> str:
    """Puts the constant of that name from `spellings` in place of each `${NAME}`."""
    return re.sub(r"\$\{([A-Z_]+)\}", lambda name: literal(getattr(spellings, name[1])), script)


def literal(value: object) -> str:
    """In ASCII, so that a database in any encoding can store it."""
    if isinstance(value, tuple):
        return f"array[{', '.join(map(literal, value))}]"
    if isinstance(value, str):
        return "E'" + json.dumps(value)[1:-1].replace("'", "''") + "'"
    return str(value)


def columns(rows: Sequence[Sequence[object]], width: int) -> Sequence[Sequence[object]]:
    """Turns rows into one array for each column, as `unnest` takes them."""
    return list(zip(*rows, strict=True)) or [()] * width


def storable(error: str | None) -> str | None:
    """An error's text, short, and without the NUL and lone surrogates that PostgreSQL refuses."""
    if error is None:
        return None
    return error[:LONGEST_ERROR].replace("\0", "").encode(errors="replace").decode()
