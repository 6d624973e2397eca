"""Puts each recipient through the gate, and writes on the page their inbox row, or why not."""

from collections.abc import Sequence

from actors.media.configured import Media
from actors.media.context import RoundContext
from actors.rules.policy.gate import Reason
from actors.rules.policy.preferences import preferences_of
from storage.batches.records import Arrival, Member, Terms
from storage.fanout.pages import Page, Reader, Skip
from storage.records import INBOX, Recipient
from supervision.yielding import give_way

# Recipients between two looks at the clock. A direct event has fewer.
STRETCH = 64


async def fill_inboxes(
    page: Page, recipients: Sequence[Recipient], context: RoundContext, media: Media
) -> None:
    gate, render, waiting = context.gate, context.round.render, context.round.waiting
    joined = await context.already_joined([who.id for who in recipients])
    passed = []
    for number, who in enumerate(recipients, 1):
        if number % STRETCH == 0:
            await give_way()
        if joined and joined.get(who.id):
            continue  # An earlier envelope reached them.
        wants, content = preferences_of(who), render(who)
        if reason := gate.refusal(who, wants, content):
            skip_inbox(page, who, reason)
        elif who.id in joined:
            page.tally.duplicates += 1
            page.skips.append(Skip(who.id, INBOX, Reason.DUPLICATE))
        else:
            passed.append((who, wants, content))

    throttled = await context.throttled([who.id for who, _, _ in passed])
    counted: dict[int, list[str]] = {}
    for number, (who, wants, content) in enumerate(passed, 1):
        if number % STRETCH == 0:
            await give_way()
        if who.id in throttled:
            skip_inbox(page, who, Reason.THROTTLED)
            continue
        kept_on_row = None
        for medium in media.all_followers if who.contacts else media.usual_followers:
            kept_on_row = medium.follow_inbox(page, who, wants, content, context) or kept_on_row
        if waiting.pacing.window is None:
            page.inbox[page.variant(content), kept_on_row].append(who.id)
        else:
            counted.setdefault(page.variant(content), []).append(who.id)
            page.readers[who.id] = Reader(who, kept_on_row)

    key, terms = waiting.batch_key(INBOX, page.workspace), Terms(page.priority, unless_read=False)
    for variant, users in counted.items():
        page.counted[Arrival(key, terms, Member(page.event.id, variant, expires_at=None))] = users


def skip_inbox(page: Page, who: Recipient, reason: Reason) -> None:
    page.tally.skipped += 1
    page.skips.append(Skip(who.id, INBOX, reason))
