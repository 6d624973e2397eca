"""A mistake in a template names its file, its line, its field and its filter."""

import json
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from actors.media import envelope_forms, grid_columns
from actors.rules.catalog import parser
from actors.rules.catalog.sources import Sources
from actors.rules.errors import CatalogError, PlanError
from actors.rules.planning.plans import build_plan
from tests.support.catalog import parse_catalog
from tests.templates.support import catalog_of

HEAD = '[[kinds.k.email]]\ngroup = "everyone"\nsubject = "s"\n'
PAYLOAD = {"customer": "Ana", "at": "secret", "items": [{"name": "Tea", "price": "secret"}]}


def failure(catalog):
    with pytest.raises(PlanError) as raised:
        build_plan(catalog, "k", PAYLOAD)
    assert "secret" not in str(raised.value)
    return str(raised.value).removeprefix("kinds.k.email[1].")


@pytest.mark.parametrize("key", ["text", "markdown"])
@pytest.mark.parametrize(
    ("expression", "name", "meant"),
    [("custmer", "custmer", "customer"), ("item.nme", "nme", "name"), ("iem.name", "iem", "item")],
)
def test_a_misspelt_variable_in_a_file(key, expression, name, meant):
    files = {
        "outer.md": "Hello\n{% include 'parts/items.md' %}",
        "parts/items.md": f"{{% for item in items %}}\n\n- {{{{ {expression} }}}}\n{{% endfor %}}",
    }
    assert failure(catalog_of(files, **{key: "{% include 'outer.md' %}"})) == (
        f"{key}: parts/items.md: line 3: "
        f"needs '{name}', which the payload lacks; did you mean '{meant}'?"
    )


@pytest.mark.parametrize(
    ("expression", "said"),
    [
        ("0 | date }} {{ at | date('long') | upper", "`at | date('long')`: it cannot read text as"),
        ("items[0].price | money('EUR')", "`items[0].price | money('EUR')`: it cannot read text"),
        ("items | sum(attribute='price') | number", "`items | sum(attribute='price')`: it cannot"),
        ("[at] | map('time') | listing", "`… | map('time') | listing`: it cannot read"),
        ("customer | abs", "`customer | abs`: it cannot use one of the payload's values"),
        ("items[0].price >= 0", "`items[0].price >= 0`: it cannot use"),
        ("(at - 1) | number", "`at - 1`: it cannot use"),
    ],
)
def test_a_value_that_cannot_be_used_names_its_field_and_filter(expression, said):
    assert failure(catalog_of(text=f"{{{{ {expression} }}}}")).startswith(f"text fails at {said}")


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "lines",
    [
        'text = """\na\n\nHERE\n"""',
        'text = """a\nHERE"""',
        'text = """\\\n  a \\\n  b\\nc\\\\n\nHERE\n"""',
        'text = """\\\n\n  HERE"""',
        "text = '''\na\\n\\\nHERE'''",
        'text = "a\\n\\nHERE"',
        'html = """\n""a"" # \'\'\'\n"""" # """\n"text".\'en\' = """\nHERE"""',
        'markdown = """\n  {% if at %}\n  a\n  {% endif %}\n  {# b #}\n  HERE\n"""',
        'text = "t"\n' + HEAD + 'text = { fr = "a\\nb", en = """\nHERE""" }',
    ],
)
def test_a_line_is_the_files(lines, ending):
    text = f'# It\'s "a" catalog\n\n{HEAD}{lines}\n'.replace("\n", ending)
    line = text[: text.index("HERE")].count("\n") + 1
    with pytest.raises(CatalogError, match=f": line {line}: unknown filter"):
        parse_catalog(text.replace("HERE", "{{ at | dat }}"), "en")
    catalog = parse_catalog(text.replace("HERE", "{{ at | date }}"), "en")
    assert f": line {line}: fails at `at | date`" in failure(catalog)


IN_APP = '[[kinds.k.in_app]]\ntitle = "t"\nuser = "customer"\n'


@pytest.mark.parametrize(
    "text",
    [
        HEAD + 'text = "t"\nfrom = """\nAcme\nHERE <a@example.org>"""',
        HEAD + 'text = "t"\nreply_to = """\na@example.org,\n\nBo\nHERE <b@example.org>"""',
        HEAD + 'text = "t"\nthread = """\na\nHERE"""',
        HEAD + 'text = "t"\nheaders.X-Order = """\na\nHERE"""',
        HEAD + 'text = "t"\nbatch.key = """\na\nHERE"""',
        '[kinds.k]\nthrottle = { limit = 1, per = 9, key = """\na\nHERE""" }\n' + IN_APP,
        '[[kinds.k.in_app]]\ntitle = "t"\ngroup = """\n\n  a\n  HERE\n"""',
        IN_APP + 'actions = [{ url = "/", label = """\na\nHERE""" }]',
        IN_APP + 'actions = [{ url = "/", label = { fr = "a", EN = """\na\nHERE""" } }]',
    ],
)
def test_every_other_template_counts_the_files_lines(text):
    line = text[: text.index("HERE")].count("\n") + 1
    with pytest.raises(CatalogError, match=f": line {line}: unknown filter"):
        parse_catalog(text.replace("HERE", "{{ at | dat }}"), "en")


@given(st.lists(st.text("\"'\\#\n=.]n u\0", max_size=8), max_size=4), st.booleans())
def test_no_string_before_it_moves_a_line(strings, is_long):
    def written(text):
        if not is_long:
            return json.dumps(text)
        return '"""' + "\n".join(json.dumps(each)[1:-1] for each in text.split("\n")) + '"""'

    keys = [f"{json.dumps(f'{n}{each}')} = [{written(each)}]" for n, each in enumerate(strings)]
    text = "\n".join(["[kinds.k.sample]", *keys, HEAD]).replace("\\u0000", "0")
    assert tomllib.loads(text)
    with pytest.raises(CatalogError, match=f"line {text.count(chr(10)) + 2}: unknown filter"):
        parse_catalog(text + 'text = """\n{{ a | dat }}"""', "en")


def test_an_event_names_the_file_of_a_folder():
    sources = Sources({"orders.toml": HEAD + 'text = """\n{{ custmer }}"""'})
    catalog = parser.parse_catalog(sources, "en", envelope_forms(), grid_columns())
    assert failure(catalog).startswith("text: orders.toml: line 5: needs 'custmer'")


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("[kinds.k]\nsample = '''\n{\n  a: 1\n}'''", "sample: line 4: cannot be a JSON"),
        (HEAD + 'text = "t"\nwhen = """\na and\nb | dat"""', "when: line 7: unknown filter"),
    ],
)
def test_a_sample_and_a_condition_count_the_files_lines_too(text, error):
    with pytest.raises(CatalogError, match=error):
        parse_catalog(text, "en")


@pytest.mark.parametrize(
    ("expression", "error"),
    [("subjct", "has no 'subjct'.*'subject'"), ("brand.nme", "needs 'nme'.*'name'")],
)
def test_a_misspelt_variable_in_a_layouts_file(expression, error):
    files = {"layout.html": "{{ content }}{% include 'foot.html' %}"}
    with pytest.raises(CatalogError, match=f"^layout.html: foot.html: line 2: {error}"):
        catalog_of(files | {"foot.html": f"<hr>\n{{{{ {expression} }}}}"}, text="-")
