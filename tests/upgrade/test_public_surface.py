"""All that a program written against an earlier release can name is still there."""

import re

from storage.connection.migrate import migrate
from tests.support.api import Client
from tests.support.catalog import parse_catalog
from tests.support.daemon import ROOT
from tests.upgrade.release import HTTP, OPERATOR_KEY, TODAYS_MODULES, interface_of, view_columns

# The changelog has a row for each, among its breaks.
NEW_DEFAULTS = {"email.batch_size", "fanout.page_size", "push.workers", "webhooks.concurrency"}
FUNCTIONS = """
    select proname, pg_get_function_result(oid), pg_get_function_arguments(oid)
    from pg_proc
    where pronamespace = 'tocsin'::regnamespace and (prosecdef or proname = 'grant_access')"""


async def test_functions_and_views_gain_only_at_the_end(app):
    functions, views = await app.tuples(FUNCTIONS), await view_columns(app)

    await migrate(app.url)

    today = await app.tuples(FUNCTIONS)
    for name, result, arguments in functions:
        [(result_today, arguments_today)] = [rest for each, *rest in today if each == name]
        assert result_today == result, name
        assert re.fullmatch(rf"{re.escape(arguments)}(, [^,]+ DEFAULT [^,]+)*", arguments_today)
    columns = await view_columns(app)
    assert {view: columns[view][: len(views[view])] for view in views} == views


def test_settings_commands_and_flags_keep_their_names_and_defaults(release):
    released, today = release.interface, interface_of(ROOT, *TODAYS_MODULES)

    breaks = (ROOT / "CHANGELOG.md").read_text().partition("### New")[0]
    for key, was in released["settings"].items():
        now = today["settings"][key]
        if key in NEW_DEFAULTS:
            assert f"`{key}`" in breaks
            now = now | {"default": was["default"]}
        assert now == was, key
    for command, parameters in released["commands"].items():
        for name, was in parameters.items():
            now = today["commands"][command][name]
            assert set(now["choices"]) >= set(was["choices"]), (command, name)
            assert now["is_required"] <= was["is_required"], (command, name)
            assert (now["is_flag"], now["default"]) == (was["is_flag"], was["default"])
        added = today["commands"][command].keys() - parameters.keys()
        assert not [name for name in added if today["commands"][command][name]["is_required"]]


def test_the_example_catalog_is_still_accepted(release):
    assert parse_catalog((release.root / "docs/examples/catalog.toml").read_text(), "en").kinds


def fields_of(schema, document, path=""):
    """The path of every field in a part of an OpenAPI document."""
    if isinstance(schema, list):
        return {field for each in schema for field in fields_of(each, document, path)}
    if not isinstance(schema, dict):
        return set()
    if reference := schema.get("$ref"):
        _, section, sort, name = reference.split("/")
        return fields_of(document[section][sort][name], document, path)
    found = fields_of([part for key, part in schema.items() if key != "properties"], document, path)
    for name, part in schema.get("properties", {}).items():
        found |= {f"{path}.{name}"} | fields_of(part, document, f"{path}.{name}")
    return found | ({f"{path} {schema['in']} {schema['name']}"} if "in" in schema else set())


async def http_surface(daemon):
    async with Client(daemon.url) as api:
        document = (await api.get("/openapi.json")).json()
        metrics = await api.get("/metrics", headers={"Authorization": f"Bearer {OPERATOR_KEY}"})
    surface = set(re.findall(r"(?m)^# TYPE (tocsin_.*)", metrics.text))
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            for part in "parameters", "requestBody", "responses":
                route = f"{method} {path} {part}"
                surface |= {route} | fields_of(operation.get(part), document, route)
    return surface


async def test_routes_keep_their_parameters_and_fields_and_metrics_their_names(daemons, release):
    old = await release.start(daemons, {"http": HTTP})
    released = await http_surface(old)
    await old.stop()
    assert "get /v1/me/inbox responses.items.title" in released

    assert released - await http_surface(await daemons.start({"http": HTTP})) == set()
