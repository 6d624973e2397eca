"""The one push that stands for all that was held during quiet hours or a pause."""

import textwrap

from actors.rules.localization.wording import Wording
from actors.rules.policy.summaries import Message, and_more
from storage.records import Content

LINES_IN_A_PUSH = 4


def summary_push(message: Message, wording: Wording) -> Content:
    items = message.items
    words = wording.words(message.reader.locale)
    latest = [text.content for _, text in reversed(message.shown)]
    lines = [_one_line(": ".join(filter(None, [each.title, each.body]))) for each in latest]
    return Content(
        type="summary",
        category=None,
        title=words.say("summary", count=len(items)),
        body="\n".join(lines + and_more(len(items) - len(lines), words)),
        locale=words.language,
    )


def _one_line(text: str) -> str:
    return textwrap.wrap(text, width=100, max_lines=1, placeholder="…")[0] if text.strip() else ""
