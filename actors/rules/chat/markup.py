"""Tells a message's own words from its code, its quotes and its Markdown."""

import io
import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from actors.rules import effort
from actors.rules.text.markdown import timed_parser

if TYPE_CHECKING:
    from markdown_it.token import Token

# Characters of Markdown that are turned into words: several times what a push or a digest shows.
LONGEST_SOURCE = 16_000

_BACKTICKS = re.compile("`+")
_LINE_START = re.compile(
    r"(?P<indent>[ \t]*+)(?P<item>(?:(?:[-*+]|\d{1,9}[.)])[ \t]++){1,20}+)?"
    r"(?:(?P<quote>>)|(?P<fence>~{3,}+|`{3,}+(?![^`]*+`)))?"
)
_MAY_HAVE_MARKS = re.compile(r"[*_~`\[<>#&\\]|^\s?[-+=]|^(?: {4}|\t)", re.MULTILINE)


def outside_code_spans(text: str) -> Iterator[str]:
    """As in Markdown, a run of backticks is closed by the next run of the same length."""
    last_of_length = {}
    for run in _BACKTICKS.finditer(text):
        effort.check()
        last_of_length[len(run[0])] = run.start()

    position, open_length = 0, 0
    for run in _BACKTICKS.finditer(text):
        if len(run[0]) == open_length:
            position, open_length = run.end(), 0
        elif not open_length and last_of_length[len(run[0])] > run.start():
            yield text[position : run.start()]
            open_length = len(run[0])
    yield text[position:]


def without_quotes_and_code_blocks(text: str) -> str:
    """One pass over the lines, since a full parser costs too much on the longest messages.

    A quote ends with its last `>` line: people answer on the next one.
    """
    kept = []
    fence, in_list, in_paragraph = "", False, False
    for line in io.StringIO(text, newline=None):
        effort.check()
        if fence:
            fence = "" if line.rstrip().endswith(fence) else fence
        elif line.isspace():
            in_paragraph = False
        elif start := _LINE_START.match(line):
            indent = len(start["indent"].expandtabs(4))
            if indent >= 4 and not in_paragraph and not in_list:
                continue
            in_list = bool(start["item"]) or (in_list and (indent > 0 or in_paragraph))
            fence = start["fence"] or ""
            in_paragraph = not fence
            if not (fence or start["quote"]):
                kept.append(line)
    return "".join(kept)


def plain_words(source: str) -> str | None:
    """The start of a Markdown message without its marks. None if it has none to take off."""
    start = source[:LONGEST_SOURCE]
    if not _MAY_HAVE_MARKS.search(start):
        return None
    words = "".join(_words(timed_parser("strikethrough").parse(start))).strip()
    if not words or words == start:
        return None
    return words if start == source else words + "…"


def _words(tokens: Iterable["Token"]) -> Iterator[str]:
    for token in tokens:
        match token.type:
            case "inline":
                yield from _words(token.children or ())
                yield "\n"
            case "image":
                yield from _words(token.children or ())
            case "softbreak" | "hardbreak":
                yield "\n"
            case "list_item_open":
                yield f"{token.info}. " if token.info else "• "
            case _:
                yield token.content
