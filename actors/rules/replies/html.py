"""The text of an email that has only HTML, written as its mail program would have written it."""

import re
from html.parser import HTMLParser

_UNSEEN = {"style", "script", "title", "template"}
_LINES = {"div", "li", "tr", "dt", "dd", "table", "ul", "ol", "section", "header", "footer"}
_PARAGRAPHS = {"p", "blockquote", "pre", "h1", "h2", "h3", "h4", "h5", "h6"}
_SPACES = re.compile(r"[ \t\r\n\f]+")
DEEPEST_QUOTATION = 10


def text_of_html(html: str) -> str:
    """A `blockquote` becomes lines that begin with `>`."""
    reader = _Reader()
    reader.feed(html)
    reader.close()
    reader.end_line()
    return "\n".join(reader.lines)


class _Reader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.lines: list[str] = []
        self._pieces: list[str] = []
        self._open = dict.fromkeys([*_UNSEEN, "blockquote", "pre"], 0)
        self._link = ""
        self._wants_gap = self._is_outlook_line = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = dict(attrs)
        if tag == "p":  # Outlook makes each line a paragraph with no margins.
            self._is_outlook_line = "Mso" in (given.get("class") or "")
        self._break_at(tag)
        if tag in self._open:
            self._open[tag] += 1
        elif tag == "br":
            self.end_line(even_if_empty=True)
        elif tag == "hr":
            self.end_line()
            self._pieces.append("_" * 32)
            self.end_line()
        elif tag in ("li", "td", "th"):
            self._pieces.append("- " if tag == "li" else " ")
        elif tag == "a":
            self._link = (given.get("href") or "").strip()

    def handle_endtag(self, tag: str) -> None:
        self._break_at(tag)
        if self._open.get(tag):
            self._open[tag] -= 1
        elif tag == "a":
            link, self._link = self._link, ""
            label = self._pieces[-1].strip() if self._pieces else ""
            if link.startswith(("http://", "https://")) and not link.rstrip("/").endswith(label):
                self._pieces.append(f" <{link}>")

    def handle_data(self, data: str) -> None:
        if any(self._open[tag] for tag in _UNSEEN):
            return
        first, *others = data.split("\n") if self._open["pre"] else [data]
        self._pieces.append(first)
        for line in others:
            self.end_line(even_if_empty=True)
            self._pieces.append(line)

    def _break_at(self, tag: str) -> None:
        if tag in _LINES or tag in _PARAGRAPHS:
            self.end_line()
            self._wants_gap |= tag in _PARAGRAPHS and not (tag == "p" and self._is_outlook_line)

    def end_line(self, *, even_if_empty: bool = False) -> None:
        line = "".join(self._pieces)
        self._pieces.clear()
        line = line if self._open["pre"] else _SPACES.sub(" ", line).strip(" ")
        if line or even_if_empty:
            if self._wants_gap:
                self.lines.append("")
            self.lines.append("> " * min(self._open["blockquote"], DEEPEST_QUOTATION) + line)
            self._wants_gap = False
