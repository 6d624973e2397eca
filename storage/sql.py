"""Loads the named queries in `queries/`. A line `-- name: some_name` starts each one."""

import re
from importlib.resources import files

_NAME = re.compile(r"^-- name: (\w+)\n", re.MULTILINE)


def load_queries(topic: str) -> dict[str, str]:
    text = (files("storage") / "queries" / f"{topic}.sql").read_text(encoding="utf-8")
    _, *parts = _NAME.split(text)
    return dict(zip(parts[::2], parts[1::2], strict=True))
