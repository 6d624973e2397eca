"""Which line of its file each line of a template is on. `tomllib` keeps no positions."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

# In TOML that is known to be valid, these are all the strings. A key is followed by `=` or `.`.
_STRING = re.compile(
    r"""
    \#[^\n]*
    | (?P<basic> "{3} (?:\\.|[^\\])*? "{3,5} | " (?:\\.|[^"\\])* " )
    | (?P<literal> '{3} .*? '{3,5} | '[^']*' )
    """,
    re.VERBOSE | re.DOTALL,
)
_AFTER_A_KEY = re.compile(r"[ \t]*[=.]")
_BREAK = re.compile(r"(?P<ends_line> \n | \\n | \\u000[aA] ) | \\\s+ | \\.", re.VERBOSE)


class Origin(NamedTuple):
    """`lines` has the file's line for each of the template's. `file` is empty if there is one."""

    file: str = ""
    lines: Sequence[int] = ()

    @classmethod
    def whole(cls, file: str, text: str) -> "Origin":
        return cls(file, range(1, text.count("\n") + 2) if "\n" in text else ())

    def line(self, number: int) -> str:
        """The start of a message. A template of one line is found by its name alone."""
        return f"line {self.lines[min(number, len(self.lines)) - 1]}: " if self.lines else ""

    def place(self, number: int) -> str:
        return f"{self.file}: {self.line(number)}" if self.file else self.line(number)


def outline(text: str) -> dict[str, Any]:
    """A TOML document in which each string of several lines is replaced by their numbers."""
    text, done, line = text.replace("\r\n", "\n"), 0, 1
    pieces: list[str] = []
    for found in _STRING.finditer(text):
        line += text.count("\n", done, found.start())
        is_value = found.lastgroup and not _AFTER_A_KEY.match(text, found.end())
        lines = list(_lines(found, line)) if is_value else []
        is_long = len(lines) > 1 or (is_value and "\n" in found[0])
        numbers = f'"\\u0000{" ".join(map(str, lines))}"'
        pieces += text[done : found.start()], numbers if is_long else found[0]
        done, line = found.end(), line + found[0].count("\n")
    return tomllib.loads("".join(pieces) + text[done:])


def origin_of(file: str, outlined: object) -> Origin:
    """From a value of an `outline`."""
    if isinstance(outlined, str) and re.fullmatch(r"\0[0-9 ]+", outlined):
        return Origin(file, tuple(map(int, outlined[1:].split())))
    return Origin()


def _lines(string: re.Match[str], line: int) -> Iterator[int]:
    """Where each line's text begins. A backslash at the end of one joins it to the next."""
    text = string[0][3 if string[0].startswith(('"""', "'''")) else 1 :]
    if text.startswith("\n"):  # TOML drops it.
        text, line = text[1:], line + 1
    begins, at = line, 0
    for found in _BREAK.finditer(text if string["basic"] else text.replace("\\", "/")):
        line += found[0].count("\n")
        if found["ends_line"]:
            yield begins
        if found["ends_line"] or (found.start() == at and "\n" in found[0]):
            begins, at = line, found.end()
    yield begins
