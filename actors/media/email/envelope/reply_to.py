"""An envelope's `reply_to`, which may give several addresses. No I/O.

A value beside the template's own `@` or `<` is only part of one address or name, such as what a
user calls themselves, and must not be able to add another. So the template is cut at its own commas
before it is rendered, and only a value that stands alone is read as a list.
"""

import re
from collections.abc import Iterable, Iterator

from actors.rules.parsing.named_addresses import NamedAddress
from actors.rules.templates.template import Template
from storage.records import Json

# Resend's limit.
MOST_ADDRESSES = 50

_TAG = re.compile(r"\{\{.*?\}\}|\{%.*?%\}", re.DOTALL)
_ENTRY = re.compile(rf'(?:{_TAG.pattern}|"[^"]*"|[^,;])+', re.DOTALL)


def sources_of(source: str) -> list[str]:
    """A template with a statement stays whole, since an `if` may span its commas."""
    return [source] if "{%" in source else list(_entries(source))


def render(templates: Iterable[Template], variables: Json, recipient: Json | None = None) -> str:
    """Each address on a line, whether or not it can be used."""
    lines: list[str] = []
    for template in templates:
        text = template.render(variables, recipient)
        is_one = "{{" in template.source and re.search("[@<]", _TAG.sub("", template.source))
        lines += [text] if is_one else _entries(text)
    return "\n".join(filter(None, lines))


def usable(lines: str | None) -> tuple[list[NamedAddress], bool]:
    """The addresses that can be used, each once, and whether any other was left out."""
    found = [NamedAddress.rendered(line) for line in lines.split("\n")] if lines else []
    addresses = list({each.address.lower(): each for each in found if each}.values())
    return addresses[:MOST_ADDRESSES], None in found or len(addresses) > MOST_ADDRESSES


def _entries(text: str) -> Iterator[str]:
    """Cuts at commas and semicolons, but not within a name such as `Acme, Inc. <a@b.example>`."""
    words: list[re.Match[str]] = []  # With no address, so they may begin the next one's name.
    for entry in _ENTRY.finditer(text):
        literal = _TAG.sub("", entry[0])
        if "<" in literal:
            yield text[(words or [entry])[0].start() : entry.end()].strip()
            words = []
        elif "@" in literal:
            yield from (each[0].strip() for each in [*words, entry])
            words = []
        elif entry[0].strip():
            words.append(entry)
    yield from (each[0].strip() for each in words)
