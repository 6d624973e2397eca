"""Whether a reader would see a link in an email, once a mail program has parsed its HTML."""

import re
from contextlib import suppress
from html.parser import HTMLParser

_NOT_DRAWN = {
    *("head", "title", "style", "script", "template", "textarea", "select"),
    *("iframe", "noembed", "noframes", "xmp", "plaintext"),
}
_HIDING = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_VOID = {
    "area",
    "base",
    "br",
    "col",
    "embed",
    "hr",
    "img",
    "input",
    "link",
    "meta",
    "source",
    "wbr",
}


def shows_link(html: str, url: str) -> bool:
    import css_inline

    # It parses as a browser does, and writes every element back closed, with its styles on it.
    with suppress(css_inline.InlineError):
        html = css_inline.inline(html, link_tags="keep")
    reader = _Reader(url)
    reader.feed(html)
    reader.close()
    return reader.has_seen


class _Reader(HTMLParser):
    def __init__(self, url: str) -> None:
        super().__init__()
        self._url = url
        self._hidden = [False]  # For each open element.
        self.has_seen = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = dict(attrs)
        hides = tag in _NOT_DRAWN or "hidden" in given or _HIDING.search(given.get("style") or "")
        if tag not in _VOID:
            self._hidden.append(self._hidden[-1] or bool(hides))
        if tag == "a" and (given.get("href") or "").strip().startswith(self._url):
            self.has_seen |= not self._hidden[-1]

    def handle_endtag(self, tag: str) -> None:
        if tag not in _VOID and len(self._hidden) > 1:
            self._hidden.pop()

    def handle_data(self, data: str) -> None:
        self.has_seen |= self._url in data and not self._hidden[-1]
