"""A catalog's folders, and the files that its templates extend, include and import."""

import pytest

from actors.rules.errors import CatalogError, PlanError
from actors.rules.planning.plans import build_plan
from commands.config.catalog_files import read_sources
from commands.config.file import ConfigError
from tests.support.catalog import Person
from tests.templates.support import catalog_of, content_of

FILES = {
    "base.txt": "Hello {{ recipient.name }}. {% block news %}Nothing.{% endblock %}",
    "parts/who.txt": "<{{ who }}>",
    "macros.j2": "{% macro price(n) %}{{ n | money('EUR') }}{% endmacro %}",
    "loop.txt": "{% include 'loop.txt' %}",
    "typo.txt": "a\n{{ a | uper }}",
}


def test_a_template_extends_includes_and_imports():
    text = """{% extends "base.txt" %}{% from "macros.j2" import price %}
    {% block news %}{% include "parts/who.txt" %} paid {{ price(sum) }}.{% endblock %}"""
    catalog = catalog_of(FILES, text=text, html='{% include "./parts/who.txt" %}')
    [envelope] = build_plan(catalog, "k", {"who": "A&B", "sum": 5}).envelopes["email"]

    ana, ben = envelope.render(Person(name="Ana")), envelope.render(Person(name="Ben", locale="de"))

    assert ana.body == "Hello Ana. <A&B> paid €5.00."
    assert ben.body == "Hello Ben. <A&B> paid 5,00\u00a0€."
    assert ana.html == "<A&amp;B>"


@pytest.mark.parametrize(
    ("source", "error"),
    [
        ("{% include '../tocsin.toml' %}", "outside the templates folder"),
        ("{% include 'parts/../../tocsin.toml' %}", "outside the templates folder"),
        ("{% include '/srv/key.txt' %}", "outside the templates folder"),
        ("{% include name %}", "must be in quotes"),
        ("{% include 'bas.txt' %}", "did you mean 'base.txt'"),
        ("{% include 'loop.txt' %}", "loads itself"),
        ("{% include 'typo.txt' %}", r"email\[1\].text: typo.txt: line 2: unknown filter"),
        ("{% extends 'base.txt' %}{% block new %}{% endblock %}", "did you mean 'news'"),
        ("{% extends 'base.txt' %}\nHello", "all text goes in a block"),
        ("{% extends 'base.txt' %}{% if a %}{{ a }}{% endif %}", "all text goes in a block"),
        ("<!-- A receipt -->{% extends 'base.txt' %}", "all text goes in a block"),
        ("{% extends 'layout.html' %}", "only html can use layout.html"),
        ("{% extends 'tocsin/layout.html' %}", "only layout.html can use"),
    ],
)
def test_a_mistake_refuses_the_catalog(source, error):
    with pytest.raises(CatalogError, match=error):
        catalog_of(FILES, text=source)


def test_a_field_that_a_file_lacks_is_named():
    with pytest.raises(PlanError, match="needs 'who'"):
        content_of(catalog_of(FILES, text="{% include 'parts/who.txt' %}"))


def test_files_that_multiply_each_other_run_out_of_time():
    files = {f"{n}.txt": f"{{% include '{n + 1}.txt' %}}" * 10 for n in range(12)} | {"12.txt": ""}
    with pytest.raises(PlanError, match="takes more than"):
        content_of(catalog_of(files, text="{% include '0.txt' %}"))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "catalog/mail/parts").mkdir(parents=True)
    (tmp_path / "catalog/main.toml").write_text('templates = "mail"')
    (tmp_path / "outside.txt").write_text("secret")
    return tmp_path / "catalog"


def test_only_template_files_are_read(folder):
    (folder / "orders.toml").write_text("[kinds.k]")
    (folder / "mail/parts/a.md").write_bytes("é\n".encode("utf-8-sig"))
    (folder / "mail/same.md").symlink_to("parts/a.md")
    for name in ".env", "key.pem", "a.md~", "logo.png":
        (folder / "mail" / name).write_bytes(b"\xff")

    sources = read_sources(folder)

    assert list(sources.documents) == ["main.toml", "orders.toml"]
    assert sources.templates == {"parts/a.md": "é\n", "same.md": "é\n"}


@pytest.mark.parametrize(("name", "target"), [("a.txt", "../../outside.txt"), ("up", "../..")])
def test_a_link_out_of_the_folder_is_refused(folder, name, target):
    (folder / "mail" / name).symlink_to(target)
    with pytest.raises(ConfigError, match="links to nothing inside the folder"):
        read_sources(folder)
