"""Finds whom a message mentions.

A handle may hold any character, so the text alone cannot say where one ends. Each `@` gives a few
readings, the database says which of them are handles, and the longest that a member has wins.
"""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, pairwise
from typing import NamedTuple

from attrs import frozen

from actors.rules.chat.markup import outside_code_spans, without_quotes_and_code_blocks
from actors.rules.chat.scripts import (
    SPACED_LETTER,
    matches,
    normalised_pieces,
    pattern,
    straightened,
)
from actors.rules.parsing.ids import as_ids
from actors.rules.text.links import ANY_LINK, find_links
from storage.records import HandleOwner, Json

EVERYONE = ("channel", "everyone")
LONGEST_HANDLE = 512
MOST_WORDS = 4
MOST_READINGS = 32

# What comes before the @ tells a mention from an email address. Arabic and Hebrew join their
# shortest words to the next one.
_AT = pattern(rf"""
    @ (?<! [{SPACED_LETTER}--\p{{Arabic}}--\p{{Hebrew}}] _{{0,64}} @ | @@ ) (?= [^\s@] )
""")
_WORDS = re.compile(rf"\S+(?: \S+){{0,{MOST_WORDS - 1}}}")
# Not inside a word, nor a name such as jean-luc, a package's @scope/name, or an @user@server.
_GOES_ON = rf"[\p{{M}}\u200c\u200d_@] | [./-]? {SPACED_LETTER} | [.-]_"
_END = pattern(rf"\S (?! {_GOES_ON} )")
_END_IN_EMPHASIS = pattern(rf"\S (?! {_GOES_ON} ) | [^\s_] (?= _++ (?! {SPACED_LETTER} ) )")
_LETTERS = pattern(r"\w+")
_EMPHASIS = re.compile(r"_(?<![\w@]_)")
_DIRECTION_MARKS = re.compile("[\u200e\u200f\u202a-\u202e\u2066-\u2069]")


@frozen
class Mentions:
    ids: frozenset[str] = frozenset()
    everyone: bool = False

    def __or__(self, other: "Mentions") -> "Mentions":
        return Mentions(self.ids | other.ids, self.everyone or other.everyone)

    def to_json(self) -> str:
        return json.dumps({"ids": sorted(self.ids), "everyone": self.everyone})

    @classmethod
    def from_json(cls, text: str | None) -> "Mentions":
        if text is None:
            return cls()
        stored = json.loads(text)
        return cls(frozenset(stored["ids"]), stored["everyone"])


class Spot(NamedTuple):
    """The few words after an `@`. In `_hello @ana_`, the last mark may close the emphasis."""

    words: str
    in_emphasis: bool

    def readings(self) -> list[str]:
        """What the handle may be, longest first."""
        ends = matches(_END_IN_EMPHASIS if self.in_emphasis else _END, self.words)
        lengths = [end.end() for end in islice(ends, MOST_READINGS)]
        if len(lengths) == MOST_READINGS and (run := _LETTERS.match(self.words, lengths[-1])):
            lengths.append(run.end())  # A long handle in a script without spaces.
        typed = (self.words[:length] for length in reversed(lengths))
        return list(dict.fromkeys(form for each in typed for form in (each, straightened(each))))


def read_mentions(
    payload: Json, everyone_words: Collection[str], is_markdown: bool
) -> tuple[Mentions, list[Spot]]:
    """Whom the payload lists, or else the spots in its text that are still to be resolved."""
    if payload.get("mentions") is not None:
        given = frozenset(as_ids(payload["mentions"], "'mentions'"))
        ids = given - {f"@{word}" for word in (*EVERYONE, *everyone_words)}
        return Mentions(ids, everyone=ids != given), []
    text = payload["text"].replace("＠", "@")
    if "@" not in text:
        return Mentions(), []
    text = "".join(_DIRECTION_MARKS.sub("", piece) for piece in normalised_pieces("NFC", text))
    if is_markdown:
        text = without_quotes_and_code_blocks(text).replace("\\_", "_")
    spots = (_spots(prose) for prose in outside_code_spans(text) if "@" in prose)
    return Mentions(), list(dict.fromkeys(spot for each in spots for spot in each))


def resolve(
    readings: Iterable[Sequence[str]],
    owners: Mapping[str, Sequence[HandleOwner]],
    everyone_words: Collection[str],
) -> Mentions:
    """Where no member is meant, an outsider is named, so that `skips` can say `not_member`."""
    ids: set[str] = set()
    everyone = False
    for of_one_spot in readings:
        outsiders: list[str] = []
        for handle in of_one_spot:
            if handle.casefold() in everyone_words:
                everyone = True
                break
            found = owners.get(handle, ())
            if members := [each.user_id for each in found if each.is_member]:
                ids.update(members)
                break
            outsiders = outsiders or [each.user_id for each in found]
        else:
            ids.update(outsiders)
    return Mentions(frozenset(ids), everyone)


def _spots(prose: str) -> Iterator[Spot]:
    emphasis = _EMPHASIS.search(prose)
    links = find_links(prose, ANY_LINK) if "/" in prose or "www." in prose else iter(())
    link_start = link_end = 0
    signs = chain((sign.start() for sign in matches(_AT, prose)), [len(prose)])
    for at, next_at in pairwise(signs):
        while link_end <= at:
            link_start, link_end = next(links, (len(prose), len(prose)))
        words = _WORDS.match(prose, at + 1, min(next_at, at + LONGEST_HANDLE + 3))
        if words and at < link_start:
            yield Spot(words[0], emphasis is not None and emphasis.start() < at)
