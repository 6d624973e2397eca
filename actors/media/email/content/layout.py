"""An email's text part and its HTML part: the layout, inlined CSS, and the unsubscribe footer."""

import re
import secrets
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache, partial

import structlog
from attrs import frozen
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import escape

from actors.media.email.content.layout_files import LAYOUT_FILES
from actors.rules import effort
from actors.rules.caching import MEGABYTE, cached
from actors.rules.catalog.kinds import Catalog
from actors.rules.errors import PlanError
from actors.rules.localization import locales
from actors.rules.localization.directions import LONGEST_READ, direction_of, direction_within
from actors.rules.localization.wording import Words
from actors.rules.templates.layouts import Frame, Layout, blocks_in, stored
from actors.rules.templates.markdown.parts import PREVIEW_LENGTH, button
from actors.rules.text.links import WEB_LINK, find_links
from actors.rules.text.parts import without_controls
from storage.records import Brand, Section

log = structlog.get_logger()

BODY_END = re.compile(r"</body\s*>", re.IGNORECASE)
# Inlining cannot be interrupted, and its time grows with the square of the nesting. An email
# with more tags keeps its <style>, and is far past the size at which Gmail cuts it short anyway.
MOST_TAGS_INLINED = 10_000
# Stands for the unsubscribe token, so that a campaign's readers can share one rendering.
_TOKEN = secrets.token_hex(16)

TEMPLATES = Environment(
    loader=PackageLoader("actors.media.email.content"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)


@frozen(kw_only=True)
class Parts:
    catalog: Catalog
    brand: Brand
    subject: str
    body: str
    html: str | None
    link: str | None
    unsubscribe: str | None
    locale: str | None
    sections: Sequence[Section] = ()  # A digest's, which the HTML shows in place of `body`.
    is_secret: bool = False  # No cache may keep its text, which is to be erased once it is sent.
    is_strict: bool = False  # A layout that fails raises `PlanError`, and is not replaced.

    @property
    def words(self) -> Words:
        return self.catalog.wording.words(self.locale)

    @cached_property
    def direction(self) -> str:
        start = f"{self.subject} {self.body[:LONGEST_READ]}"
        return direction_of(start, locales.canonical(self.locale or ""))

    def direction_of(self, text: str) -> str:
        return direction_within(text, self.direction)


def text(parts: Parts) -> str:
    say = parts.words.say
    blocks = [parts.body or parts.subject]
    if parts.link and parts.link not in parts.body:
        blocks.append(say("email_link", label=say("email_button"), url=parts.link))
    if parts.unsubscribe:
        link = say("email_link", label=say("email_unsubscribe"), url=parts.unsubscribe)
        blocks.append(f"-- \n{say('email_unwanted')}\n{link}")
    return "\n\n".join(blocks) + "\n"


def html(parts: Parts) -> str:
    own = parts.html or stored({"content": _content(parts)})
    if blocks_in(own) is not None:
        return _with_footer(_in_layout(own, parts), parts)
    # A catalog with no folder of templates has its HTML sent as it is written.
    is_styled = parts.catalog.sources.templates and "<style" in own.lower()
    inlined = _inlined if parts.is_secret else _inlined_once
    return _with_footer(inlined(own) if is_styled else own, parts)


def _content(parts: Parts) -> str:
    content = TEMPLATES.get_template("content.html").render(
        parts=parts, paragraphs=_paragraphs, pieces=_pieces
    )
    label = escape(parts.words.say("email_button"))
    return content + button(parts.link, label) if parts.link else content


def _paragraphs(text: str) -> list[str]:
    return list(filter(str.strip, re.split(r"\n{2,}", without_controls(text).strip())))


def _pieces(line: str) -> Iterator[tuple[str, bool]]:
    """Cuts a line into (text, is a link). A link shows its own URL, so it cannot mislead."""
    effort.check()
    done = 0
    for start, end in find_links(line, WEB_LINK):
        yield line[done:start], False
        yield line[start:end], True
        done = end
    yield line[done:], False


def _in_layout(blocks: str, parts: Parts) -> str:
    page, _, token = (parts.unsubscribe or "").rpartition("/")
    titles = " · ".join(entry.title for section in parts.sections for entry in section.entries)
    frame = Frame(
        subject=parts.subject,
        preview=" ".join((titles or parts.body)[:PREVIEW_LENGTH].split()),
        brand=parts.brand,
        unsubscribe_url=f"{page}/{_TOKEN}" if token else None,
        locale=locales.canonical(parts.locale or "") or parts.words.language,
        dir=parts.direction,
    )
    layout, is_strict = parts.catalog.layout, parts.is_strict
    framed = partial(_framed, layout, is_strict) if parts.is_secret else _framer(layout, is_strict)
    return framed(blocks, frame).replace(_TOKEN, token)


@lru_cache(maxsize=1)
def _framer(layout: Layout, is_strict: bool) -> Callable[[str, Frame], str]:
    return cached(4 * MEGABYTE)(partial(_framed, layout, is_strict))


def _framed(layout: Layout, is_strict: bool, html: str, frame: Frame) -> str:
    blocks = blocks_in(html) or {}
    try:
        return _inlined(layout.render(blocks, frame))
    except PlanError as error:  # In a branch that start-up did not try. The mail matters more.
        if is_strict:
            raise PlanError(f"{error}; a daemon would use the built-in layout") from None
        log.warning("layout failed, so the built-in one is used", error=str(error))
        built_in = Layout(LAYOUT_FILES, layout.wording, is_built_in=True)
        return _inlined(built_in.render(blocks, frame))


def _inlined(document: str) -> str:
    import css_inline  # Only a daemon that sends mail should pay its memory.

    if document.count("<") > MOST_TAGS_INLINED:
        return document
    try:
        # Inlining a `link` would let a template read any URL or file that the daemon can.
        return css_inline.inline(document, link_tags="keep", keep_uninlined_css="at_rules")
    except css_inline.InlineError:  # Mail programs make what they can of CSS that is not valid.
        return document


_inlined_once = cached(4 * MEGABYTE)(_inlined)


def _with_footer(document: str, parts: Parts) -> str:
    """HTML that lacks the unsubscribe link gets it at the end of its body."""
    if parts.unsubscribe is None or parts.unsubscribe.rpartition("/")[2] in document:
        return document
    end = max((found.start() for found in BODY_END.finditer(document)), default=len(document))
    footer = TEMPLATES.get_template("footer.html").render(parts=parts)
    return document[:end] + footer + document[end:]
