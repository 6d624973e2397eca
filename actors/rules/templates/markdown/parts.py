"""Writes a tree as the two parts of an email."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from textwrap import indent

from markupsafe import escape

from actors.rules import effort
from actors.rules.templates.markdown.tree import PARAGRAPHS, Node, words_in

PREVIEW_LENGTH = 140
# Past this, a column of the text part is not padded to match.
WIDEST_COLUMN = 40
# A longer word in a cell may be broken, to fit a phone. A shorter one may be a price.
LONGEST_UNBROKEN = 20
_NO_SPACING = 'cellpadding="0" cellspacing="0"'
# `--:` means a line's end, so that translations can share one table.
_MIRRORED = {"left": "right", "right": "left"}


def as_html(nodes: Iterable[Node], direction: str) -> str:
    return "".join(_html(node, direction) for node in nodes)


def _html(node: Node, direction: str) -> str:
    effort.check()
    tag = node.tag
    text, detail = node.text and str(escape(node.text)), node.detail and escape(node.detail)
    inside = text.replace("\n", "<br>")
    if node.children:
        inside += as_html(node.children, direction)
    match tag:
        case "text" | "bare":
            return inside
        case "ltr":
            return f'<span dir="ltr">{inside}</span>'
        case "softbreak":
            return "\n"
        case "br" | "hr":
            return f"<{tag}>\n"
        case "a" | "url":
            return f'<a href="{detail}">{inside}</a>'
        case "button":
            return button(node.detail, inside)
        case "img":
            return f'<img src="{detail}" alt="{escape(words_in(node.children))}">'
        case "pre":
            return f'<pre dir="ltr">{text}</pre>\n'
        case _ if detail and tag in PARAGRAPHS:
            return f'<{tag} dir="{detail}">{inside}</{tag}>\n'
        case "table":
            return f'<table class="table" width="100%" {_NO_SPACING}>\n{inside}</table>\n'
        case "thead" if not words_in(node.children).strip():
            return ""  # Markdown has no table without a heading, so people leave it empty.
        case "th" | "td":
            longest = max(map(len, words_in(node.children).split()), default=0)
            breaking = ' class="long"' if longest > LONGEST_UNBROKEN else ""
            align = detail.rpartition(":")[2] or "left"
            align = _MIRRORED.get(align, align) if direction == "rtl" else align
            return f'<{tag} align="{align}"{breaking}>{inside}</{tag}>'
        case "ol" if detail:
            return f'<ol start="{detail}">{inside}</ol>\n'
        case "strong" | "em" | "s" | "code":
            return f"<{tag}>{inside}</{tag}>"
    return f"<{tag}>{inside}</{tag}>\n"


def button(url: str, label_html: str) -> str:
    """A table, since Outlook pads and colours a cell but not a link."""
    return (
        f'<table class="button" role="presentation" {_NO_SPACING}><tr><td>'
        f'<a href="{escape(url)}">{label_html}</a></td></tr></table>\n'
    )


def as_text(nodes: Sequence[Node]) -> str:
    gap = "\n" if nodes and nodes[0].tag == "bare" else "\n\n"
    return gap.join(filter(None, map(_block, nodes)))


def _block(node: Node) -> str:
    effort.check()
    match node.tag:
        case "button":
            return f"{_line(node.children)}: {node.detail}"
        case "pre":
            return indent(node.text, "    ")
        case "hr":
            return "---"
        case "blockquote":
            return indent(as_text(node.children), "> ", lambda _: True)
        case "ul" | "ol":
            return "\n".join(_items(node))
        case "table":
            return "\n".join(_rows(node))
    return _line(node.children).strip()


def _line(nodes: Iterable[Node]) -> str:
    return "".join(map(_inline, nodes))


def _inline(node: Node) -> str:
    words = node.text + _line(node.children)
    match node.tag:
        case "softbreak" | "br":
            return "\n"
        case "a" if node.detail.removeprefix("mailto:") != words:
            return f"{words} ({node.detail})" if words else node.detail
        case "s":
            return f"~{words}~"  # Unlike emphasis, it changes the meaning.
    return words


def _items(node: Node) -> Iterator[str]:
    for number, item in zip(count(int(node.detail or 1)), node.children):
        mark = f"{number}. " if node.tag == "ol" else "- "
        yield mark + indent(as_text(item.children), " " * len(mark)).lstrip(" ")


def _rows(table: Node) -> Iterator[str]:
    rows = [row.children for group in table.children for row in group.children]
    texts = [[" ".join(_line(cell.children).split()) for cell in row] for row in rows]
    widths = [min(max(map(len, column)), WIDEST_COLUMN) for column in zip(*texts, strict=True)]
    for row, words in zip(rows, texts, strict=True):
        effort.check()
        padded = (
            text.rjust(width) if cell.detail.endswith("right") else text.ljust(width)
            for cell, text, width in zip(row, words, widths, strict=True)
        )
        if line := "  ".join(padded).rstrip():
            yield line
