"""Reads today's schema from `schema/`, and the steps that lead to it from `migrations/`."""

import re
from enum import StrEnum
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable

from attrs import frozen

from storage.sql import with_constants

_STEP = re.compile(r"^-- step: (\w+)(?:, (?!after)([\w ]+))?(, after the schema)?\n", re.MULTILINE)
_ALTERED = re.compile(r"^alter table (\w+)", re.MULTILINE)
_VIEW = re.compile(r"^create (?:or replace )?view (\w+)", re.MULTILINE)


class Manner(StrEnum):
    """How a step is run. It is written after the step's name: `-- step: name, until no rows`."""

    IN_A_TRANSACTION = "in a transaction"
    # One statement, with qualified names, that is safe to repeat: `create index concurrently`.
    OUTSIDE_A_TRANSACTION = "outside a transaction"
    # One statement that changes a small batch, repeated with a transaction each time.
    UNTIL_NO_ROWS = "until no rows"
    # In the upgrade's last transaction, which holds up readers of the views: it must be quick.
    WITH_THE_SCHEMA = "with the schema"


@frozen
class Step:
    """One that is `after_schema` runs once the application has today's functions, so no call can
    add to what it fills in. No daemon starts until it has ended. If it also runs with the schema,
    it ends that transaction, so the views have no column that it adds.
    """

    name: str
    manner: Manner
    script: str
    after_schema: bool = False

    @property
    def altered_tables(self) -> list[str]:
        return _ALTERED.findall(self.script)


@frozen
class Migration:
    version: int
    steps: tuple[Step, ...]


@frozen
class Schema:
    """A new database gets `tables` and `definitions`. An upgrade takes the `migrations`, and puts
    `definitions` between `preparation` and `completion`.
    """

    tables: str
    migrations: tuple[Migration, ...]
    preparation: str
    definitions: str
    completion: str

    @property
    def version(self) -> int:
        return self.migrations[-1].version

    @property
    def views(self) -> list[str]:
        return _VIEW.findall(self.definitions)


def read_schema(root: Traversable) -> Schema:
    preparation, *definitions, completion = _scripts(root / "schema")
    return Schema(
        tables="\n".join(_scripts(root / "schema" / "tables")),
        migrations=tuple(map(_migration, _in_order(root / "migrations"))),
        preparation=preparation,
        definitions=with_constants("\n".join(definitions)),
        completion=completion,
    )


@cache
def own_schema() -> Schema:
    """The schema that this program was written for."""
    return read_schema(files("storage"))


def _migration(folder: Traversable) -> Migration:
    version = int(folder.name.partition("_")[0])
    _, *parts = _STEP.split("\n".join(_scripts(folder)))
    headed = zip(parts[::4], parts[1::4], parts[2::4], parts[3::4], strict=True)
    steps = tuple(
        Step(name, Manner(manner or Manner.IN_A_TRANSACTION), script, after_schema=bool(after))
        for name, manner, after, script in headed
    )
    return Migration(version, steps)


def _scripts(folder: Traversable) -> list[str]:
    return [file.read_text(encoding="utf-8") for file in _in_order(folder)]


def _in_order(folder: Traversable) -> list[Traversable]:
    return sorted((each for each in folder.iterdir() if each.name[0].isdigit()), key=str)
