"""Fitting a notification into a provider's size limit."""

import json
from bisect import bisect_right
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import regex
from attrs import evolve

from actors.media.push.links import whole_url
from actors.rules.caching import MEGABYTE, cached
from actors.rules.displays import PLAIN, Display
from actors.transport.requests import Unsendable
from storage.records import Delivery, Device, Json

# The producer's data may squeeze the title and the body down to this many bytes each, which is
# about what a lock screen shows. Past that, the data gives way.
TEXT_FLOOR = 300
ELLIPSIS = "…"
# Family emoji take about ten code points. A much longer cluster is a heap of accents.
LONGEST_GRAPHEME = 64

Render = Callable[[str, str, Json], Json]
Entries = Callable[[Json], Iterable[tuple[str, Any]]]

to_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode

_GRAPHEME = regex.compile(r"\X")
_OWN_KEYS = frozenset({"id", "event_id", "user_id", "type", "url"})
_LEFT_OUT: tuple[Json, ...] = ({}, {"image": None}, {"actions": ()}, {"image": None, "actions": ()})


def tag(delivery: Delivery[Device]) -> str:
    """What lets a device show a push once, however many attempts reached it."""
    return f"tocsin-{delivery.tag or delivery.notification_id or f'd{delivery.id}'}"


def own_data(delivery: Delivery[Device]) -> dict[str, Any]:
    return {
        "id": delivery.notification_id,
        "event_id": delivery.event_id,
        "user_id": delivery.user_id,
        "type": delivery.content.type,
        "url": delivery.content.url,
    }


def app_data(delivery: Delivery[Device], display: Display) -> dict[str, Any]:
    """Our own keys as a native app gets them, with what it must show by itself."""
    image = display.image and whole_url(delivery.brand.app_url, display.image)
    actions = [each._asdict() for each in display.actions]
    return present(**own_data(delivery), image=image, actions=actions or None)


def present(**fields: object) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None}


def with_display(
    delivery: Delivery[Device], pack: Callable[[Delivery[Device], Display], bytes]
) -> bytes:
    """What does not fit beside the shortest text is left out, since a cut URL is of no use."""
    if (whole := Display.of(delivery.content)) is not PLAIN:
        for left_out in _LEFT_OUT:
            with suppress(Unsendable):
                return pack(delivery, evolve(whole, **left_out))
    return pack(delivery, PLAIN)


class Packer:
    """Encodes one provider's payloads. `entries` gives the producer's data as it takes them."""

    def __init__(self, entries: Entries) -> None:
        self._entries = entries
        self._last_weighed: tuple[int, Json] | None = None
        self._weighed: list[tuple[int, str, Any]] = []

    def pack(self, delivery: Delivery[Device], own: Json, render: Render, limit: int) -> bytes:
        """`render(title, body, data)` as JSON of at most `limit` bytes."""

        def encode(title: str, body: str, data: Json) -> bytes:
            return to_json(render(title, body, data)).encode()

        # Slicing first keeps the work for each recipient independent of the text's length.
        title, body = delivery.content.title[:limit], delivery.content.body[:limit]
        if not delivery.data and len(whole := encode(title, body, own)) <= limit:
            return whole

        shortest_title, shortest_body = cut(title, TEXT_FLOOR), cut(body, TEXT_FLOOR)
        room = limit - len(encode(shortest_title, shortest_body, own))
        if room < 0:
            raise Unsendable(f"the notification's url and ids do not fit in {limit} bytes")
        data = dict(own)
        for weight, key, value in self._weigh(delivery):
            if weight > room:
                break
            if key not in own:
                room -= weight
                data[key] = value
        body = cut(body, _size(shortest_body) + room)
        room -= _size(body) - _size(shortest_body)
        return encode(cut(title, _size(shortest_title) + room), body, data)

    def _weigh(self, delivery: Delivery[Device]) -> list[tuple[int, str, Any]]:
        """Entries with their bytes, lightest first. Kept, as the next push has the same ones."""
        if not delivery.data:
            return []
        if self._last_weighed != (delivery.event_id, delivery.data):
            try:
                weighed = [
                    (len(to_json({key: value}).encode()) - 1, key, value)  # A comma, and no braces.
                    for key, value in self._entries(delivery.data)
                    if key not in _OWN_KEYS
                ]
            except (ValueError, RecursionError):
                raise Unsendable("the notification cannot be written as JSON") from None
            self._weighed = sorted(weighed, key=lambda entry: entry[:2])
            self._last_weighed = (delivery.event_id, delivery.data)
        return self._weighed


@cached(2 * MEGABYTE)
def cut(text: str, budget: int) -> str:
    """The text, or its start and an ellipsis, in `budget` bytes of JSON. No glyph is split."""
    if _size(text[: budget + 1]) <= budget:
        return text
    budget -= _size(ELLIPSIS)
    if budget < 0:
        return ""
    end = bisect_right(range(budget + 1), budget, key=lambda length: _size(text[:length])) - 1
    # The cluster that holds the first character left out must go as a whole.
    split = len(_GRAPHEME.findall(text[: end + 1])[-1]) - 1
    return text[: end - split if split < LONGEST_GRAPHEME else end] + ELLIPSIS


def _size(text: str) -> int:
    return len(to_json(text).encode()) - 2
