"""Keeps a template's values apart from its Markdown, from rendering until after parsing."""

import re
from collections.abc import Iterator

from attrs import frozen

from actors.rules.text.parts import BODY, without_controls

# Neither is left in a value: NUL never is, in any text. They have no character that a filter
# such as `replace` would be asked to change.
_OPEN, _CLOSE = "\0\x02", "\0\x03"
_MARK = re.compile(r"\0[\x02\x03]?")
# Unicode's non-characters, which a parser takes for letters and no entity can spell.
SLOT_START = "\ufdd0"
SLOT = re.compile("\ufdd0([0-9]+)\ufdd1")
_NON_CHARACTERS = re.compile("[\ufdd0\ufdd1]")


class Markdown(str):
    """What a macro or `safe` gives. Whatever is made from it is plain text again."""

    __slots__ = ()


def marked(value: str) -> str:
    """A value as a template prints it."""
    return f"{_OPEN}{_MARK.sub('', value)}{_CLOSE}"


@frozen
class Slots:
    """`skeleton` is Markdown with a numbered slot where each of the `values` was printed."""

    skeleton: str
    values: list[str]

    @classmethod
    def of(cls, rendered: str) -> "Slots":
        first, *rest = rendered.split(_OPEN)
        pieces, values = [_NON_CHARACTERS.sub("", _clean(first))], []
        for number, piece in enumerate(rest):
            value, _, after = piece.partition(_CLOSE)
            values.append(_clean(value))
            pieces += f"\ufdd0{number}\ufdd1", _NON_CHARACTERS.sub("", _clean(after))
        return cls("".join(pieces), values)

    def pieces(self, text: str) -> Iterator[tuple[str, bool]]:
        """Cuts some of the skeleton into (text, is a value)."""
        for place, piece in enumerate(SLOT.split(text)):
            yield (self.values[int(piece)], True) if place % 2 else (piece, False)

    def filled(self, text: str) -> str:
        if SLOT_START not in text:
            return text
        return "".join(piece for piece, _ in self.pieces(text))


def _clean(text: str) -> str:
    return BODY.clean(without_controls(text))
