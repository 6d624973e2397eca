"""The daemon, the preview, the strict `enqueue` and the generated types judge payloads alike.

Declarations are made at random, and then payloads: right ones, ones that are wrong in a known way,
and ones with arbitrary values.
"""

import json
import os
import random
import re
import sys
from typing import NamedTuple

import asyncpg
import jsonschema_rs
import pytest

from actors.rules.errors import PlanError
from commands.codegen import json_schema, python, typescript
from commands.preview.rendering import Asked, render
from commands.preview.setup import read_setup
from tests.browser.namespace import program
from tests.fields.conftest import run
from tests.support.catalog import parse_catalog

# For each type, values that are right, and values whose JSON type is wrong.
VALUES = {
    "text": (["", "Ünï 🎁", "4"], [4, True, ["a"]]),
    "id": ([7, "u-7"], [[7], {"id": 7}]),
    "number": ([0, -4.5], ["four", [1]]),
    "boolean": ([True, False], ["true", 1]),
    "time": (["2030-01-31T08:00:00Z", "2030-01-31"], [True, ["2030-01-31"]]),
    "email": (["ana@example.org"], [7, False]),
    "phone": (["+44 20 7946 0958"], [442079460958, True]),
    "url": (["/orders/7", "https://example.org"], [7, ["/"]]),
    "any": ([0, "", False, [None], {"a": None}], []),
}
ARBITRARY = [
    *(None, True, 0, 42.0, 1.5, 10**9 - 1, 10**9, 1.9e12, 10**14 + 1, 10**30, [], {}, [None], [[]]),
    *(
        "",
        " ",
        "\n",
        "4.50",
        "4.50\n",
        "4.",
        "1e3",
        "٤",
        "x",
        "a@b",
        "@b",
        "a＠b",
        "\u2028",
        "app:x",
    ),
    *(
        "2030-02-30",
        "2030-12-31 23:59:60",
        "2030-12-31 23:59+05:30\n",
        "24:00",
        "٠٧٧٠٠٩٠٠",
        "12345",
    ),
]
NAMES = ["a", "b", "from", "first-name", "date", "str", "Id", "naïve", "it's", 'q"$x']
KINDS = ["k", "K", "none", "time", "2fa.sent", "a/b~c", "通知", "it's$$", "$install_tocsin$", "%s"]
RIGHT, WRONG, UNKNOWN = "right", "wrong", "unknown"


class Case(NamedTuple):
    kind: str
    payload: dict
    label: str


class Maker(random.Random):
    """A declaration here is a type's name, a list of one, or a dict with a `?` on optional keys."""

    def declaration(self, depth=0):
        if depth == 0 or (depth < 3 and self.random() < 0.2):
            names = self.sample(NAMES, self.randint(1, 4))
            return {name + self.choice(["", "?"]): self.declaration(depth + 1) for name in names}
        if depth < 3 and self.random() < 0.2:
            return [self.declaration(depth + 1)]
        return self.choice(list(VALUES))

    def right(self, declared):
        if isinstance(declared, dict):
            return {
                key.rstrip("?"): None if key[-1] == "?" and luck < 0.4 else self.right(inner)
                for key, inner in declared.items()
                if (luck := self.random()) > 0.2 or key[-1] != "?"
            }
        if isinstance(declared, list):
            return [self.right(declared[0]) for _ in range(self.randint(0, 2))]
        return self.choice(VALUES[declared][0])

    def changed(self, declared, change):
        """A right value for each place in the declaration, with each change made there."""
        yield from change(declared)
        if isinstance(declared, dict):
            for key, inner in declared.items():
                for value in self.changed(inner, change):
                    yield self.right(declared) | {key.rstrip("?"): value}
        elif isinstance(declared, list):
            for value in self.changed(declared[0], change):
                yield [self.right(declared[0]), value]

    def spoilt(self, declared):
        if isinstance(declared, dict):
            yield self.right(declared) | {"extra": 1}
            for name in declared:
                if name[-1] != "?":
                    yield {k: v for k, v in self.right(declared).items() if k != name}
                    if declared[name] != "any":  # To mypy, None is an object too.
                        yield self.right(declared) | {name: None}
        else:
            yield from ["text"] if isinstance(declared, list) else VALUES[declared][1]


def as_toml(declared):
    if isinstance(declared, dict):
        pairs = (f"{json.dumps(key)} = {as_toml(inner)}" for key, inner in declared.items())
        return f"{{ {', '.join(pairs)} }}"
    if isinstance(declared, list):
        return f'"{declared[0]}[]"' if isinstance(declared[0], str) else f"[{as_toml(declared[0])}]"
    return f'"{declared}"'


@pytest.fixture(scope="module")
def made(request):
    maker, source, cases = Maker(request.config.getoption("fuzz_seed")), "", []
    for kind in KINDS:
        declared = maker.declaration()
        source += f"[kinds.{json.dumps(kind)}]\nfields = {as_toml(declared)}\n"
        cases += [Case(kind, maker.right(declared), RIGHT) for _ in range(5)]
        cases += [Case(kind, each, WRONG) for each in maker.changed(declared, maker.spoilt)]
        arbitrary = maker.changed(declared, lambda _: maker.sample(ARBITRARY, 3))
        cases += [Case(kind, each, UNKNOWN) for each in arbitrary if isinstance(each, dict)]
    for name in VALUES:
        source += f'[kinds."only.{name}"]\nfields.a = "{name}?"\n'
        cases += [Case(f"only.{name}", {"a": each}, UNKNOWN) for each in ARBITRARY]
    source += '[kinds.invite]\nfields.to = "email"\n'
    source += 'email = [{ address = "to", when = "false", subject = "s", text = "t" }]\n'
    guest = {"email": "ana@example.org", "locale": "fr"}
    cases += [Case("invite", {"to": to}, RIGHT) for to in ("a@b.example", guest, ["a@b.c", guest])]
    cases += [Case("invite", {"to": to}, WRONG) for to in (guest | {"x": 1}, [{}], [[guest]])]
    notify = {"user": 1, "title": "Hello", "workspace": 3, "data": {"a": 1}, "email": False}
    cases += [Case("notify", notify, RIGHT), Case("notify", notify | {"bdy": "x"}, WRONG)]
    return source, [*cases, Case("nameless", {}, WRONG)]


async def test_everything_that_runs_agrees(made, app, daemons):
    source, cases = made
    catalog, setup = parse_catalog(source, "en"), read_setup(None, None, {})
    validator = jsonschema_rs.validator_for(json.loads(json_schema.text(catalog.payload_types)))
    daemon = await daemons.start(catalog=source)
    await app.until("select kinds is not null from tocsin.stored_catalog")
    events = [await app.call("enqueue", case.kind, case.payload) for case in cases]
    await app.delivered()
    await daemon.stop()
    statuses = dict(await app.tuples("select id, status = 'done' from tocsin.event_status"))
    await app.execute("set tocsin.strict = on")

    for case, event in zip(cases, events, strict=True):
        accepted = {"daemon": statuses[event], "preview": True, "strict": True}
        accepted["schema"] = validator.is_valid({"kind": case.kind, "payload": case.payload})
        try:
            render(setup, catalog, Asked(kind=case.kind, payload=json.dumps(case.payload)))
        except PlanError:
            accepted["preview"] = False
        try:
            await app.call("enqueue", case.kind, case.payload)
        except asyncpg.InvalidParameterValueError:
            accepted["strict"] = False
        expected = accepted["daemon"] if case.label == UNKNOWN else case.label == RIGHT
        assert accepted == dict.fromkeys(accepted, expected), case


def assert_refused_lines(output, name, cases):
    """The first line of the file imports `enqueue`, and each of the rest is a case."""
    errors = re.findall(r"^(\S+?)[:(](\d+)\S* error", output, re.MULTILINE)
    assert {file for file, _ in errors} == {name}, output
    refused = {int(line) for _, line in errors}
    assert [
        case for line, case in enumerate(cases, 2) if (line in refused) != (case.label == WRONG)
    ] == []


def test_mypy_agrees(made, tmp_path):
    source, cases = made[0], [case for case in made[1] if case.label != UNKNOWN]
    (tmp_path / "payloads.py").write_text(python.module(parse_catalog(source, "en").payload_types))
    calls = [f"enqueue(None, {case.kind!r}, {case.payload!r})" for case in cases]
    (tmp_path / "calls.py").write_text("\n".join(["from payloads import enqueue", *calls]))

    run(sys.executable, "-S", "payloads.py", cwd=tmp_path)  # With no library to import.
    mypy = "-m", "mypy", "--strict", "--no-site-packages", f"--cache-dir={os.devnull}"
    done = run(sys.executable, *mypy, "calls.py", cwd=tmp_path, check=False)

    assert_refused_lines(done.stdout, "calls.py", cases)


def test_tsc_agrees(made, tmp_path):
    source, cases = made[0], [case for case in made[1] if case.label != UNKNOWN]
    types = typescript.module(parse_catalog(source, "en").payload_types)
    (tmp_path / "payloads.ts").write_text(types)
    calls = [f"enqueue(db, {json.dumps(case.kind)}, {json.dumps(case.payload)});" for case in cases]
    head = 'import { type Connection, enqueue } from "./payloads"; declare const db: Connection;'
    (tmp_path / "calls.ts").write_text("\n".join([head, *calls]))

    tsc = program("tsc", "node-typescript")
    done = run(tsc, "--strict", "--noEmit", "--skipLibCheck", "calls.ts", cwd=tmp_path, check=False)

    assert_refused_lines(done.stdout, "calls.ts", cases)
