"""The example applications pass their own tests, and the typed `enqueue` takes real connections."""

import json
import re
import shutil
import sys
import textwrap

import pytest

from commands.codegen import python, typescript
from commands.wiring.media import media_call
from storage.catalog.kinds import install_script
from storage.connection.programs import find_programs
from tests.fields.conftest import DRIVERS, npm_install, run
from tests.support.catalog import parse_catalog
from tests.support.daemon import ROOT

EXAMPLES = ROOT / "docs" / "examples"
# The first run downloads the libraries.
pytestmark = pytest.mark.timeout(600)


def test_the_manual_quotes_the_applications_truly():
    manual = (ROOT / "docs" / "integrating.md").read_text()
    quotations = re.findall(r"\]\(examples/(\S+)\):\n\n```\w+\n(.*?)```", manual, re.DOTALL)

    assert len(quotations) >= 8
    for path, quoted in quotations:
        source = (EXAMPLES / path).read_text()
        assert any(textwrap.indent(quoted, " " * n) in source for n in (0, 2, 4)), path


def test_the_django_application(tmp_path, shell, python_libraries):
    folder = shutil.copytree(EXAMPLES / "django", tmp_path / "django")
    where = {"cwd": folder, "env": shell | {"PYTHONPATH": str(python_libraries)}}

    run("sh", "-c", "tocsin types --python > bookings/payloads.py", **where)
    done = run(sys.executable, "manage.py", "test", "--noinput", **where)

    assert "Ran 3 tests" in done.stderr
    run(sys.executable, "manage.py", "makemigrations", "--check", **where)
    run(sys.executable, "manage.py", "migrate", **where)
    assert_its_queries_work(where)


def test_the_typescript_application(tmp_path, shell):
    where = {"cwd": npm_install(EXAMPLES / "typescript", tmp_path / "typescript"), "env": shell}

    done = run("npm", "test", **where)

    assert re.search(r"\bpass 3\b", done.stdout)
    script = """import pg from "pg"; import { install } from "./build/schema.js";
        const db = new pg.Client(); await db.connect(); await install(db); await db.end();"""
    run("node", "--input-type=module", "--eval", script, **where)
    assert_its_queries_work(where)


def assert_its_queries_work(where):
    """`doctor` tries each `still` on the application's tables."""
    env = where["env"] | {"DATABASE_URL": "postgresql:///" + where["env"]["PGDATABASE"]}
    assert "\n0 failures" in run("tocsin", "doctor", cwd=where["cwd"], env=env).stdout


def enqueued_by(command, language, module, **where):
    """Runs a program that prints each library's name and event, and gives what it committed."""
    folder, psql = where["cwd"], find_programs(None) / "psql"
    catalog = parse_catalog((folder / "catalog.toml").read_text(), "en")
    (folder / module).write_text(language.module(catalog.payload_types))
    (folder / "install.sql").write_text(install_script(catalog.json_schemas, media_call()))
    strict = f"alter database {where['env']['PGDATABASE']} set tocsin.strict = on"
    run(psql, "-Xq", "--file=install.sql", "--command", strict, **where)
    printed = [line.split() for line in run("sh", "-ec", command, **where).stdout.splitlines()]
    query = """select json_build_array(dedup_key, id::text, run_at = '2040-01-31 08:00Z', payload)
        from tocsin.events order by id"""
    rows = [json.loads(line) for line in run(psql, "-XAtc", query, **where).stdout.splitlines()]
    assert [row[:3] for row in rows] == [[*each, True] for each in printed]
    return [payload for *_, payload in rows]


def test_the_python_enqueue_joins_each_librarys_transaction(tmp_path, shell, python_libraries):
    folder = shutil.copytree(DRIVERS, tmp_path / "drivers")
    env = shell | {"PYTHONPATH": str(python_libraries)}

    command = f"'{sys.executable}' drivers.py"
    payloads = enqueued_by(command, python, "payloads.py", cwd=folder, env=env)

    paid = {"order": "00000000-0000-0000-0000-000000000001", "total": "4.50"}
    assert payloads == [paid | {"at": "2040-01-31T08:00:00+00:00", "notes": ["%s :a \ufffd"]}] * 9


def test_the_typescript_enqueue_joins_each_librarys_transaction(tmp_path, shell):
    folder = npm_install(DRIVERS, tmp_path / "drivers")

    options = "--strict --skipLibCheck --lib es2022 --target es2022 --module nodenext"
    command = f"node_modules/.bin/tsc {options} drivers.ts; node drivers.js"
    payloads = enqueued_by(command, typescript, "payloads.ts", cwd=folder, env=shell)

    paid = {"order": str(2**60), "total": "4.50"}
    assert payloads == [paid | {"at": "2040-01-31T08:00:00.000Z", "notes": ["? $1 \ufffd"]}] * 3
