"""Sums up held inbox rows: in one push after quiet hours, or in one email digest."""

import textwrap
from collections.abc import Sequence
from datetime import datetime
from urllib.parse import urljoin

from actors.rules.gate import Gate, Reason
from actors.rules.preferences import preferences_of
from actors.rules.wording import WORDING, language_for
from storage.records import Content, HeldItem

DIGEST_CATEGORY = "digest"
DIGEST_TYPES = frozenset({"dm_message", "mention", "keyword"})
LINES_IN_A_PUSH = 4
ENTRIES_IN_A_DIGEST = 50


def why_dropped(item: HeldItem, *, by_email: bool, now: datetime) -> Reason | None:
    """Why an item that was held should not be sent after all."""
    if item.is_read:
        return Reason.ALREADY_READ
    if item.has_rejoined:
        return Reason.NOT_MEMBER
    wants = preferences_of(item.recipient)
    gate = Gate(now=now, in_channel=item.channel is not None)
    if reason := gate.lasting_refusal(item.recipient, wants, item.content):
        return reason
    if by_email:
        return None if wants.email else Reason.EMAIL_OFF
    return None if wants.push else Reason.PUSH_OFF


def summary_push(items: Sequence[HeldItem], default_locale: str) -> Content:
    """`items` are oldest first. A single one speaks for itself."""
    if len(items) == 1:
        return items[0].content
    language = language_for(items[-1].recipient.locale, default_locale)
    latest = [item.content for item in reversed(items[-LINES_IN_A_PUSH:])]
    lines = [_one_line(": ".join(filter(None, [each.title, each.body]))) for each in latest]
    return Content(
        type="summary",
        category=None,
        title=WORDING[language]["summary"].format(count=len(items)),
        body="\n".join(lines + _more(len(items) - len(lines), language)),
        locale=language,
    )


def digest(items: Sequence[HeldItem], default_locale: str, app_url: str | None) -> Content:
    language = language_for(items[-1].recipient.locale, default_locale)
    subject = WORDING[language]["digest_of_one" if len(items) == 1 else "digest"]
    entries = [_entry(item.content, app_url) for item in items[:ENTRIES_IN_A_DIGEST]]
    return Content(
        type="digest",
        category=DIGEST_CATEGORY,
        title=subject.format(count=len(items), title=items[0].content.title),
        body="\n\n".join(entries + _more(len(items) - len(entries), language)),
        url=app_url,
        locale=language,
    )


def _entry(content: Content, app_url: str | None) -> str:
    return "\n".join(filter(None, [content.title, content.body, _link(content.url, app_url)]))


def _link(url: str | None, app_url: str | None) -> str | None:
    try:
        link = urljoin(app_url or "", url) if url else ""
    except ValueError:
        return None
    return link if link.startswith(("https://", "http://")) else None


def _one_line(text: str) -> str:
    return textwrap.wrap(text, width=100, max_lines=1, placeholder="…")[0] if text.strip() else ""


def _more(count: int, language: str) -> list[str]:
    return [WORDING[language]["more"].format(count=count)] if count else []
