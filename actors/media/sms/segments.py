"""Counts the segments that a text is billed as, and cuts it to a number of them."""

import re
import string
import unicodedata
from bisect import bisect_left
from typing import NamedTuple

import regex

# GSM-7 reaches these through an escape, so each takes two units.
_ESCAPED = frozenset("^{}\\[]~|€\f")
_GSM = _ESCAPED | frozenset(
    string.ascii_letters
    + string.digits
    + " \n\r!\"#$%&'()*+,-./:;<=>?@_"
    + "¡£¤¥§¿ÄÅÆÇÉÑÖØÜßàäåæèéìñòöøùüΓΔΘΛΞΠΣΦΨΩ"
)
# Three dots, since "…" would turn the whole text into UCS-2.
CUT_MARK = "..."
# Well over what ten segments hold, even if every letter is typed apart from its accent.
LONGEST_READ = 5000
_UNITS_ALONE = 160
# Spaces such as those that the filters put in "9:00 AM", and marks that show nothing.
_SPACE = regex.compile(r"[\t\p{Space_Separator}]")
_LINE_END = regex.compile(r"\r\n|[\v\x85\u2028\u2029]")
_UNSEEN = regex.compile(r"[\p{Default_Ignorable_Code_Point}\p{Control}](?<![\n\r\f])")
# No language has more in a row, and normalising takes the square of their number.
_HEAPED_MARKS = regex.compile(r"(\p{M}{30})\p{M}+")
_CHARACTER = regex.compile(r"\X")
_LINK = re.compile(r"https?://[!-~]+", re.IGNORECASE)
_FINAL_LINK = re.compile(rf"\s{_LINK.pattern}\Z", re.IGNORECASE)


class Size(NamedTuple):
    segments: int
    encoding: str


def size_of(text: str) -> Size:
    """A segment never ends between the two units of one code point."""
    if _GSM.issuperset(text):
        encoding, alone, each = "GSM-7", _UNITS_ALONE, 153
        widths = [1 + (character in _ESCAPED) for character in text]
    else:
        encoding, alone, each = "UCS-2", 70, 67
        widths = [1 + (character > "\uffff") for character in text]
    if sum(widths) <= alone:
        return Size(1, encoding)
    segments, used = 1, 0
    for width in widths:
        if used + width > each:
            segments, used = segments + 1, 0
        used += width
    return Size(segments, encoding)


def fit(text: str, most_segments: int) -> str:
    """As much of the text as fits. A link stays whole or goes, and one at the end is kept.

    It is empty if nothing fits, since a mark alone would be billed too.
    """
    text = text.strip()
    words = _tidy(text[:LONGEST_READ])
    if len(text) <= LONGEST_READ and size_of(words).segments <= most_segments:
        return words
    ending = CUT_MARK
    link = _FINAL_LINK.search(text[-LONGEST_READ:])
    if link and size_of(CUT_MARK + link[0]).segments <= most_segments:
        words, ending = _tidy(text.removesuffix(link[0])[:LONGEST_READ]), CUT_MARK + link[0]

    # Where a character ends as a reader sees it, so that an emoji or an accent is never split.
    could_fit = words[: _UNITS_ALONE * most_segments]
    cuts = [0, *(found.end() for found in _CHARACTER.finditer(could_fit))]
    too_long = bisect_left(
        cuts, True, key=lambda cut: size_of(words[:cut] + ending).segments > most_segments
    )
    cut = cuts[too_long - 1]
    cut = next(
        (each.start() for each in _LINK.finditer(words) if each.start() < cut <= each.end()), cut
    )
    kept = words[:cut].rstrip() + ending
    return "" if kept == CUT_MARK else kept


def _tidy(text: str) -> str:
    """Keeps what nobody can see from forcing UCS-2. GSM-7 has "é", but no accent by itself."""
    whole = _composed(_LINE_END.sub("\n", text))
    plain = _composed(_UNSEEN.sub("", _SPACE.sub(" ", whole))).strip()
    # Persian, Thai and emoji need some of them, and are in UCS-2 anyway.
    return plain if _GSM.issuperset(plain) else whole


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", _HEAPED_MARKS.sub(r"\1", text))
