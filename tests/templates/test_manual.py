"""docs/templates.md, followed as a newcomer would."""

import re
from textwrap import indent

import pytest

from tests.support.batches import HTTP, person
from tests.support.catalog import parse_catalog
from tests.support.daemon import ROOT, tocsin
from tests.templates.support import Document, catalog_of, content_of, letter_of

PAGE = (ROOT / "docs/templates.md").read_text()
FILTERS = re.findall(r"^\| `(.* \\\| .*)` \| (.*) \| (.*) \|$", PAGE, re.MULTILINE)
ORDER = {"order": 7, "arrives": "2030-02-01T02:00:00Z", "items": [{"name": "<b>", "price": 3}]}


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)


def with_plain_spaces(text):
    return re.sub("[\u00a0\u202f]", " ", text)


@pytest.fixture
def project(tmp_path):
    for block in blocks("(?:toml|jinja)"):
        if named := re.match(r"\{?# (\S+)", block):
            path = tmp_path / named[1]
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(block)
    return tmp_path


async def test_the_preview_prints_what_the_page_shows(project):
    [command], [shown] = blocks("sh"), blocks("text")
    done = await tocsin(*command.split()[1:], cwd=project)
    assert indent(shown, "  ") in with_plain_spaces(done.stdout)


async def test_a_daemon_sends_each_reader_their_own_receipt(app, sandbox, daemons, project):
    readers = {"ana": ("fr-CA", "America/Toronto"), "ben": ("en-GB", "Asia/Tokyo")}
    await app.call("set_workspace", "acme", {"name": "Acme", "color": "#c2410c"})
    settings = {"catalog": project / "catalog", "app_url": "https://shop.example.org"}
    await daemons.start(HTTP | settings | {"brand": {"name": "Northwind"}})
    for (name, (locale, zone)), workspace in zip(readers.items(), [None, "acme"], strict=True):
        await person(app, name)
        await app.call("set_user", name, {"locale": locale, "timezone": zone})
        await app.send("order.paid", ORDER | {"customer": name, "workspace": workspace})
        await app.delivered()

    ana, ben = sandbox.resend.accepted
    assert "votre article\nle 31 janvier 2030 à 21 h 00." in with_plain_spaces(ana.text)
    assert "your item\non 1 February 2030 at 11:00." in ben.text
    for email, brand in (ana, "Northwind"), (ben, "Acme"):
        html, unsubscribe = Document(email.html), email.json["headers"]["List-Unsubscribe"][1:-1]
        assert f"{brand}, 1 Harbour Street" in html.text
        assert "<b>" in html.text
        assert ("#c2410c" in email.html) == (brand == "Acme")
        assert html.each("a", "href") == ["https://shop.example.org/orders/7", unsubscribe]


@pytest.mark.parametrize(
    ("prices", "total"),
    [(["4.50", "32"], "€36.50"), ([1.005, 2.01], "€3.02"), ([0.005, 0.03], "€0.04")],
)
def test_the_receipts_total_is_exact(prices, total):
    catalog = catalog_of({"items.md": blocks("jinja")[0]}, markdown='{% include "items.md" %}')
    items = [{"name": "Tea", "price": price} for price in prices]
    assert content_of(catalog, {"items": items}).body.split()[-2:] == ["Total", total]


def test_the_table_of_filters_is_true():
    assert len(FILTERS) > 10
    for expression, *texts in FILTERS:
        catalog = catalog_of(text="{{ " + expression.replace("\\|", "|") + " }}")
        made = [
            content_of(catalog, {"at": "2030-02-01T14:00:00Z"}, locale=locale, timezone=zone).body
            for locale, zone in (("en", "America/New_York"), ("fr", "Europe/Paris"))
        ]
        assert list(map(with_plain_spaces, made)) == texts


def test_the_layout_of_ones_own_works():
    [layout] = blocks("html")
    html = Document(letter_of(catalog_of({"layout.html": layout}, markdown="[Go](/)")).html)
    assert "Georgia" in html.styles("body")[0]
    assert "background-color:#0a7a55" in html.styles("td")[0]
    assert len(html.each("a", "href")) == 2


def test_the_wording_adds_a_language():
    words = parse_catalog(blocks("toml")[-1], "en").wording.words("de-AT")
    assert words.say("digest", count=1) == "Eine ungelesene Nachricht"
    assert words.say("digest", count=2) == "2 ungelesene Nachrichten"
    assert words.say("email_button") == "Open in Northwind"
