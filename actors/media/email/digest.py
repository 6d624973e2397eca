"""The emails that list what is still unread: at the user's own time, or after `unread_after`.

They shorten what the inbox has. Anything else is only here, so it is carried whole.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import islice, zip_longest

from attrs import evolve

from actors.media.links import web_link
from actors.rules.catalog.kinds import Catalog
from actors.rules.policy.summaries import Message, and_more
from storage.batches.records import Item, Purpose, Text
from storage.records import Content, Section

DIGEST_CATEGORY = "digest"
DIGEST_TYPES = frozenset({"dm_message", "mention", "keyword"})
# Of inbox rows, and again of whole texts.
ENTRIES_IN_A_DIGEST = 50
# Of whole texts, unless one is longer by itself. Gmail cuts an email's HTML short at 102 KB.
BYTES_IN_A_DIGEST = 40_000


def parts_of(items: Sequence[Item]) -> list[list[Item]]:
    """The whole texts of each email."""
    parts: list[list[Item]] = []
    room = 0
    for item in (each for each in items if not each.is_in_inbox):
        if not parts or item.size > room or len(parts[-1]) == ENTRIES_IN_A_DIGEST:
            parts.append([])
            room = BYTES_IN_A_DIGEST
        parts[-1].append(item)
        room -= item.size
    return parts


def listed(items: Sequence[Item]) -> list[Item]:
    """Newest first. The rows' categories take turns, so that a busy one cannot crowd out others."""
    by_category = defaultdict(list)
    for item in reversed(items):
        if item.is_in_inbox:
            by_category[item.category].append(item)
    in_turns = (item for turn in zip_longest(*by_category.values()) for item in turn if item)
    rows = set(islice(in_turns, ENTRIES_IN_A_DIGEST))
    return [item for item in reversed(items) if item in rows or not item.is_in_inbox]


def compose(
    message: Message, catalog: Catalog, app_url: str | None
) -> tuple[Content, list[Section]]:
    count, words = len(message.items), catalog.wording.words(message.reader.locale)
    entries = [(item.category, _entry(text, app_url)) for item, text in message.shown]
    if message.batch.key.purpose is Purpose.UNREAD:
        subject = "digest_of_one" if count == 1 else "digest"
        sections = [Section(None, [entry for _, entry in entries], None)]
        left_out = count - len(entries)
    else:
        subject = "weekly_digest" if message.is_weekly else "daily_digest"
        totals, by_category = Counter(item.category for item in message.items), defaultdict(list)
        for category, entry in entries:
            by_category[category].append(entry)
        sections = [
            Section(
                catalog.label(category or "", message.reader.locale),
                shown,
                "".join(and_more(totals[category] - len(shown), words)) or None,
            )
            for category, shown in by_category.items()
        ]
        sections.sort(key=lambda section: (section.heading or "").casefold())
        left_out = sum(total for category, total in totals.items() if category not in by_category)
    sections += [Section(None, (), more) for more in and_more(left_out, words)]
    content = Content(
        type="digest",
        category=DIGEST_CATEGORY,
        title=words.say(subject, count=count, title=entries[0][1].title),
        body="\n\n".join(block for section in sections for block in _as_text(section)),
        url=app_url,
        locale=words.language,
    )
    return content, sections


def _entry(text: Text, app_url: str | None) -> Content:
    url = web_link(text.content.url, app_url) if text.content.url else None
    return evolve(text.content, url=url)


def _as_text(section: Section) -> list[str]:
    heading = section.heading and f"{section.heading}\n{'=' * len(section.heading)}"
    entries = ["\n".join(filter(None, [e.title, e.body, e.url])) for e in section.entries]
    return list(filter(None, [heading, *entries, section.more]))
