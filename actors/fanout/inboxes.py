"""Puts each recipient through the gate, and writes on the page their inbox row, or why not."""

from collections.abc import Sequence

from actors.media.configured import Media
from actors.media.context import RoundContext
from actors.rules.policy.gate import Reason
from actors.rules.policy.preferences import preferences_of
from storage.batches.records import Arrival, Member, Terms
from storage.fanout.pages import Page, Reader, Skip
from storage.records import INBOX, Content, Recipient
from supervision.yielding import give_way

# Recipients between two looks at the clock. A direct event has fewer.
STRETCH = 64


async def fill_inboxes(
    page: Page,
    recipients: Sequence[Recipient],
    contents: Sequence[Content],
    context: RoundContext,
    media: Media,
) -> None:
    gate, waiting = context.gate, context.round.waiting
    joined = await context.already_joined([who.id for who in recipients])
    passed = []
    for number, (who, content) in enumerate(zip(recipients, contents, strict=True), 1):
        if number % STRETCH == 0:
            await give_way()
        if joined and joined.get(who.id):
            continue  # An earlier envelope reached them.
        wants = preferences_of(who)
        if reason := gate.refusal(who, wants, content):
            skip_inbox(page, who, reason)
        elif who.id in joined:
            page.tally.duplicates += 1
            page.skips.append(Skip(who.id, INBOX, Reason.DUPLICATE))
        else:
            passed.append((who, wants, content))

    throttled = await context.throttled([who.id for who, _, _ in passed])
    counted: dict[int, list[str]] = {}
    last_content, variant = None, 0
    for number, (who, wants, content) in enumerate(passed, 1):
        if number % STRETCH == 0:
            await give_way()
        if who.id in throttled:
            skip_inbox(page, who, Reason.THROTTLED)
            continue
        kept_on_row = None
        for medium in media.all_followers if who.contacts else media.usual_followers:
            kept_on_row = medium.follow_inbox(page, who, wants, content, context) or kept_on_row
        if content is not last_content:
            last_content, variant = content, page.variant(content)
        if waiting.pacing.window is None:
            page.inbox[variant, kept_on_row].append(who.id)
        else:
            counted.setdefault(variant, []).append(who.id)
            page.readers[who.id] = Reader(who, kept_on_row)

    for variant, users in counted.items():
        key = waiting.batch_key(INBOX, page.workspace)
        terms = Terms(page.priority, unless_read=False)
        page.counted[Arrival(key, terms, Member(page.event.id, variant, expires_at=None))] = users


def skip_inbox(page: Page, who: Recipient, reason: Reason) -> None:
    page.tally.skipped += 1
    page.skips.append(Skip(who.id, INBOX, reason))
