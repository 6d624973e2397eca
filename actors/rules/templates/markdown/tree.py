"""Parses a skeleton, and fills its slots: a tree with nothing left in it to interpret."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import quote, urlsplit

from actors.rules import effort
from actors.rules.caching import MEGABYTE, cached
from actors.rules.errors import TooLong
from actors.rules.localization.directions import direction_within, would_be_reordered
from actors.rules.templates.markdown.slots import SLOT_START, Slots
from actors.rules.text.links import WEB_LINK, find_links, joined
from actors.rules.text.markdown import timed_parser
from actors.rules.text.parts import HTML, URL

if TYPE_CHECKING:
    from markdown_it.token import Token

# The parser would take `<…>` for a link only if it could see the scheme.
_SLOT_IN_BRACKETS = re.compile(rf"<({SLOT_START}[^\s<>]*)>")
_PARSER_RULES = ("table", "strikethrough")
PARAGRAPHS = ("p", "h1", "h2", "h3", "h4", "h5", "h6")

WEB = ("http", "https")
INLINE_FILE = "cid:"
_OTHER_SCHEMES = ("mailto", "tel", "cid")
_BARE_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")
_UP_TO_A_HOST = re.compile(r"https?://[^/?#]*[.:]\w+", re.IGNORECASE)
_UNSAFE = re.compile(r"[\s<>\"\\`]")


class Node(NamedTuple):
    """`tag` is HTML's, or one of `text`, `softbreak`, `url`, `button`, `bare` (a tight list's)
    and `ltr` (a value that keeps its order among words that run right to left).

    `detail` is a link's or picture's target, a cell's alignment, a list's first number, or the
    direction of a paragraph that runs against the others.
    """

    tag: str
    text: str = ""
    children: Sequence["Node"] = ()
    detail: str = ""


def has_slots(node: Node) -> bool:
    return SLOT_START in node.text + node.detail or any(map(has_slots, node.children))


def _prose(nodes: Iterable[Node]) -> str:
    return " ".join(
        node.text or _prose(node.children) for node in nodes if node.tag not in ("code", "pre")
    )


def words_in(nodes: Iterable[Node]) -> str:
    return "".join(
        " " if node.tag in ("br", "softbreak") else node.text + words_in(node.children)
        for node in nodes
    )


def _as_button(node: Node) -> Node:
    match node:
        case Node("p", _, [Node("a", _, label, url)]) if all(each.tag != "img" for each in label):
            return Node("button", "", label, url)
    return node


@cached(4 * MEGABYTE)
def parse(skeleton: str) -> tuple[list[Node], str]:
    """With its prose. Readers and events whose values alone differ share one parse."""
    nodes = _nodes(iter(timed_parser(*_PARSER_RULES).parse(skeleton)))
    return nodes, _prose(nodes)


def _nodes(tokens: Iterator["Token"]) -> list[Node]:
    """Reads up to the token that closes their parent."""
    nodes = []
    for token in tokens:
        if token.nesting < 0:
            break
        inside = _nodes(tokens if token.nesting else iter(token.children or ()))
        detail = str(next(iter(token.attrs.values()), ""))
        match token.type:
            case "inline":
                nodes += inside
            case "text" | "text_special" if token.content:
                nodes.append(Node("text", token.content))
            case "text":
                pass
            case "softbreak":
                nodes.append(Node("softbreak"))
            case "code_inline":
                nodes.append(Node("code", token.content))
            case "fence" | "code_block":
                nodes.append(Node("pre", token.content.removesuffix("\n")))
            case "link_open" if token.markup == "autolink":
                nodes.append(Node("url", words_in(inside), (), detail))
            case _:
                nodes.append(Node("bare" if token.hidden else token.tag, "", inside, detail))
    return nodes


class Filler:
    def __init__(self, slots: Slots, app_url: str | None, direction: str) -> None:
        self._direction = direction
        self._slots = slots
        self._app_url = app_url
        self._room = HTML.limit  # Many links may refer to one long target.

    def block(self, node: Node) -> list[Node]:
        """Fills one of the outermost nodes. A paragraph that is left blank gives none."""
        return [_as_button(each) for each in self.fill([node])]

    def fill(self, nodes: Iterable[Node], *, in_link: bool = False) -> list[Node]:
        return [filled for node in nodes for filled in self._fill(node, in_link)]

    def _fill(self, node: Node, in_link: bool) -> Iterator[Node]:
        effort.check()
        if node.tag == "text":
            yield from self._texts(node.text) if in_link else self._with_links(node.text)
        elif node.tag == "url":
            yield self._url(node.detail, self._slots.filled(node.text), in_link)
        elif node.tag in ("a", "img"):
            label, url = self.fill(node.children, in_link=True), self._target(node.detail)
            is_inline, is_on_web = url.lower().startswith(INLINE_FILE), url.lower().startswith(WEB)
            is_usable = url and not is_inline if node.tag == "a" else is_inline or is_on_web
            yield from [Node(node.tag, "", label, url)] if is_usable else label
        else:
            children = self.fill(node.children, in_link=in_link)
            is_blank = all(each.tag in ("text", "softbreak") for each in children)
            if node.tag != "p" or not is_blank or words_in(children).strip():
                detail = self._own_direction(node) if node.tag in PARAGRAPHS else node.detail
                yield Node(node.tag, self._slots.filled(node.text), children, detail)

    def _own_direction(self, paragraph: Node) -> str:
        """Such as that of an Arabic comment which an English email quotes."""
        own = direction_within(self._slots.filled(_prose(paragraph.children)), self._direction)
        return "" if own == self._direction else own

    def _with_links(self, text: str) -> Iterator[Node]:
        """Only the template's own words make a link. An address in a value stays text."""
        for place, piece in enumerate(_SLOT_IN_BRACKETS.split(text)):
            if place % 2:
                is_link = WEB_LINK.match(self._slots.filled(piece).strip())
                yield self._url(piece) if is_link else self._text(f"<{piece}>")
                continue
            done = 0
            for start, end in find_links(piece, WEB_LINK):
                yield from self._texts(piece[done:start])
                yield self._url(piece[start:end])
                done = end
            yield from self._texts(piece[done:])

    def _texts(self, text: str) -> Iterator[Node]:
        if self._direction == "ltr":
            yield self._text(text)
            return
        for piece, is_value in self._slots.pieces(text):
            yield Node("ltr" if is_value and would_be_reordered(piece) else "text", piece)

    def _text(self, text: str) -> Node:
        return Node("text", self._slots.filled(text))

    def _url(self, written: str, shown: str = "", in_link: bool = False) -> Node:
        """A link that shows where it leads."""
        if in_link or not (url := self._target(written)) or url.lower().startswith(INLINE_FILE):
            return self._text(written)
        return Node("url", url if WEB_LINK.match(url) else shown, (), url)

    def _target(self, written: str) -> str:
        url = target(self._slots.pieces(written), self._app_url) or ""
        self._room -= len(url)
        if self._room < 0:
            raise TooLong(f"its links are over the limit of {HTML.limit:,} characters")
        return url


def target(pieces: Iterable[tuple[str, bool]], app_url: str | None) -> str | None:
    """From (text, is a value). None unless it is an address of the web, mail, a phone or a file."""
    url = ""
    for (piece, is_value), (after, _) in pairwise([*pieces, ("", False)]):
        if is_value and _UP_TO_A_HOST.fullmatch(url) and not after.startswith((".", "-")):
            piece = piece and f"/{piece.removeprefix('/')}"  # Or it could lengthen the host.
        url += _within(url, piece) if is_value and url else piece.strip()
        if len(url) > URL.limit:
            return None
    url = _UNSAFE.sub(lambda found: quote(found[0]), url)
    try:
        if url and app_url and not urlsplit(url).scheme:
            url = joined(app_url, url)
        parts = urlsplit(url)
    except ValueError:
        return None
    is_usable = parts.hostname if parts.scheme in WEB else parts.scheme in _OTHER_SCHEMES
    return url if is_usable else None


def _within(before: str, value: str) -> str:
    """A value may be a path after a host. Anywhere else it is one segment, or one parameter."""
    if value.startswith("/") and not (before.endswith(("/", ":")) or re.search("[?#]", before)):
        return value
    # What is already encoded stays so, since people write `| urlencode`.
    kept = "%@+" if before.lower() in ("mailto:", "tel:", INLINE_FILE) else "%"
    return quote(_BARE_PERCENT.sub("%25", value), safe=kept)
