"""Where a link leads, when values make up some or all of its target."""

import re
from collections.abc import Iterable
from itertools import pairwise
from urllib.parse import quote, urlsplit

from actors.rules.text.links import joined
from actors.rules.text.parts import URL

WEB = ("http", "https")
INLINE_FILE = "cid:"
_OTHER_SCHEMES = ("mailto", "tel", "cid")
_BARE_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")
_UP_TO_A_HOST = re.compile(r"https?://[^/?#]*[.:]\w+", re.IGNORECASE)
_UNSAFE = re.compile(r"[\s<>\"\\`]")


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
