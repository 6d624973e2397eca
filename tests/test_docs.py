"""The manual's examples run, its links lead somewhere, and its references leave nothing out."""

import json
import re
from pathlib import Path

import click
import pytest

from actors.api.routes.openapi import DOCUMENTED
from actors.reports.reasons import REASONS
from actors.rules.policy.gate import Reason
from commands.cli.main import main
from commands.config.loader import all_settings
from commands.config.settings import Config
from supervision.bridge import in_asyncio

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def sql_blocks(page):
    return re.findall(r"^ *```sql\n(.*?)^ *```", page.read_text(), re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", list(filter(sql_blocks, PAGES)), ids=lambda page: page.name)
async def test_the_sql_runs_and_no_event_fails(app, daemons, page):
    for shown in sql_blocks(page):
        block = shown.replace("…", "ab" * 32)  # Where the reader puts a token or a secret.
        if re.search(r"\$\d", block):
            for statement in filter(str.strip, block.split(";")):
                await in_asyncio(app.connection.prepare, statement)
        else:
            await app.execute(block)
    # The examples' addresses are not ours to call.
    await app.execute("delete from tocsin.webhooks; delete from tocsin.devices")
    toml = re.findall(r"^```toml\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    catalog = next((block for block in toml if "[kinds." in block or "[[kinds." in block), None)

    if await app.value("select count(*) from tocsin.event_status"):
        await daemons.start(catalog=catalog)
        await app.delivered()

    assert (
        await app.rows("select kind, error from tocsin.event_status where status = 'failed'") == []
    )


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?s:```.*?```)|`[^`\n]*`", "", page.read_text())  # Code holds no links.
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


async def test_the_reference_lists_every_public_function_view_and_column(app):
    reference = (ROOT / "docs" / "sql.md").read_text()
    await app.execute("create role reader_of_docs; select tocsin.grant_access('reader_of_docs')")
    granted = "from information_schema.{} where grantee = 'reader_of_docs'"

    functions = await app.column("select routine_name " + granted.format("routine_privileges"))
    columns = await app.tuples(
        "select table_name, column_name " + granted.format("column_privileges")
    )

    assert len(functions) > 15
    assert [name for name in functions if f"`{name}(" not in reference] == []
    for view, column in columns:
        assert re.search(rf"^\| `{view}` \|.*\b{column}\b", reference, re.MULTILINE), (view, column)


def test_the_reference_has_every_setting_with_its_default():
    shown, section = {}, ""
    for line in (ROOT / "docs" / "configuration.md").read_text().splitlines():
        if heading := re.fullmatch(r"## `\[(.*)\]`", line):
            section = f"{heading[1]}."
        elif row := re.match(r"\| `([a-z_]+)` \| (.*?) \|", line):
            shown[section + row[1]] = row[2].strip("`")
    defaults = {
        each.key: each.field.default for each in all_settings(Config) if not each.is_section
    }

    assert shown.keys() == defaults.keys()
    del defaults["push.workers"]  # It depends on the machine.
    for key, default in defaults.items():
        if isinstance(default, int | float | str):
            assert json.loads(shown[key]) == default, key


def test_the_references_have_every_route_command_and_reason():
    http, commands, gate = (
        (ROOT / "docs" / f"{name}.md").read_text() for name in ("http", "commands", "preferences")
    )
    shown = {re.sub(r"{\w+}", "{}", path) for path in re.findall(r"[ `](/[^`?\s]+)", http)}
    paths = {re.sub(r"{\w+}", "{}", each.path) for each in DOCUMENTED} - {"/client/{}"}
    for_server = {path.replace("/v1/me/", "/v1/users/{}/") for path in shown}
    names = main.list_commands(click.Context(main))

    assert paths - shown - for_server == set()
    assert [name for name in names if not re.search(rf"(?m)^\| [^|]*`{name}\b", commands)] == []
    assert [each for each in Reason if each not in REASONS] == []
    assert [each for each in Reason if f"`{each}`" not in gate] == [Reason.PAUSED]  # Only a wait.
