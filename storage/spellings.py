"""How ids, addresses, numbers and brands may be written, stated once for Python and for SQL.

A file in `schema/` writes `${NAME}` for any of these constants. So the patterns keep to what both
engines read alike, and write a character as `\\uXXXX`.
"""

import hashlib
import re
from collections.abc import Iterable
from uuid import UUID

# Patterns and their replacements, applied in order to every match.
Rewrites = tuple[tuple[str, str], ...]

MAX_ID_BYTES = 512

_SPACES = r"\u0009-\u000d\u001c-\u0020\u0085\u00a0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000"
# What comes along unseen when text is copied from a page, a chat or a list of contacts.
_INVISIBLE = r"\u00ad\u061c\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff"

# A stored hash is of what these leave, so none may change an address or number that is usable.
ADDRESS_REWRITES: Rewrites = (
    (rf"[{_INVISIBLE}]", ""),
    (rf"^[{_SPACES}]*(?:mailto:)?|(?<![{_SPACES}])[{_SPACES}]+$", ""),
    (r"\uff20", "@"),
)
LONGEST_NUMBER = 64
# Arabic, Persian and full-width.
DIGIT_REWRITES: Rewrites = (
    *((rf"[\u066{digit}\u06f{digit}\uff1{digit}]", str(digit)) for digit in range(10)),
    (r"\uff0b", "+"),
)
# After the punctuation, each takes out what is dialled only from inside the country.
NUMBER_REWRITES: Rewrites = (
    (rf"[{_SPACES}{_INVISIBLE}()./\-\u2010-\u2015\u2212\uff08\uff09\uff0d]|tel:", ""),
    (r"^00", "+"),
    (r"^(\+?36)06(?=[0-9]{8,9}$)", r"\1"),  # Hungary
    # The zero of "+44 (0)7…", after any country code but those where it is part of the number.
    (
        r"^(?!\+?(?:39|378|22[59]|24[12]))(\+?(?:[17]|2[07]|3[0-469]|4[013-9]|5[1-8]|6[0-6]|8[1246]"
        r"|9[0-58]|(?:2[1-689]|3[578]|42|5[09]|6[7-9]|8[0578]|9[679])[0-9]))0",
        r"\1",
    ),
    (r"^(\+?(?:1(?=1[0-9]{10}$)|692(?=1[0-9]{7}$)))1", r"\1"),  # North America, the Marshalls
    (r"^(\+?(?:7(?=8[0-9]{10}$)|(?:370|993)(?=8[0-9]{8}$)))8", r"\1"),  # Russia and its neighbours
    (r"^(\+?375)80?(?=(?:25|29|33|44)[0-9]{7}$)", r"\1"),  # Belarus
    (r"^(\+?52)(?:1|4[45])(?=[0-9]{10}$)", r"\1"),  # Mexico's former prefixes for mobiles
    (r"^\+54(?=[0-9]{12}$)(11|[23][0-9]{2,3})15", r"+549\1"),  # Argentina's 15 becomes a 9
)

CONTROL_CHARACTER = r"[\u0000-\u001f\u007f-\u009f\u2028\u2029]"
LONGEST_BRAND_NAME = 200
LONGEST_LINK = 2000
# It has nothing that could end an attribute, or hide its host. Case is ignored.
LINK = (
    rf"""^https?://([^\]\[{_SPACES}/?#@:%"'<>\\]+|\[[0-9a-f:.]+\])(:[0-9]{{1,5}})?"""
    rf"""(/[^{_SPACES}"<>\\]*)?$"""
)
COLOR = r"^#?([0-9a-f]{3}|[0-9a-f]{6})$"
# To six digits, which every mail program reads.
COLOR_REWRITES: Rewrites = ((r"^#?", "#"), (r"^#(.)(.)(.)$", r"#\1\1\2\2\3\3"))

# PostgreSQL's own `lower` depends on the database's locale, so SQL is given Python's.
_CASED = map(chr, [*range(0x2D00), *range(0xA640, 0xA800), *range(0xFF00, 0xFF40)])
CAPITALS = "".join(each for each in _CASED if each != each.lower() and len(each.lower()) == 1)
SMALL_LETTERS = "".join(each.lower() for each in CAPITALS)


def rewritten(text: str, rewrites: Iterable[tuple[str, str]]) -> str:
    for pattern, replacement in rewrites:
        text = re.sub(pattern, replacement, text)
    return text


def short_hash(text: str) -> UUID:
    """Half of its SHA-256, as the SQL function of this name gives."""
    return UUID(bytes=hashlib.sha256(text.encode()).digest()[:16])
