"""A post's title, body and link, and how they are cut to a service's limits."""

import re
from bisect import bisect_right
from collections.abc import Callable
from urllib.parse import quote

import httpx
import regex
from attrs import frozen

from actors.media.links import web_link
from actors.rules import effort
from storage.records import Content

ELLIPSIS = "…"
# Discord refuses more than 2,048 characters. A longer link is left out, since a cut one is wrong.
LONGEST_LINK = 2000
# Family emoji take about ten code points. A much longer cluster is a heap of accents.
LONGEST_GRAPHEME = 64

# Control characters, and the two that reverse text, by which a link could pass for another.
_UNSHOWN = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202d\u202e]")
_GRAPHEME = regex.compile(r"\X")


@frozen
class Link:
    """`host` is shown with the link, so that no title or label can hide where it leads."""

    url: str
    host: str
    label: str = ""

    @classmethod
    def of(cls, url: str | None, app_url: str | None, label: str = "") -> "Link | None":
        if not url or (parsed := _web_url(url, app_url)) is None:
            return None
        whole = quote(str(parsed), safe="%:/?#[]@!$&'()*+,;=")
        is_short = len(whole) <= LONGEST_LINK
        return cls(whole, parsed.netloc.decode(), _shown(label)) if is_short else None


@frozen
class Post:
    """`link` and `host` are those of a `Link`. Only a direct message has `actions`."""

    title: str
    body: str
    link: str | None = None
    host: str | None = None
    actions: tuple[Link, ...] = ()

    @classmethod
    def of(cls, content: Content, app_url: str | None) -> "Post":
        title = _shown(content.title) or content.type
        body = _shown(content.plain_body or "")
        link = Link.of(content.url, app_url)
        return cls(title, body, link.url, link.host) if link else cls(title, body)

    @property
    def links(self) -> list[Link]:
        own = [Link(self.link, self.host)] if self.link and self.host else []
        return [*own, *self.actions]


def fit(text: str, limit: int, escape: Callable[[str], str] = str) -> str:
    """The text escaped, or as much of its start as then fits. No escape or glyph is split."""
    if len(text) <= limit and length_of(whole := escape(text)) <= limit:
        return whole

    def length_at(end: int) -> int:
        effort.check()
        return length_of(escape(text[:end] + ELLIPSIS))

    end = bisect_right(range(min(len(text), limit)), limit, key=length_at) - 1
    split = len(_GRAPHEME.findall(text[max(0, end - LONGEST_GRAPHEME) : end + 1])[-1]) - 1
    if split < LONGEST_GRAPHEME and length_at(end - split) <= limit:
        end -= split
    return escape(text[:end] + ELLIPSIS)


def length_of(text: str) -> int:
    """In UTF-16 units, the strictest way in which a service may count characters."""
    return len(text.encode("utf-16-le")) // 2


def _shown(text: str) -> str:
    return _UNSHOWN.sub("", text.replace("\r\n", "\n").replace("\r", "\n")).strip()


def _web_url(url: str, app_url: str | None) -> httpx.URL | None:
    """Not one with a user name, which is how https://bank.example@evil.example is written."""
    link = web_link(url, app_url)
    if link is None or len(link) > LONGEST_LINK or (parsed := httpx.URL(link)).userinfo:
        return None
    return parsed if re.fullmatch(rb"[\w.:\[\]-]{1,260}", parsed.netloc) else None
