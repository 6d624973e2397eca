"""A medium that has no envelopes, and sends each inbox row at once or after a wait."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

from attrs import evolve

from actors.media.context import RoundContext
from actors.media.medium import Medium
from actors.media.previews import Rendered, Scene
from actors.rules.localization.wording import Words
from actors.rules.policy.gate import Gate, Reason
from actors.rules.policy.preferences import Preferences
from actors.rules.policy.summaries import Message, and_more
from actors.rules.policy.timing import Pacing
from storage.batches.records import BatchKey, Item, Purpose, Terms, Text
from storage.fanout.pages import Page
from storage.records import INBOX, Content, Delivery, Priority, Recipient, Section

LINES_IN_A_SUMMARY = 4


class InboxFollower(Medium):
    follows_inbox = True
    longest_body = 4096

    def send_now(self, page: Page, who: Recipient, content: Content, gate: Gate) -> None:
        """Adds to the page a send that need not wait."""
        raise NotImplementedError

    def partly_unreachable(self, who: Recipient) -> str | None:
        """Why some of the user's devices get nothing, although others do."""
        return None

    def pacing_of(self, pacing: Pacing) -> Pacing:
        """How it waits, given what the in-app envelope says."""
        return pacing

    def with_row(self, delivery: Delivery[Any], message: Message) -> Delivery[Any]:
        """Gives a batch's delivery the text of its one inbox row, which may be a counted one."""
        raise NotImplementedError

    def follow_inbox(
        self,
        page: Page,
        who: Recipient,
        wants: Preferences,
        content: Content,
        context: RoundContext,
    ) -> str | None:
        """Returns why it sends nothing, or less than it would."""
        gate, waiting = context.gate, context.round.waiting
        if not waiting.pushes:
            return Reason.INBOX_ONLY
        if reason := gate.switched_off(wants, self.name, content.category) or self.unreachable(
            who, None, context.workspace
        ):
            return reason

        pacing, is_active = waiting.pacing, who.id in context.active
        is_paced = pacing.delay or pacing.window or is_active
        gathering = None if is_paced else self.gathering(who, wants, gate, content.category)
        if (is_paced or gathering) and self.has_gone_stale(page, who, wants, context):
            return Reason.EXPIRED
        if is_paced:
            key = waiting.batch_key(self.name, page.workspace)
            if is_active:
                key, pacing = context.for_the_active(key)
            page.wait(who.id, key, self.pacing_of(pacing).for_row(gate.at, gate.now, page.priority))
        elif gathering:
            page.wait(who.id, BatchKey(self.name, gathering[0], page.workspace), gathering[1])
        else:
            self.send_now(page, who, content, gate)
        return self.partly_unreachable(who)

    def gathering(
        self, who: Recipient, wants: Preferences, gate: Gate, category: str | None
    ) -> tuple[Purpose, Terms] | None:
        """During quiet hours or a pause, one summary, even if they ended during downtime."""
        if (hold := gate.held(who, wants) or gate.held_at(who, wants, gate.at)) is None:
            return None
        terms = Terms(Priority.GROUP, True, gate.now, held_until=hold.until, held_by=hold.reason)
        return Purpose.QUIET_HOURS, terms

    def excerpt(self, purpose: Purpose, items: Sequence[Item]) -> Sequence[Item]:
        return items[-LINES_IN_A_SUMMARY:] if purpose is Purpose.QUIET_HOURS else items[-1:]

    def compose(self, delivery: Delivery[Any], message: Message) -> Delivery[Any]:
        if message.batch.key.purpose is not Purpose.QUIET_HOURS or len(message.items) == 1:
            return self.with_row(delivery, message)
        words = self.shared.catalog.wording.words(message.reader.locale)
        texts, count = [text for _, text in message.shown], len(message.items)
        return evolve(
            delivery,
            content=summary(texts, count, words),
            sections=quoted(texts),
            data={"count": count},
            read_token=None,
        )


def followed_rows(scene: Scene) -> Iterator[Rendered]:
    return (row for row in scene.rendered[INBOX] if row.envelope.waiting.pushes)


def summary(newest: Sequence[Text], count: int, words: Words) -> Content:
    """The one message that stands for all that was held. `newest` has the oldest of them first."""
    latest = [text.content for text in reversed(newest)]
    lines = [_one_line(": ".join(filter(None, [each.title, each.body]))) for each in latest]
    return Content(
        type="summary",
        category=None,
        title=words.say("summary", count=count),
        body="\n".join(lines + and_more(count - len(lines), words)),
        locale=words.language,
    )


def quoted(texts: Sequence[Text]) -> list[Section]:
    """Tells the dispatcher what a summary quotes, since a sensitive text limits who may send it."""
    return [Section(None, [text.content for text in texts], None)]


def _one_line(text: str) -> str:
    return textwrap.wrap(text, width=100, max_lines=1, placeholder="…")[0] if text.strip() else ""
