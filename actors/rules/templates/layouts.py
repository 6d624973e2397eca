"""The layout: the frame that is put around an email's HTML as it is sent.

An email's own HTML is made at fan-out, from the payload. Its layout waits for the sending, when
the unsubscribe link is known. In between, the HTML is stored as blocks, each after a comment
that names it. A value cannot forge one, since its `<` is escaped.
"""

import re
import secrets
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import NamedTuple

from attrs import evolve
from markupsafe import Markup, escape

from actors.rules.caching import MEGABYTE, cached
from actors.rules.errors import CatalogError, PlanError, suggestion
from actors.rules.localization.wording import Wording
from actors.rules.templates.brands import with_brand
from actors.rules.templates.library import LAYOUT, Library
from actors.rules.templates.template import Template, compile_template
from actors.rules.text.colors import palette
from actors.rules.text.parts import Part
from storage.records import Brand

Blocks = Mapping[str, str]

VARIABLES = (
    "content",
    "subject",
    "preview",
    "brand",
    "palette",
    "unsubscribe_url",
    "locale",
    "dir",
    "words",
)
# Not HTML: the block in which Markdown says which way its own words run.
DIRECTION = "tocsin_dir"
# A layout may print these as variables, or have blocks of the same names.
_EITHER_WAY = ("content", "preview")
_WORDS = ("email_button", "email_unwanted", "email_unsubscribe")
_START = re.compile(r"<!--tocsin:block (\w+)-->")
_LAYOUTS_OWN = "<!--tocsin:super-->"
_GAP = secrets.token_hex(16)
# Room for the largest content, once it is escaped.
_DOCUMENT = Part("html", 4_000_000)


class Frame(NamedTuple):
    """What a layout is told of an email. `preview` and `dir` are for one whose blocks have none."""

    subject: str
    preview: str
    brand: Brand
    unsubscribe_url: str | None
    locale: str
    dir: str = "ltr"


def stored(blocks: Blocks) -> str:
    return "".join(f"<!--tocsin:block {name}-->{html}" for name, html in blocks.items())


def blocks_in(html: str) -> Blocks | None:
    """None for HTML that is whole, and needs no layout."""
    before, *pieces = _START.split(html)
    if before.strip() or not pieces:
        return None
    return dict(zip(pieces[::2], pieces[1::2], strict=True))


class Layout:
    """`files` has layout.html, and whatever it loads."""

    def __init__(self, files: Mapping[str, str], wording: Wording, *, is_built_in: bool) -> None:
        self.wording = wording
        self._is_built_in = is_built_in
        self._library = Library(files)

    def check(self) -> None:
        """Raises `CatalogError` for a layout that cannot frame every email."""
        if unknown := sorted(self._as_written.names - self._as_written.assigned - set(VARIABLES)):
            name = unknown[0]
            hint = suggestion(name, VARIABLES)
            raise CatalogError(
                f"{self._as_written.first_read[name]}has no {name!r}, "
                f"as it frames every email, digests too; {hint}"
            )
        content, url = "<p>An email</p>", "https://example.org/"
        for brand, link in ((Brand("Acme", url, "#2560e0", url), url), (Brand("Acme"), None)):
            try:
                html = self.render({"content": content}, Frame("Hi", "Hi", brand, link, "en"))
            except PlanError as error:
                raise CatalogError(str(error).replace("the payload", "a layout")) from None
            if content not in html:
                raise CatalogError(f"{LAYOUT}: leaves out the email itself; add {{{{ content }}}}")

    def stand_in(self) -> str:
        """What an email's `html` really extends: a template that stores each of its blocks."""
        return stored(
            {
                name: f"{{% block {name} %}}{_LAYOUTS_OWN}{{% endblock %}}"
                for name in sorted({*self._as_written.blocks, *_EITHER_WAY})
            }
        )

    def render(self, blocks: Blocks, frame: Frame) -> str:
        """Raises `PlanError`."""
        frame = frame._replace(dir=blocks.get(DIRECTION, frame.dir))
        if not (self._is_built_in and blocks.keys() <= {*_EITHER_WAY, DIRECTION}):
            return self._render(blocks, frame)
        pieces = list(self._shell(frame._replace(subject="", preview="")))
        texts = {
            "subject": escape(frame.subject),
            "preview": blocks.get("preview") or escape(frame.preview),
            "content": blocks.get("content", ""),
        }
        pieces[1::2] = [texts[name] for name in pieces[1::2]]
        return "".join(pieces)

    @cached_property
    def _shell(self) -> Callable[[Frame], list[str]]:
        """Tocsin's own layout only prints an email's texts, so it is run once, and they are put in.

        Every other piece is the name of a text.
        """

        @cached(MEGABYTE)
        def shell(frame: Frame) -> list[str]:
            gaps = {name: f"{_GAP}{name}{_GAP}" for name in ("subject", *_EITHER_WAY)}
            return self._render(gaps, frame._replace(subject=gaps["subject"])).split(_GAP)

        return shell

    def _render(self, blocks: Blocks, frame: Frame) -> str:
        pieces = {
            name: [Markup(piece) for piece in blocks.get(name, _LAYOUTS_OWN).split(_LAYOUTS_OWN)]
            for name in {*self._as_written.blocks, *_EITHER_WAY}
        }
        variables = {
            "blocks": pieces,
            "content": Markup().join(pieces["content"]),
            "preview": Markup().join(pieces["preview"]) or frame.preview,
            "subject": frame.subject,
            "palette": palette(frame.brand.color)._asdict(),
            "unsubscribe_url": frame.unsubscribe_url or "",
            "locale": frame.locale,
            "dir": frame.dir,
            "words": {key: self.wording.words(frame.locale).say(key) for key in _WORDS},
        }
        return self._filling.render(with_brand(variables, frame.brand), locale=frame.locale)

    @cached_property
    def _as_written(self) -> Template:
        return self._extending("")

    @cached_property
    def _filling(self) -> Template:
        printed = self._as_written.names & set(_EITHER_WAY)
        template = self._extending(
            "".join(
                f"{{% block {name} %}}{{% for piece in blocks.{name} %}}{{{{ piece }}}}"
                "{% if not loop.last %}{{ super() }}{% endif %}{% endfor %}{% endblock %}"
                for name in self._as_written.blocks - printed
            )
        )
        # Watching the time would be most of its cost, and Tocsin's own has no loop to watch.
        return evolve(template, may_be_slow=False) if self._is_built_in else template

    def _extending(self, blocks: str) -> Template:
        source = f'{{% extends "{LAYOUT}" %}}{blocks}'
        try:
            return compile_template(source, _DOCUMENT, LAYOUT, self._library)
        except CatalogError as error:  # It names the file twice.
            raise CatalogError(str(error).removeprefix(f"{LAYOUT}: ")) from None
