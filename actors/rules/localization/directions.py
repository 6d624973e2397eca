"""Which way a text runs. HTML's dir="auto" goes by the first letter, which is often a name's."""

import regex

from actors.rules.localization import locales

# The start of a text is enough to tell.
LONGEST_READ = 2000
# Less than half, since such text often has Latin names, and says as much in fewer words.
_ENOUGH = 0.4
_RIGHT_TO_LEFT = regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}]")
_DIGITS_APART = regex.compile(r"\d[ -]|[ +-]\d")
_LETTER = regex.compile(r"\p{Letter}")


def direction_of(text: str, locale: str | None = None) -> str:
    """`rtl` if enough of its words are, or if any is and it is meant to be in such a language.

    A locale alone proves nothing, since text with no translations goes to every reader.
    """
    right_to_left, others = _count_words(text)
    if right_to_left > _ENOUGH * (right_to_left + others):
        return "rtl"
    is_meant = right_to_left and locale and locales.conventions(locale).text_direction == "rtl"
    return "rtl" if is_meant else "ltr"


def direction_within(text: str, around: str) -> str:
    """A paragraph runs as the text `around` it does, unless none of its words do."""
    right_to_left, others = _count_words(text)
    if bool(right_to_left) == bool(others):
        return around
    return "rtl" if right_to_left else "ltr"


def would_be_reordered(value: str) -> bool:
    """Among words that run right to left, the phone number +1 415 555 shows as 555 415 1+."""
    return bool(_DIGITS_APART.search(value)) and not _RIGHT_TO_LEFT.search(value)


def has_letters(text: str) -> bool:
    return _LETTER.search(text) is not None


def _count_words(text: str) -> tuple[int, int]:
    """Those that run right to left, and the others. An address is no word."""
    start = text[:LONGEST_READ]
    if start.isascii() or not _RIGHT_TO_LEFT.search(start):
        return 0, has_letters(start)  # Only a mixed text needs counting.
    words = [each for each in start.split() if "://" not in each and has_letters(each)]
    right_to_left = sum(_RIGHT_TO_LEFT.search(each) is not None for each in words)
    return right_to_left, len(words) - right_to_left
