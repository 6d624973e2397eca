"""Finds where the links in people's text start and end, and where a relative one leads."""

import re
from collections.abc import Iterator
from urllib.parse import unquote, urljoin

import regex

from actors.rules import effort

WEB_LINK = re.compile(r"(?<![a-z0-9])https?://", re.IGNORECASE)
_HOST = r"""(?:[\w-]{1,63}+\.){1,8}+[^\W\d]{2,63}+ | \d{1,3}(?:\.\d{1,3}){3}
    | localhost | [a-z][\w-]{0,62}+(?=:)"""
# Any scheme, a bare host with a path, or the target of a Markdown link.
ANY_LINK = re.compile(
    rf":// | \]\( | (?<![\w@-])(?<!\w\.) (?: www\. | (?:{_HOST}) (?::\d+)? / )",
    re.IGNORECASE | re.VERBOSE,
)

# These scripts go straight on after a link, with no space.
_RUNS_ON = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}]")
_STOP = regex.compile(
    rf"""
    [\s<>"`()\[\]] | \*\*
    # Other scripts' punctuation, and emoji, but for the few that titles of pages have.
    | [[\p{{P}}\p{{So}}]--\p{{ASCII}}--[–·・’]]
    # In a path they begin after a slash or the like.
    | (?P<script> {_RUNS_ON.pattern} ) (?<=[A-Za-z0-9].)
    """,
    regex.VERSION1 | regex.VERBOSE,
)
_SENTENCE_MARKS = ".,;:!?'’*"
_EMPHASIS_OPENS = re.compile(r"(?<![\w~])[_~]+(?=\S)")
_LOOK_BACK = 200
_ORIGIN = re.compile(r"^https?://[^/?#]*", re.IGNORECASE)


def joined(app_url: str | None, url: str) -> str:
    """`app_url` is a folder, with or without its final slash. Raises `ValueError`."""
    url = url.strip()
    if not app_url:
        return url
    is_from_root = url.startswith("/") and not url.startswith("//")
    if is_from_root and not f"{path_of(url)}/".startswith(f"{path_of(app_url)}/"):
        url = f".{url}"
    return urljoin(f"{app_url.rstrip('/')}/", url)


def path_of(url: str | None) -> str:
    """Decoded, and without a final slash, so that it is empty for a site's root."""
    return unquote(re.split("[?#]", _ORIGIN.sub("", url or ""))[0]).rstrip("/")


def find_links(text: str, starts: re.Pattern[str]) -> Iterator[tuple[int, int]]:
    """The span of each link, without the punctuation or the emphasis around it."""
    position = 0
    while found := starts.search(text, position):
        start, end = found.start(), _end(text, found.end())
        # A token may end in _ or ~, so those stay unless they close something.
        before = text[max(position, start - _LOOK_BACK) : start + 1].rpartition("\n")[2]
        opened = "".join(_EMPHASIS_OPENS.findall(before))
        rest = text[found.end() : end].rstrip(_SENTENCE_MARKS + opened)
        position = found.end() + len(rest)
        if rest:
            yield start, position


def _end(text: str, position: int) -> int:
    """A bracket ends a link only if the link did not open it, and a script only if it has none."""
    depth, has_script = 0, False
    for stop in _STOP.finditer(text, position, concurrent=False):
        effort.check()
        if stop[0] in ("(", "["):
            depth += 1
        elif stop[0] in (")", "]") and depth:
            depth -= 1
        elif stop["script"] and (has_script or _RUNS_ON.search(text, position, stop.start())):
            has_script = True
        else:
            return stop.start()
    return len(text)
