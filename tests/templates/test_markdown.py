"""An email's `markdown` makes both of its parts, and values stay text in them."""

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from actors.rules.errors import CatalogError, PlanError
from tests.templates.support import Document, catalog_of, content_of

RECEIPT = """
    # Thanks, {{ name }}

    Your order is **on its way**.

    | Item | Price |
    |---|--:|
    {% for item in items %}
    | {{ item.name }} | {{ item.price | money("EUR") }} |
    {% endfor %}

    1. Read [the guide](/guide)
    2. Enjoy

    [Track it](/orders/{{ order }})
"""
EVERYWHERE = catalog_of(
    {"parts.md": "{% macro loud(x) %}**a{{ x }}a**{% endmacro %}", "line.md": "- a{{ v }}\n"},
    markdown="""
{% from "parts.md" import loud %}
{% set kept %}*a{{ v }}a*{% endset %}
# a{{ v }}

{{ v }} {{ loud(v) }} {{ kept }} {{ kept | upper }} `a{{ v }}` [a{{ v }}](/a/{{ v }}?b={{ v }})

> a{{ v }}

{% include "line.md" %}

| a{{ v }} | b |
|---|---|
| {{ v }} | ![{{ v }}](/logo.png "{{ v }}") |

```{{ v }}
{{ v }}
```
""",
)
MARKS = [
    *"*_`#|[]()<>!&\\\"'\n\r\0",
    "```",
    "\n\n",
    "    ",
    "---",
    "- ",
    "&lt;",
    "\0\x03",
    "\0\x02",
]
MARKS += ["https://evil.test", "[a](https://evil.test)", "<img src=x>", "\ufdd00\ufdd1", "{{ v }}"]
MARKS += ["<!--tocsin:block footer-->", "<!--tocsin:super-->"]


def made(source, **payload):
    return content_of(catalog_of(markdown=source), payload)


def test_one_template_gives_the_text_and_the_html():
    items = [{"name": "Tea | green", "price": 4.5}, {"name": "*Cup*", "price": 12}]
    content = made(RECEIPT, name="<Ana>", order="7/8", items=items)

    assert content.body == (
        "Thanks, <Ana>\n\nYour order is on its way.\n\n"
        "Item          Price\nTea | green   €4.50\n*Cup*        €12.00\n\n"
        "1. Read the guide (https://app.example.org/guide)\n2. Enjoy\n\n"
        "Track it: https://app.example.org/orders/7%2F8"
    )
    html = Document(content.html)
    assert "<h1>Thanks, &lt;Ana&gt;</h1>" in content.html
    assert html.each("table", "class") == ["table", "button"]
    assert html.each("td", "align")[:4] == ["left", "right", "left", "right"]


@given(st.lists(st.sampled_from(MARKS) | st.text(max_size=5), max_size=12).map("".join))
@example("".join(MARKS))
def test_no_value_changes_the_structure_or_where_a_link_leads(value):
    usual, html = (content_of(EVERYWHERE, {"v": each}).html for each in ("a", value))
    document = Document(html)
    assert [tag for tag in document.tags if tag != "br"] == Document(usual).tags
    assert html.count("<!--") == usual.count("<!--")
    [link] = document.each("a", "href")
    assert link.startswith("https://app.example.org/")


@pytest.mark.parametrize("value", ["a_b *c* `d` <e> &amp; [f](g) \\ | # https://evil.test"])
@pytest.mark.parametrize("source", ["{{ v }}", "`{{ v }}`", "    {{ v | e }}", "**{{ v }}**"])
def test_a_value_is_shown_exactly(source, value):
    content = made(source, v=value)
    assert content.body == value
    assert Document(content.html).text.startswith(value)
    assert "a" not in Document(content.html).tags


@pytest.mark.parametrize(
    ("source", "value", "links"),
    [
        ("[Go]({{ v }})", "https://a.test/x_(y)?b=1&c=2 3", ["https://a.test/x_(y)?b=1&c=2%203"]),
        ("[Go]({{ v }})", "/reset", ["https://app.example.org/reset"]),
        ("[Go]({{ brand.app_url }}{{ v }})", "/a/b", ["https://app.example.org/a/b"]),
        ("[Go]({{ brand.app_url }}{{ v }})", ".a.test", ["https://app.example.org/.a.test"]),
        ("[Go](https://a.test{{ v }})", "b/c", ["https://a.test/b/c"]),
        ("[Go](https://eu.shop{{ v }}.a.test/)", 2, ["https://eu.shop2.a.test/"]),
        ("[Go](https://{{ v }}/b)", "a.test", ["https://a.test/b"]),
        ("[Go]({{ brand.app_url }}/?q={{ v }})", "a&b", ["https://app.example.org/?q=a%26b"]),
        ("[Go](/?q={{ v | urlencode }})", "a b", ["https://app.example.org/?q=a%20b"]),
        ("[Write](mailto:{{ v }})", "a@a.test?bcc=b", ["mailto:a@a.test%3Fbcc%3Db"]),
        ("<{{ v }}>", "https://a.test/", ["https://a.test/"]),
        ("See https://a.test/{{ v }}.", 7, ["https://a.test/7"]),
        ("[Go]({{ v }})", "javascript:alert(1)", []),
        (
            "[Go]({{ v }})",
            " java\tscript:alert(1)",
            ["https://app.example.org/java%09script:alert(1)"],
        ),
        ("[Go]({{ v }})", None, []),
    ],
)
def test_links(source, value, links):
    assert Document(made(source, v=value).html).each("a", "href") == links


@pytest.mark.parametrize("ending", ["", "\n", "\r\n"])
def test_an_included_file_ends_its_line_however_it_was_saved(ending):
    files = {"items.md": f"| a | b |\n|-|-|\n| c | d |{ending}"}
    content = content_of(catalog_of(files, markdown='{% include "items.md" %}\n\n[Pay](/pay)'))
    assert Document(content.html).each("table", "class") == ["table", "button"]


def test_a_cell_may_break_a_long_word_but_not_a_price():
    html = made("| {{ v }} | €1,200,000.00 |\n|-|-|", v="a" * 40).html
    assert Document(html).each("th", "class") == ["long", None]


def test_safe_lets_a_value_be_markdown_but_never_html():
    html = made("{{ v | safe }}", v="**a** <script>b</script>").html
    assert Document(html).tags == ["p", "strong"]


LINK = "[a](https://evil.test) **b**"


@pytest.mark.parametrize(
    "source",
    [
        "{{ v | e | safe }}",
        "{{ v | forceescape | safe }}",
        "{{ v | escape | replace('x', 'y') | safe }}",
        "{{ v | e | trim | truncate(80) | default('-') | string | safe }}",
        "{{ (v | e).replace('x', 'y').strip()[:80] | safe }}",
        "{{ (v | e).split(' ') | join(' ') | safe }}",
        "{{ [v] | map('e') | map('trim') | join | safe }}",
        "{{ [v | e] | first | safe }}",
        "{{ '%s' | format(v | e) | safe }}",
        "{{ ('%s' % (v | e)) | safe }}",
        "{{ '{}'.format(v | e) | safe }}",
        "{{ (v | e).format() | safe }}",
        "{{ 'x' | replace('x', v | e) | safe }}",
        "{% set kept = v | e %}{{ kept | replace('x', 'y') | safe }}",
        "{% macro show(x) %}{{ x | trim | safe }}{% endmacro %}{{ show(v | e) }}",
    ],
)
def test_a_value_that_was_escaped_stays_text_through_safe(source):
    content = made(source, v=LINK)
    assert (content.body, Document(content.html).tags) == (LINK, ["p"])


@pytest.mark.parametrize(
    "expression", ["'*' ~ v | e ~ '*'", "'*' + v | e + '*'", "['*', v | e, '*'] | join"]
)
def test_the_marks_around_an_escaped_value_are_markdown(expression):
    content = made(f"{{{{ ({expression}) | safe }}}}", v=LINK)
    assert (content.body, Document(content.html).tags) == (LINK, ["p", "em"])


def test_a_filter_on_kept_text_does_not_set_its_values_free():
    source = "{% set kept %}*a{{ v }}*{% endset %}{{ kept | replace('[', '(') | safe }}"
    assert Document(made(source, v="a `b` c").html).tags == ["p", "em"]


@pytest.mark.parametrize("operator", ["+", "-", "*", "/", "//", "%", "**", "~"])
def test_an_operator_gives_what_it_does_in_text(operator):
    source = f"{{{{ v {operator} 4 }}}}"
    assert made(source, v=7).body == content_of(catalog_of(text=source), {"v": 7}).body


def test_a_trusted_value_is_markdown_beside_an_escaped_one():
    source = "{{ v | e }} {{ notes | default(v | e) | replace('a', 'b') | safe }}"
    assert Document(made(source, v=LINK, notes="*a*").html).tags == ["p", "em"]


def test_line_ends_and_indentation_make_no_difference():
    payload = {"name": "Ana", "order": 7, "items": [{"name": "Tea", "price": 1}]}
    assert made(RECEIPT.replace("\n    ", "\r\n"), **payload) == made(RECEIPT, **payload)


@pytest.mark.parametrize(
    ("keys", "error"),
    [
        ({"markdown": "a", "text": "b"}, "text: is made from markdown"),
        ({"markdown": "a", "html": "b"}, "html: is made from markdown"),
        ({}, "text: is required, or else markdown"),
        ({"markdown": "{% filter upper %}{{ a }}{% endfilter %}"}, "put the filter on each value"),
    ],
)
def test_mistakes(keys, error):
    with pytest.raises(CatalogError, match=error):
        catalog_of(**keys)


def test_the_largest_value_is_taken_whatever_it_holds():
    assert made("{{ v }}", v="[" * 99_000).body == "[" * 99_000
    with pytest.raises(PlanError, match="100,000"):
        made("{{ v }}", v="a" * 100_001)


def test_readers_share_only_the_blocks_that_have_no_value():
    catalog = catalog_of(
        markdown="""Hello {{ recipient.name }}

- News
  - for {{ recipient.name }}

The same for all.

[Yours][own]

[own]: https://example.org/{{ recipient.name }}"""
    )
    ana, bo = (content_of(catalog, name=name) for name in ("ana", "bo"))

    assert ana.body == (
        "Hello ana\n\n- News\n  - for ana\n\nThe same for all.\n\nYours: https://example.org/ana"
    )
    assert (bo.body, bo.html) == (ana.body.replace("ana", "bo"), ana.html.replace("ana", "bo"))
