"""From a catalog's text to what one reader gets, with no daemon."""

import json
from html.parser import HTMLParser

from attrs import evolve

from actors.media.email.content.letters import Composer, configured_sender
from actors.rules.catalog.current import CurrentCatalog
from actors.rules.planning.plans import build_plan
from storage.records import Address, Brand, Delivery, Priority
from tests.support.catalog import Person, parse_catalog

BRAND = Brand("Acme", None, "#0a7a55", "https://app.example.org")


def catalog_of(files=None, default_locale="en", **keys):
    """The kind `k` has one email envelope. A key given as a dict is a table of translations."""
    lines = ["[[kinds.k.email]]", 'group = "everyone"']
    for key, source in ({"subject": "Hello"} | keys).items():
        by_suffix = source.items() if isinstance(source, dict) else [("", source)]
        lines += [
            f"{key}{locale and '.'}{locale} = {json.dumps(each, ensure_ascii=False)}"
            for locale, each in by_suffix
        ]
    return evolve(parse_catalog("\n".join(lines), default_locale, files), brand=BRAND)


def content_of(catalog, payload=None, **reader):
    return build_plan(catalog, "k", payload or {}).envelopes["email"][0].render(Person(**reader))


def letter_of(
    catalog, payload=None, *, brand=BRAND, to="ada@example.org", critical=False, **reader
):
    priority = Priority.CRITICAL if critical else Priority.BULK
    content = content_of(catalog, payload, **reader)
    delivery = Delivery(1, 1, 1, "email", "email", priority, 1, Address(to, "0" * 32), content)
    composer = Composer(
        configured_sender("Acme <mail@example.org>"),
        public_url="https://tocsin.example.org",
        app_url=BRAND.app_url,
        catalog=CurrentCatalog(catalog),
    )
    return composer.compose(evolve(delivery, brand=brand), b"k" * 32)


class Document(HTMLParser):
    """`elements` are each tag with its attributes, in order."""

    def __init__(self, html):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(html)
        self.close()

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    @property
    def tags(self):
        return [tag for tag, _ in self.elements]

    def each(self, tag, attribute):
        return [attrs.get(attribute) for name, attrs in self.elements if name == tag]

    def styles(self, tag):
        return [(each or "").replace(" ", "") for each in self.each(tag, "style")]
