"""Takes out of a reply what its mail program quoted from the email that it answers.

mail-parser-reply knows how programs head a quotation in many languages. Its patterns are slow on
long text, and also match words of the writer's own, such as "From: Paris" above "To: Rome". So it
is only asked about a few short passages that have the shape of such a heading.
"""

import re
from collections.abc import Sequence

from mailparser_reply import EmailMessage
from mailparser_reply.constants import MAIL_LANGUAGES

LONGEST_HEADING = 300
MOST_HEADINGS_TRIED = 100

_KNOWN_HEADING = EmailMessage("", [each for each in MAIL_LANGUAGES if len(each) == 2]).HEADER_REGEX
_RULE = re.compile(r"[_-]{10,}|-{3,} ?\w[^\n]{0,40}\w ?-{3,}")
_FIELD = re.compile(r"\*?\w[\w -]{0,15}\*? ?[:：](?!//)")
_ADDRESS = re.compile(r"\w@[\w-]+\.\w")
_TIME = re.compile(r"\d[:.h]\d\d")
_YEAR = re.compile(r"\b20\d\d|\d[/.]\d\d?[/.]\d\d")


def without_quotation(text: str) -> str:
    """Keeps answers that are written between quoted lines or below them, and the signature."""
    lines = text.split("\n")
    plain = [" ".join(line.split()) for line in lines]
    tried = 0
    for at, line in enumerate(plain):
        if _is_one_line_heading(line):
            return _above(lines[:at])
        is_attribution = line.endswith((":", "："))
        is_field = _FIELD.match(line) and (_opens_a_paragraph(plain, at) or _ADDRESS.search(line))
        if not (is_attribution or is_field):
            continue
        if (tried := tried + 1) > MOST_HEADINGS_TRIED:
            break
        if is_field and _heads_a_copy(plain, at):
            return _above(lines[:at])
        if is_attribution and (start := _start_of_attribution(plain, at)) is not None:
            has_marks = _is_quoted(line) or _is_quoted(_next_line(plain, at))
            answers = _unquoted(lines[at + 1 :]) if has_marks else ""
            return f"{_above(lines[:start])}\n\n{answers}".strip()
    while lines and (_is_quoted(lines[-1]) or not lines[-1].strip()):
        lines.pop()
    return "\n".join(lines).strip()


def _is_quoted(line: str) -> bool:
    return line.lstrip().startswith(">")


def _opens_a_paragraph(lines: Sequence[str], at: int) -> bool:
    return at == 0 or not _FIELD.match(lines[at - 1])


def _next_line(lines: Sequence[str], at: int) -> str:
    return next(filter(None, lines[at + 1 : at + 5]), "")


def _is_one_line_heading(line: str) -> bool:
    """Samsung's mail runs the rule, the fields and the whole email together."""
    rule = _RULE.match(line)
    fields = line[rule.end() :][:LONGEST_HEADING].lstrip() if rule else ""
    return bool(_FIELD.match(fields) and _ADDRESS.search(fields) and _TIME.search(fields))


def _heads_a_copy(lines: Sequence[str], at: int) -> bool:
    """Outlook marks no lines. It writes From, Sent, To and Subject, and then the whole email."""
    fields = [line[:LONGEST_HEADING] for line in lines[at : at + 8] if _FIELD.match(line)]
    text = "\n".join(fields[:4])
    if len(fields) < 3 or not (_TIME.search(text) or _ADDRESS.search(text)):
        return False
    is_below_rule = _RULE.fullmatch(next(filter(None, reversed(lines[max(0, at - 3) : at])), ""))
    is_known = bool(_KNOWN_HEADING.match(text))
    is_whole = len(fields) > 3 and _is_dated(fields[1] if is_known else text)
    if _opens_a_paragraph(lines, at) and (is_below_rule or _ADDRESS.search(fields[0])):
        return is_known or is_whole
    # It may give only the sender's name, or stand right below a signature's phone number.
    return is_known and is_whole


def _is_dated(text: str) -> bool:
    return bool(_TIME.search(text) and _YEAR.search(text))


def _start_of_attribution(lines: Sequence[str], end: int) -> int | None:
    """Where a sentence such as "On 2 May, Ana wrote:" begins. Gmail wraps it, if it is long."""
    has_marks = _is_quoted(lines[end]) or _is_quoted(_next_line(lines, end))
    passages = {}
    for start in range(end, max(-1, end - 3), -1):
        passage = " ".join(line.lstrip("> ") for line in lines[start : end + 1])
        if not lines[start] or len(passage) > LONGEST_HEADING:
            break
        passages[start] = passage
    for start, passage in passages.items():
        if _KNOWN_HEADING.fullmatch(passage) and (
            _is_dated(passage)
            or _ADDRESS.search(passage)
            or (has_marks and re.search(r"\d", passage))
        ):
            return start
    if not has_marks:
        return None
    # In any other language, it still gives a date and a time, or an address, and usually both.
    start = next((at for at, each in passages.items() if _is_dated(each)), end)
    signs = _is_dated(passage := passages.get(start, "")), bool(_ADDRESS.search(passage))
    # With only one, and more words below, it may as well be the writer's: "Bo, at bo@a.org, says:".
    return start if all(signs) or (any(signs) and not _unquoted(lines[end + 1 :])) else None


def _above(lines: list[str]) -> str:
    """Without the rule that some programs draw over a quotation."""
    before, _, last = "\n".join(lines).strip().rpartition("\n")
    return (before if _RULE.fullmatch(last.strip()) else f"{before}\n{last}").strip()


def _unquoted(lines: Sequence[str]) -> str:
    """A signature with nothing but quoted lines above it was put there by the program."""
    text = "\n".join("" if _is_quoted(line) else line for line in lines)
    text = re.sub(r"\n{3,}", "\n\n", text).strip()
    return "" if re.match(r"--\s*\n", text) else text
