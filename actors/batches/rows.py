"""Inbox rows that count several events: an event joins the unread one, or leaves it again.

The text is made while the batch is locked, so no daemon can write one that misses a member.
"""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import structlog
from attrs import evolve

from actors.batches.joining import Cohort, cohorts_of, without_batch
from actors.batches.wording import Outdated, in_time, word
from actors.rules.catalog.kinds import Catalog
from actors.rules.errors import PlanError
from actors.rules.policy.gate import Reason
from actors.rules.policy.summaries import and_more
from storage.batches import joining, rows
from storage.batches.joining import Joining, Open, Opening
from storage.batches.records import EVENTS_SHOWN, BatchKey, Purpose, State
from storage.batches.rows import Place
from storage.connection.database import Connection
from storage.fanout import facts
from storage.fanout.pages import Page, Skip, add_skips
from storage.records import INBOX, Content, Recipient

log = structlog.get_logger()


class _Grown(NamedTuple):
    """Some of a cohort's users, and what their rows now stand for."""

    cohort: Cohort
    users: Sequence[str]
    size: int
    newest: Sequence[int]

    @classmethod
    def of(cls, cohort: Cohort, users: Sequence[str], before: State) -> "_Grown":
        ids = sorted([*(before.newest or ()), *(each.event_id for each in cohort.members)])
        return cls(cohort, users, before.size + len(cohort.arrivals), ids[-EVENTS_SHOWN:])

    @property
    def state(self) -> State:
        return State(size=self.size, newest=self.newest)


async def join_rows(connection: Connection, pages: Sequence[Page], catalog: Catalog) -> None:
    """Replaces each recipient's unread row by one that counts the new events too."""
    if not (cohorts := cohorts_of(each for page in pages for each in page.counted.items())):
        return
    found = await joining.lock_open(connection, [(each.key, each.recipients) for each in cohorts])
    all_ids = [id_ for batches in found for each in batches for id_ in each.ids]
    unread = await rows.take_unread(connection, all_ids)

    grown, openings, joinings = [], [], []
    for cohort, batches in zip(cohorts, found, strict=True):
        going_on = [kept for each in batches if (kept := _only(each, unread)).ids]
        for each in going_on:
            grown.append(_Grown.of(cohort, each.recipients, each.state))
            joinings.append(Joining(each._replace(state=grown[-1].state), INBOX, cohort.members))
        if users := without_batch(cohort, going_on):
            grown.append(_Grown.of(cohort, users, State()))
            terms = cohort.arrivals[0].terms
            openings.append(Opening(users, cohort.key, terms, grown[-1].state, cohort.members))
    await rows.close(connection, [id_ for id_ in all_ids if id_ not in unread])
    await joining.write(connection, openings, joinings)
    await _show(connection, grown, pages, catalog)


def _only(batches: Open, wanted: Container[int]) -> Open:
    pairs = [
        pair for pair in zip(batches.recipients, batches.ids, strict=True) if pair[1] in wanted
    ]
    return Open([user for user, _ in pairs], [id_ for _, id_ in pairs], batches.state)


async def leave_rows(
    connection: Connection, catalog: Catalog, limit: int, after: Place, is_plain: bool = False
) -> Place | None:
    """Takes out of their batches some events that are gone, and makes each row's text again.

    A text that `is_plain` is made without the batch's templates.
    """
    reached, shrunk = await rows.leave(connection, limit, after)
    reworded = {}
    for each in in_time(shrunk):
        key = BatchKey(INBOX, Purpose.BATCH, each.workspace, each.kind, each.envelope)
        if is_plain:
            plain = await _plain(connection, catalog, each.size, each.newest[-1], each.users)
            texts = await _stored(connection, each.newest[-1], each.size, plain)
        else:
            readers = await facts.people(connection, {each.workspace: each.users})
            state = State(size=each.size, newest=each.newest)
            texts = await _texts(connection, catalog, key, state, list(readers.values()))
        for variant, users in texts.items():
            reworded[each.row_event_id, each.newest[-1], variant] = users
    if reached:
        await rows.reword(connection, reworded)
    return reached


async def _texts(
    connection: Connection,
    catalog: Catalog,
    key: BatchKey,
    state: State,
    readers: Sequence[Recipient],
) -> dict[int, list[str]]:
    """Words the rows, and stores their texts under the newest event."""
    users, newest = [reader.id for reader in readers], state.newest or ()
    try:
        worded = await word(connection, catalog, key, state.size, newest, readers)
        texts = dict(zip(users, worded, strict=True))
    except Outdated:  # The text is made again when that event leaves.
        texts = await rows.own_texts(connection, newest[-1], users)
    except PlanError as error:
        # The row must still be shown, and must not go on quoting an event that has left.
        log.warning("batch template failed", kind=key.kind, event_id=newest[-1], error=str(error))
        texts = await _from_newest_alone(connection, catalog, key, state.size, newest[-1], readers)
        skips = [(newest[-1], Skip(user, INBOX, Reason.TEMPLATE_FAILED)) for user in users]
        await add_skips(connection, skips)
    return await _stored(connection, newest[-1], state.size, texts)


async def _stored(
    connection: Connection, event_id: int, size: int, texts: Mapping[str, Content]
) -> dict[int, list[str]]:
    """Returns the texts' users, by variant."""
    alike = defaultdict(list)
    for user, content in texts.items():
        alike[content].append(user)
    variants = await rows.add_texts(connection, event_id, size, list(alike))
    return dict(zip(variants, alike.values(), strict=True))


async def _from_newest_alone(
    connection: Connection,
    catalog: Catalog,
    key: BatchKey,
    size: int,
    event_id: int,
    readers: Sequence[Recipient],
) -> dict[str, Content]:
    """Texts that still have the right count. Older events lack a field that was not named then."""
    users = [reader.id for reader in readers]
    with suppress(PlanError):
        worded = await word(connection, catalog, key, size, [event_id], readers)
        return dict(zip(users, worded, strict=True))
    return await _plain(connection, catalog, size, event_id, users)


async def _plain(
    connection: Connection, catalog: Catalog, size: int, event_id: int, users: Sequence[str]
) -> dict[str, Content]:
    """What the newest event says by itself, and how many more there are."""
    texts = await rows.own_texts(connection, event_id, users)
    for user, text in texts.items():
        others = and_more(size - 1, catalog.wording.words(text.locale))
        texts[user] = evolve(text, title=" ".join([text.title, *others]))
    return texts


async def _show(
    connection: Connection, grown: Sequence[_Grown], pages: Sequence[Page], catalog: Catalog
) -> None:
    readers_by_event = {page.event.id: page.readers for page in pages}
    shown: dict[tuple[int, int, str | None], list[str]] = defaultdict(list)
    for cohort, users, size, newest in in_time(grown):
        latest = cohort.arrivals[-1].member
        readers = readers_by_event[latest.event_id]
        if size == 1 and latest.variant is not None:
            texts = {latest.variant: list(users)}
        else:
            people = [readers[user].who for user in users]
            texts = await _texts(
                connection, catalog, cohort.key, State(size=size, newest=newest), people
            )
        for variant, alike in texts.items():
            for user in alike:
                shown[newest[-1], variant, readers[user].kept_on_row].append(user)
    await rows.show(connection, shown)
