"""The `[fanout]` section."""

import unicodedata
from collections.abc import Iterable
from typing import Literal

from attrs import field, frozen

from actors.rules.chat.mentions import EVERYONE
from supervision.settings import positive


def _as_matched(words: Iterable[str]) -> frozenset[str]:
    return frozenset(unicodedata.normalize("NFC", word).lstrip("@").casefold() for word in words)


@frozen(kw_only=True)
class FanoutSettings:
    page_size: int = positive(4000, at_most=10_000)
    # Events that page at once. Those that fit one small page have room of their own.
    concurrency: int = positive(4, at_most=64)
    reactions: Literal["channel", "author"] = "channel"
    markup: Literal["plain", "markdown"] = "plain"
    everyone_words: frozenset[str] = field(default=frozenset(EVERYONE), converter=_as_matched)
    group_timeout: float = positive(10, at_most=600)
