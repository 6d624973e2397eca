"""From what a `markdown` template has rendered to the fields of an email."""

from typing import NamedTuple

from markupsafe import escape

from actors.rules.caching import MEGABYTE, cached
from actors.rules.effort import TimeLimit
from actors.rules.errors import PlanError, TooLong
from actors.rules.localization.directions import direction_of, has_letters
from actors.rules.templates import layouts, template
from actors.rules.templates.markdown.parts import PREVIEW_LENGTH, as_html, as_text
from actors.rules.templates.markdown.slots import Slots
from actors.rules.templates.markdown.tree import Filler, Node, has_slots, parse, words_in
from actors.rules.text.parts import BODY, HTML


class _Block(NamedTuple):
    """A paragraph, heading, list or the like, written out. Only a paragraph has `words`."""

    text: str
    html: str
    words: str


def fields_of(rendered: str, app_url: str | None, where: str, locale: str) -> dict[str, str]:
    """Raises `PlanError`."""
    with TimeLimit(template.TIME_LIMIT):
        try:
            blocks, direction = _blocks(Slots.of(rendered), app_url, locale)
        except RecursionError:
            raise PlanError(f"{where} is nested too deeply") from None
        except TooLong as error:
            raise TooLong(f"{where}: {error}") from None
        text = "\n\n".join(each.text for each in blocks if each.text)
        content, start = "".join(each.html for each in blocks), _preview(blocks)
        if direction == "rtl":  # A layout of one's own may not say.
            content = f'<div dir="rtl">{content}</div>'
        named = {"content": content, "preview": escape(start), layouts.DIRECTION: direction}
        html = layouts.stored(named)
        BODY.check_length(len(text), where)
        HTML.check_length(len(html), f"{where}, as HTML,")
        return {BODY.field: text, HTML.field: html}
    raise PlanError(f"{where} takes more than {template.TIME_LIMIT} s to read as Markdown")


def _blocks(slots: Slots, app_url: str | None, locale: str) -> tuple[list[_Block], str]:
    """With their direction, which is that of the template's own words, if it has any."""
    nodes, words = parse(slots.skeleton)
    direction = direction_of(words if has_letters(words) else slots.filled(words), locale)
    filler, shared = Filler(slots, app_url, direction), _shared(slots.skeleton, app_url, direction)
    blocks = []
    for place, node in enumerate(nodes):
        blocks += shared[place] if place in shared else _written(node, filler, direction)
    return blocks, direction


@cached(4 * MEGABYTE)
def _shared(skeleton: str, app_url: str | None, direction: str) -> dict[int, list[_Block]]:
    """The blocks that have no value in them, by place. They are the same for every reader."""
    filler = Filler(Slots(skeleton, []), app_url, direction)
    return {
        place: _written(node, filler, direction)
        for place, node in enumerate(parse(skeleton)[0])
        if not has_slots(node)
    }


def _written(node: Node, filler: Filler, direction: str) -> list[_Block]:
    return [
        _Block(
            as_text([each]), as_html([each], direction), words_in([each]) if each.tag == "p" else ""
        )
        for each in filler.block(node)
    ]


def _preview(blocks: list[_Block]) -> str:
    """What a mailbox shows after the subject, which a heading would mostly repeat."""
    words = " ".join(each.words for each in blocks if each.words)
    return " ".join(words[: 2 * PREVIEW_LENGTH].split())[:PREVIEW_LENGTH]
