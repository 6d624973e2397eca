"""The frame around an email's HTML: the built-in one, a catalog's own, and inlined CSS."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from structlog.testing import capture_logs

from actors.rules.errors import CatalogError
from actors.rules.text.colors import NIGHT, READABLE, WHITE, contrast, palette
from storage.records import Brand
from tests.templates.support import BRAND, Document, catalog_of, letter_of

MARKDOWN = "# Welcome\n\nYour trial starts today.\n\n[Start](/start)"
OWN = """<html><head><style>{% include "mail.css" %}</style></head>
<body><h6>{{ brand.name }}: {{ subject }}</h6>{{ content }}</body></html>"""
OWN_FILES = {"layout.html": OWN, "mail.css": "p { color: red } @media print { p { top: 0 } }"}


def unsubscribe_link(letter):
    return letter.headers["List-Unsubscribe"].strip("<>")


def test_the_built_in_layout_has_the_brand_a_preview_line_a_button_and_a_footer():
    brand = BRAND._replace(logo_url="https://cdn.example.org/logo.png")
    letter = letter_of(catalog_of(markdown=MARKDOWN), brand=brand, locale="fr")
    html = Document(letter.html)

    assert (html.each("img", "src"), html.each("img", "alt")) == ([brand.logo_url], ["Acme"])
    assert letter.html.partition("<body")[2].partition("</div>")[0].count("Your trial starts") == 1
    assert html.styles("div")[0].startswith("display:none")
    assert any("background-color:#0a7a55" in style for style in html.styles("td"))
    assert html.each("a", "href") == ["https://app.example.org/start", unsubscribe_link(letter)]
    assert "Se désabonner" in html.text
    assert "prefers-color-scheme: dark" in letter.html


def test_readers_of_one_text_each_get_their_own_unsubscribe_link():
    catalog = catalog_of(markdown="Hello")
    letters = [letter_of(catalog, to=f"{name}@example.org") for name in ("ana", "ben")]
    links = [Document(each.html).each("a", "href") for each in letters]
    assert links == [[unsubscribe_link(each)] for each in letters]
    assert links[0] != links[1]
    assert Document(letter_of(catalog, critical=True).html).each("a", "href") == []


@pytest.mark.parametrize("form", ["text", "markdown"])
@pytest.mark.parametrize("name", ["Ana", "<b>&amp; \\1 {{ 7 * 7 }} <!--tocsin:super-->"])
def test_the_built_in_layout_gives_the_same_as_one_that_only_extends_it(form, name):
    keys = {"subject": "For {{ recipient.name }}", form: "Dear {{ recipient.name }}"}
    built_in = catalog_of(**keys)
    extending = catalog_of({"layout.html": '{% extends "tocsin/layout.html" %}'}, **keys)
    for brand, locale in (BRAND, "en"), (Brand("Other"), "en"), (BRAND, "fr"):
        one, other = (
            letter_of(each, brand=brand, name=name, locale=locale) for each in (built_in, extending)
        )
        assert one.html == other.html


def test_the_brands_own_fields_stay_text():
    name, logo = '"><script>{{ 7 * 7 }}</script>', 'https://a.test/"onerror="x'
    for brand in Brand(name), Brand(name, logo):
        html = Document(letter_of(catalog_of(markdown="Hello"), brand=brand).html)
        assert "script" not in html.tags
        assert name in html.text
        assert html.each("img", "src") == ([logo] if brand.logo_url else [])


@given(st.binary(min_size=3, max_size=3))
def test_any_brand_colour_leaves_buttons_and_links_readable(color):
    shades = palette(f"#{color.hex()}")
    pairs = (shades.button, shades.button_text), (shades.link, WHITE), (shades.dark_link, NIGHT)
    assert all(contrast(*pair) >= READABLE for pair in pairs)


@pytest.mark.parametrize(
    "keys",
    [
        {"markdown": "{{ v }}"},
        {"text": "{{ v }}"},
        {
            "text": "-",
            "html": '{% extends "layout.html" %}{% block content %}<p>{{ v }}</p>{% endblock %}',
        },
    ],
)
def test_a_catalogs_own_layout_frames_each_form_and_gains_the_unsubscribe_link(keys):
    letter = letter_of(catalog_of(OWN_FILES, **keys), {"v": "1 < 2"})
    html = Document(letter.html)
    assert "<h6>Acme: Hello</h6>" in letter.html
    assert "1 < 2" in html.text
    assert html.styles("p")[0].startswith("color:red")
    assert "@media print" in letter.html
    assert html.each("a", "href") == [unsubscribe_link(letter)]


def test_a_layout_and_an_email_can_each_change_one_block():
    layout = '{% extends "tocsin/layout.html" %}{% block footer %}1 High St{% endblock %}'
    html = """{% extends "layout.html" %}
    {% block preview %}Order {{ n }}{% endblock %}{% block content %}Hi{% endblock %}
    {% block footer %}{{ super() }}, desk {{ n }}{% endblock %}"""
    catalog = catalog_of({"layout.html": layout}, text="-", html=html)
    text = Document(letter_of(catalog, {"n": 7}).html).text
    assert "Order 7" in text
    assert "1 High St, desk 7" in text


def test_whole_html_is_inlined_only_in_a_catalog_with_templates():
    html = "<style>p { color: red }</style><p>Hi"
    assert letter_of(catalog_of(text="-", html=html), critical=True).html == html
    inlined = letter_of(catalog_of(OWN_FILES, text="-", html=html), critical=True).html
    assert Document(inlined).styles("p") == ["color:red;"]
    assert "h6" not in inlined


def test_inlining_reads_no_file(tmp_path):
    (sheet := tmp_path / "outside.css").write_text("p { color: blue }")
    html = f'<link rel="stylesheet" href="{sheet}"><style>p {{ top: 0 }}</style><p>Hi'
    inlined = letter_of(catalog_of(OWN_FILES, text="-", html=html), critical=True).html
    assert Document(inlined).styles("p") == ["top:0;"]


@pytest.mark.parametrize(
    ("layout", "error"),
    [
        ("<p>Hello</p>", "leaves out the email itself"),
        ("{{ content }}{{ order }}", "layout.html: has no 'order'"),
        ("{{ content }}{{ unsubscribe_link }}", "did you mean 'unsubscribe_url'"),
        ("{{ content }}{{ brand.logo }}", "needs 'logo', which a layout lacks"),
        ("{{ content }}\n{% if %}", "^layout.html: line 2"),
    ],
)
def test_a_layout_that_cannot_frame_every_email_is_refused(layout, error):
    with pytest.raises(CatalogError, match=error):
        catalog_of({"layout.html": layout}, text="-")


def test_mail_goes_in_the_built_in_layout_if_its_own_fails_for_one_brand():
    layout = "{{ content }}{% if brand.name == 'Odd' %}{{ brand.absent }}{% endif %}"
    with capture_logs() as logs:
        letter = letter_of(catalog_of({"layout.html": layout}, markdown="Hi"), brand=Brand("Odd"))
    assert "Odd" in Document(letter.html).text
    assert "'absent'" in logs[0]["error"]
