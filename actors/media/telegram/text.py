"""A message's text and entities. There is no `parse_mode`, so Telegram reads no marks in it."""

import re
from collections.abc import Iterable, Iterator

from attrs import evolve

from actors.media.webhooks.posts.text import Link, Post, fit, length_of
from storage.records import Json

# In UTF-16 units. The links leave the body at least a third.
LONGEST_TEXT, LONGEST_TITLE, LONGEST_LABEL, ROOM_FOR_LINKS = 4096, 256, 100, 2400
# Telegram ignores the entities after the hundredth.
MOST_MENTIONS = 90

# In a URL, `@name` mentions nobody, and marking it would break the link.
_URL_OR_MENTION = re.compile(r'\bhttps?://[\w-]+(?:\.[\w-]+)+(?::\d+)?[/?#][^\s<>"«»]*|(?<!\w)@\w+')


def fitted(post: Post) -> Post:
    """Cut to fit one message. A link is kept whole or left out."""
    kept: list[Link] = []
    for link in post.links:
        link = evolve(link, label=fit(link.label, LONGEST_LABEL))
        if length_of(_lines([*kept, link])) <= ROOM_FOR_LINKS:
            kept.append(link)
    title = fit(post.title, LONGEST_TITLE)
    body = fit(post.body, LONGEST_TEXT - length_of(title + _lines(kept)) - 1)
    return evolve(post, title=title, body=body, actions=tuple(kept[bool(post.link) :]))


def message_of(post: Post) -> Json:
    post = fitted(post)
    text = "\n".join(filter(None, (post.title, post.body))) + _lines(post.links)
    return {
        "text": text,
        "entities": list(_entities(text, post.title)),
        "link_preview_options": {"is_disabled": True},
    }


def _lines(links: Iterable[Link]) -> str:
    """Each is written out in full, so that no words hide where it leads."""
    return "".join(f"\n{each.label and each.label + ': '}{each.url}" for each in links)


def _entities(text: str, title: str) -> Iterator[Json]:
    """Telegram makes `@name` a link to whoever has that name there, unless it is shown as code."""
    spans = [found.span() for found in _URL_OR_MENTION.finditer(text) if found[0][0] == "@"]
    if len(spans) > MOST_MENTIONS:
        spans[MOST_MENTIONS:] = [(spans[MOST_MENTIONS][0], spans[-1][1])]
    if not spans or spans[0][0] >= len(title):  # Code cannot be bold.
        yield {"type": "bold", "offset": 0, "length": length_of(title)}
    for start, end in spans:
        yield {
            "type": "code",
            "offset": length_of(text[:start]),
            "length": length_of(text[start:end]),
        }
