"""The parts of a message, how long each may be, and how its text is made fit to store."""

import re

from attrs import frozen

from actors.rules.errors import TooLong

# What PostgreSQL refuses in text.
UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_SURROGATE = re.compile("[\ud800-\udfff]")
# Not `\s`, which would also take the no-break spaces that French punctuation needs.
_GAP = re.compile("[\x01-\x20\x7f-\x9f\u2028\u2029]+")
_LINE_BREAK = re.compile(r"\r\n?")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")


def without_controls(text: str) -> str:
    """Keeps tabs, and makes every line end a line feed."""
    return _CONTROLS.sub("", _LINE_BREAK.sub("\n", text))


@frozen
class Part:
    """`field` is the attribute of `Content` that it fills, and `limit` counts characters."""

    field: str
    limit: int
    is_one_line: bool = False

    def check_length(self, length: int, where: str) -> None:
        if length > self.limit:
            raise TooLong(f"{where} is over the limit of {self.limit:,} characters")

    def clean(self, text: str) -> str:
        text = _SURROGATE.sub("\ufffd", text.replace("\0", ""))
        return _GAP.sub(" ", text).strip(" ") if self.is_one_line else text


# Far above what a lock screen or a mail client shows: they only stop a runaway.
TITLE = Part("title", 2_000, is_one_line=True)
URL = Part("url", 8_000, is_one_line=True)
BODY = Part("body", 100_000)
HTML = Part("html", 500_000)
# It fills both `body` and `html`.
MARKDOWN = Part("markdown", 100_000)
# A dedup key or a group, which must keep its exact spelling.
KEY = Part("key", 8_000)
