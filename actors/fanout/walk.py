"""Walks an event's route a page at a time. It commits no page, so a dry run can use it too."""

import math
from bisect import bisect_right
from collections.abc import Sequence, Set
from datetime import datetime, timedelta
from functools import partial
from operator import attrgetter
from typing import NamedTuple

import trio
from attrs import evolve

from actors.fanout.contexts import context_of, kept_payload
from actors.fanout.cursors import Cursor
from actors.fanout.inboxes import fill_inboxes, skip_inbox
from actors.fanout.policy import Policy
from actors.fanout.rendering import render_page
from actors.fanout.routing import Routed
from actors.fanout.sequencer import Position
from actors.fanout.sizes import (
    BROADCAST,
    DIRECT,
    FIRST_PAGE,
    FIRST_PERSONAL_PAGE,
    LARGEST_CHANNEL,
    Overflow,
)
from actors.fanout.store import Store
from actors.rules.catalog.envelopes import Addresses, ComputedGroup, StoredGroup, Users
from actors.rules.policy.gate import Reason
from actors.rules.routes import Members, Round
from actors.runtime.application_queries import Caller
from storage.fanout.facts import RecipientRequest
from storage.fanout.pages import Page, Skip
from storage.fanout.throttles import ThrottleRequest
from storage.records import INBOX, WEBHOOK, Content, Event, Priority, Recipient
from supervision.batcher import Call
from supervision.yielding import give_way

_ID = attrgetter("id")


class _Reading(NamedTuple):
    call: Call[RecipientRequest, list[Recipient]]
    size: int


class Walk:
    def __init__(
        self,
        event: Event,
        routed: Routed,
        store: Store,
        policy: Policy,
        at_throttle: Position | None = None,
    ) -> None:
        self._event = event
        self._routed = routed
        self._route = routed.route
        self._size_class = store.size
        self._store = store
        self._policy = policy
        self._number = event.pages
        self._at = Cursor.load(event.progress, None if self._route.is_chat else self._route.rounds)
        self._ids: Sequence[str] | None = None
        self._likely_to_fit: int | None = None
        self._reading: _Reading | None = None  # The next page's recipients, asked for early.
        self._still = policy.catalog.still_queries.get(event.kind)
        self._is_still_true: bool | None = None if self._still else True
        self._caller = Caller(event.claim.queue.partition, must_be_quick=store.size.name == DIRECT)
        self._at_throttle = at_throttle
        if at_throttle and not self._route.throttle:
            at_throttle.end()

    @property
    def is_past_inboxes(self) -> bool:
        return all(each.medium != INBOX for each in self._route.rounds[self._at.round :])

    @property
    def may_be_slow(self) -> bool:
        """Whether it has yet to run a query on the application's tables."""
        return self._is_still_true is None or any(
            isinstance(each.audience, ComputedGroup) for each in self._route.rounds
        )

    @property
    def can_read_ahead(self) -> bool:
        """Whether the next page is the same with or without the last one's rows."""
        return bool(self._at.after) and self._route.rounds[self._at.round].medium == INBOX

    @property
    def can_be_passed_on(self) -> bool:
        """Or daemons with different catalogs might each send it back to the start, in turn."""
        return not self._at.has_started_again

    @property
    def _may_repeat(self) -> bool:
        """Whether it may meet people whom it has dealt with under another catalog."""
        return self._at.has_started_again or self._event.attempts > 1

    async def next_page(self) -> Page:
        page = self._blank_page()
        if self._at.round < len(self._route.rounds):
            on_page: set[str] = set()
            await self._step(page, on_page)
            try:
                while self._has_room_for_round(page):
                    await self._step(page, on_page)
            except Overflow:
                # Those who are mentioned need not wait for a broadcast to have its turn.
                if self._size_class.overflow != BROADCAST:
                    raise Overflow from None  # With no size, so that it stops at the next class.

        if not await self._ask_still(page) and page.calls_webhooks:
            page.calls_webhooks = False
            page.skips.append(Skip(None, WEBHOOK, Reason.NO_LONGER_TRUE))

        self._number += 1
        page.wording_error = self._routed.wording.error if self._routed.wording else None
        if self._at.round < len(self._route.rounds):
            page.progress = self._at.stored()
        elif self._routed.edited_mentions is not None:
            page.all_mentions = self._routed.edited_mentions.to_json()
        return page

    async def _ask_still(self, page: Page) -> bool:
        """Once, and only when the first recipients are known to fit in this size class."""

        async def payload() -> str:
            return self._event.payload

        if self._is_still_true is None and self._still:
            queries = self._store.queries
            self._is_still_true = await queries.is_still_true(self._still, payload, self._caller)
            if self._is_still_true:
                page.kept_payload = kept_payload(self._event, self._route, is_for_still=True)
        return bool(self._is_still_true)

    def _has_room_for_round(self, page: Page) -> bool:
        """A small event's inbox rows share a page, so that a later event's cannot come between."""
        if self._at.after or self.is_past_inboxes or self._size_class.overflow is None:
            return False
        if self._size_class.overflow == BROADCAST and self.may_be_slow:
            return False
        text = sum(content.size for content in page.variants)
        return page.size <= self._size_class.page_size and text < self._size_class.page_text

    async def _step(self, page: Page, on_page: set[str]) -> None:
        """Puts on the page the next recipients of the round, except those already `on_page`."""
        round_ = self._route.rounds[self._at.round]
        recipients, is_last = await self._read(round_)
        fresh = [
            who
            for who in recipients
            if not (who.was_reached or who.id in round_.excluded or who.id in on_page)
        ]
        fresh.sort(key=_ID)
        most_text = self._size_class.page_text if round_.is_personal else math.inf
        texts = await render_page(round_.render, fresh, most_text)
        if len(texts) < len(fresh):
            recipients = fresh = fresh[: len(texts)]
            is_last = False
        if self._size_class.name == BROADCAST and _is_plain(round_):
            # A broadcast may also have an envelope for a few, whose text may be about them.
            is_one_page = is_last and not self._at.after
            page.has_common_texts = len(recipients) > LARGEST_CHANNEL or not is_one_page
        await self._fill(page, round_, fresh, texts)
        if is_last:
            on_page.update(who.id for who in fresh)
            self._at.round, self._at.after, self._ids = self._at.round + 1, "", None
            self._likely_to_fit = None
        else:
            self._at.after = self._cursor_after(round_, recipients)
            self._likely_to_fit = _size_after(round_, recipients)

    def _cursor_after(self, round_: Round, recipients: Sequence[Recipient]) -> str:
        """Addresses are counted, since a payload's list never changes. Users go in order of id."""
        if isinstance(round_.audience, Addresses):
            return str(int(self._at.after or 0) + len(recipients))
        return max(recipients, key=_ID).id

    def _blank_page(self) -> Page:
        route, is_first = self._route, self._number == 0
        return Page(
            event=self._event,
            number=self._number,
            priority=Priority.CRITICAL if route.critical else self._size_class.priority,
            channel=route.channel,
            workspace=route.workspace,
            sender=route.sender,
            category=route.category,
            history=dict(route.history),
            expires_at=self._after(route.expires_after),
            rows_expire_at=self._after(route.rows_expire_after),
            mentions=route.mentions.to_json() if is_first and route.mentions else None,
            calls_webhooks=is_first and route.calls_webhooks and self._routed.context.has_webhooks,
            post=route.post,
            disclosure=route.disclosure,
            rewrites_message=is_first and self._routed.edited_mentions is not None,
            edited_plain_body=self._routed.edited_plain_body,
        )

    def _after(self, seconds: float | None) -> datetime | None:
        return self._event.starts_at + timedelta(seconds=seconds) if seconds else None

    async def _read(self, round_: Round) -> tuple[list[Recipient], bool]:
        """The next recipients of the round, and whether they are its last."""
        audience = round_.audience
        if isinstance(audience, Addresses):
            return self._read_addresses(audience, round_.medium)

        reading, self._reading = self._reading, None
        if reading is None or reading.call.request.after != self._at.after:
            size = self._likely_to_fit or _first_size(round_)
            reading = await self._ask(round_, audience, self._at.after, size)
        recipients, request = await reading.call.wait(), reading.call.request
        if len(recipients) < reading.size and not request.is_cut_short(recipients):
            return recipients, True
        if self._size_class.name == DIRECT:
            counting = request._replace(size=LARGEST_CHANNEL + 1)
            raise Overflow(await self._store.audience_sizes.ask(counting))
        if self._size_class.overflow is not None:
            raise Overflow
        if _is_plain(round_):
            # PostgreSQL reads these while the daemon puts the last ones through the gate.
            after = self._cursor_after(round_, recipients)
            size = _size_after(round_, recipients)
            self._reading = await self._ask(round_, audience, after, size)
        await trio.lowlevel.checkpoint()
        await give_way()
        return recipients, False

    async def _ask(
        self,
        round_: Round,
        audience: Members | StoredGroup | Users | ComputedGroup,
        after: str,
        likely_to_fit: int,
    ) -> _Reading:
        if can_overflow := self._size_class.overflow is not None:
            size = self._size_class.page_size + 1  # One too many, to learn whether they all fit.
        else:
            size = min(self._store.page_size.size, likely_to_fit)
        if isinstance(audience, Members):
            request = RecipientRequest("channel", size=size)
        elif isinstance(audience, StoredGroup):
            is_everyone = audience.id == "everyone"
            request = RecipientRequest(
                "everyone" if is_everyone else "group", audience.id, size=size
            )
        else:
            ids = await self._listed_ids(audience)
            start = bisect_right(ids, after)
            if can_overflow and len(ids) - start >= size:
                raise Overflow(len(ids) - start)
            request = RecipientRequest("ids", ids=ids[start : start + size])

        may_overlap = round_.may_overlap or self._may_repeat
        request = request._replace(
            after=after,
            channel=self._route.channel,
            workspace=self._route.workspace,
            event_id=self._event.id,
            medium=round_.medium if may_overlap else None,
            most_text=self._size_class.page_text,
            with_attributes=round_.reads_attributes,
            with_names=not _is_plain(round_),
        )
        return _Reading(self._store.recipients.submit(request), size)

    def _read_addresses(self, audience: Addresses, medium: str) -> tuple[list[Recipient], bool]:
        left = audience.given[int(self._at.after or 0) :]
        size = min(self._size_class.page_size, FIRST_PAGE)
        if len(left) > size and self._size_class.overflow:
            raise Overflow(len(left))
        stranger = self._policy.media.addressed[medium].stranger
        people = [each.described(stranger(each.address)) for each in left[:size]]
        return list(map(self._routed.context.settings.reader, people)), len(left) <= size

    async def _listed_ids(self, audience: Users | ComputedGroup) -> Sequence[str]:
        if self._ids is None and isinstance(audience, ComputedGroup):
            workspace = self._route.workspace
            self._ids = await self._store.queries.members(audience, workspace, self._caller)
        elif self._ids is None and isinstance(audience, Users):
            self._ids = sorted(audience.ids)
        return self._ids or ()

    async def _throttled(self, ids: Sequence[str]) -> Set[str]:
        if not (ids and self._route.throttle):
            return frozenset()
        (key_hash, limit, per), event = self._route.throttle, self._event
        asking: Call[ThrottleRequest, set[str]] = Call(
            ThrottleRequest(ids, key_hash, event.id, limit, per, event.starts_at, event.workspace)
        )
        if position := self._at_throttle:
            position.do(partial(self._store.throttles.add, asking))
            if all(each.medium != INBOX for each in self._route.rounds[self._at.round + 1 :]):
                position.end()
        else:
            self._store.throttles.add(asking)
        return set(ids) - await asking.wait()

    async def _fill(
        self, page: Page, round_: Round, fresh: list[Recipient], texts: list[Content | None]
    ) -> None:
        media = self._policy.media
        if not all(texts):
            shown = list(zip(fresh, texts, strict=True))
            skip = skip_inbox if round_.medium == INBOX else media.addressed[round_.medium].skip
            for who in (who for who, text in shown if text is None):
                skip(page, who, Reason.TEMPLATE_FAILED)
            fresh = [who for who, text in shown if text]
        contents = list(filter(None, texts))
        if round_.medium != INBOX:
            # Those who are no user have no id.
            own = {who.id or repr(who): text for who, text in zip(fresh, contents, strict=True)}
            round_ = evolve(round_, render=lambda who: own[who.id or repr(who)])
        context = await context_of(
            self._event,
            self._routed,
            round_,
            fresh,
            self._store,
            self._policy,
            self._may_repeat,
            await self._ask_still(page),
            self._throttled,
        )
        if round_.medium == INBOX:
            await fill_inboxes(page, fresh, contents, context, media)
        else:
            await media.addressed[round_.medium].fill(page, fresh, context)
        if not self._still and round_.waiting.pacing.window and (page.counted or page.arrivals):
            page.kept_payload = kept_payload(self._event, self._route, is_for_still=False)


def _is_plain(round_: Round) -> bool:
    """Whether it gives each person an inbox row with one of a few texts, which is quick to do."""
    return round_.medium == INBOX and not (round_.is_personal or round_.waiting.pacing.window)


def _first_size(round_: Round) -> int:
    return FIRST_PERSONAL_PAGE if round_.is_personal else FIRST_PAGE


def _size_after(round_: Round, recipients: Sequence[Recipient]) -> int:
    """A page may be twice as large as the last. Only plain ones grow past `FIRST_PAGE`."""
    return 2 * len(recipients) if _is_plain(round_) else min(2 * len(recipients), FIRST_PAGE)
