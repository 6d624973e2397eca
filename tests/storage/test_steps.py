"""Reads the project's own migrations, for what would hurt a database that is in use."""

import re
from importlib.resources import files

import pytest

from storage.connection.versions import Manner, Step, own_schema

MIGRATIONS = own_schema().migrations
NEW_TABLE = r"create (?:unlogged )?table (?:if not exists )?(\w+)"
# Each reads or rewrites its whole table under a lock that stops writers.
BLOCKING = [
    r"create (?:unique )?index (?!concurrently)[^;]*?\bon (?:only )?(\w+)",
    r"alter table (\w+) [^;]*?alter (?:column )?\w+ (?:set data )?(?:type|set not null)\b",
    r"alter table (\w+) (?![^;]*(?:not valid|using index))[^;]*?\b(?:check ?\(|unique|primary key)",
    r"alter table (\w+) [^;]*?(?:generated|serial|default (?:nextval|gen_random|random|clock_))",
    r"(?:vacuum full|cluster|reindex table(?! concurrently)) (\w+)",
]


def plain(script):
    return " ".join(re.sub(r"--.*", "", script).lower().replace("tocsin.", "").split())


def faults(step, tables_in_use):
    script = plain(step.script)
    locked = {table for pattern in BLOCKING for table in re.findall(pattern, script)}
    found = [f"blocks {table}" for table in sorted(locked & tables_in_use)]
    if (" index concurrently " in script) and step.manner is not Manner.OUTSIDE_A_TRANSACTION:
        found.append("must be outside a transaction")
    if step.manner is Manner.OUTSIDE_A_TRANSACTION:
        if " index concurrently " in script and not re.search(
            "concurrently if (not )?exists", script
        ):
            found.append("cannot be repeated")
        if ";" in script.rstrip(";"):
            found.append("has several statements")
    altered = re.findall(r"(?:alter table|create trigger [^;]*? on) (\w+)", script)
    if step.manner is Manner.IN_A_TRANSACTION and len(set(altered) & tables_in_use) > 1:
        found.append("locks one table while it waits for another")
    return found


def test_no_step_blocks_a_table_that_is_in_use():
    tables = {"users", "channels", *re.findall(NEW_TABLE, plain(own_schema().tables))}
    for migration in reversed(MIGRATIONS):
        tables -= {t for step in migration.steps for t in re.findall(NEW_TABLE, plain(step.script))}
        found = {step.name: fault for step in migration.steps if (fault := faults(step, tables))}
        assert found == {}


@pytest.mark.parametrize(
    "script",
    [
        "create index x on tocsin.events (kind)",
        "CREATE UNIQUE INDEX IF NOT EXISTS x\n  ON events (kind)",
        "create index concurrently if not exists x on events (kind)",
        "alter table events alter column attempts type bigint",
        "alter table events alter kind set not null",
        "alter table events add constraint c check (pages >= 0)",
        "alter table events add column u uuid default gen_random_uuid()",
        "alter table events add a integer; alter table users add b integer",
    ],
)
def test_the_check_knows_a_blocking_step(script):
    assert faults(Step("bad", Manner.IN_A_TRANSACTION, script), {"events", "users"})


def test_every_statement_is_under_a_step_with_a_name_of_its_own():
    folders = sorted((files("storage") / "migrations").iterdir(), key=str)
    for folder, migration in zip(folders, MIGRATIONS, strict=True):
        texts = [file.read_text() for file in folder.iterdir()]
        assert not any(plain(text.partition("-- step:")[0]) for text in texts)
        headings = sum(text.count("-- step:") for text in texts)
        assert len({step.name for step in migration.steps}) == headings


async def test_every_function_and_view_is_defined_in_the_schema_folder(app):
    """A function whose arguments change leaves the old one behind, unless a step drops it."""
    schema = own_schema()
    defined = re.findall(r"create or replace function (\w+)", plain(schema.definitions))
    functions = "select proname::text from pg_proc where pronamespace = 'tocsin'::regnamespace"
    assert sorted(await app.column(functions)) == sorted(defined)
    views = "select viewname::text from pg_views where schemaname = 'tocsin'"
    assert sorted(await app.column(views)) == sorted(schema.views)
