"""Inbox rows that count several events: an event joins the unread one, or leaves it again.

A page's transaction runs no template. Its rows' texts are made beforehand, for the batches as they
stand. If one has changed by the time it is locked, the page is done again with a new text, so no
daemon can write one that misses a member.
"""

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import structlog
from attrs import evolve

from actors.batches.joining import Cohort, cohorts_of, without_batch
from actors.batches.wording import Outdated, in_time, render_batch
from actors.rules.catalog.kinds import Catalog
from actors.rules.errors import PlanError
from actors.rules.policy.gate import Reason
from actors.rules.policy.summaries import and_more
from storage.batches import joining, rows
from storage.batches.joining import Joining, KeptPayload, Open, Opening
from storage.batches.records import EVENTS_SHOWN, BatchKey, Purpose, State
from storage.batches.rows import Place
from storage.connection.database import Connection, Database
from storage.fanout import facts
from storage.fanout.pages import Page, Skip, add_skips
from storage.records import INBOX, Content, Recipient

log = structlog.get_logger()


class Row(NamedTuple):
    """What some users' rows stand for, which is all that their text depends on but the reader."""

    key: BatchKey
    size: int
    newest: tuple[int, ...]

    @property
    def state(self) -> State:
        return State(size=self.size, newest=self.newest)


Readers = Sequence[tuple[Row, Sequence[Recipient]]]


class Unworded(Exception):
    """The batches are not as they were foreseen, and these rows have no text."""

    def __init__(self, rows: Readers) -> None:
        self.rows = rows


class _Text(NamedTuple):
    """Without `content`, the newest event's own text stands in. `is_plain` adds the count to it."""

    content: Content | None = None
    is_plain: bool = False
    has_failed: bool = False


class RowTexts:
    """Texts that have been made, to be stored. `unstored` has the payloads of their new events."""

    def __init__(self, catalog: Catalog, unstored: Sequence[KeptPayload] = ()) -> None:
        self.made: dict[Row, dict[str, _Text]] = defaultdict(dict)
        self._catalog = catalog
        self._unstored = unstored

    async def make(self, source: Database | Connection, wanted: Readers) -> None:
        for row, readers in in_time(wanted):
            texts = await self._texts(source, row, readers)
            self.made[row].update(zip((reader.id for reader in readers), texts, strict=True))

    async def _texts(
        self, source: Database | Connection, row: Row, readers: Sequence[Recipient]
    ) -> list[_Text]:
        async def render(events: Sequence[int]) -> list[Content]:
            terms = self._catalog, row.key, row.size, events, readers
            return (await render_batch(source, *terms, unstored=self._unstored))[1]

        try:
            return list(map(_Text, await render(row.newest)))
        except Outdated:  # The text is made again when that event leaves.
            return [_Text()] * len(readers)
        except PlanError as error:
            kind, event_id = row.key.kind, row.newest[-1]
            log.warning("batch template failed", kind=kind, event_id=event_id, error=str(error))
        # The row must still be shown with the right count, and must not go on quoting an event that
        # has left. Older events may lack a field that the catalog did not name then.
        with suppress(PlanError):
            return [_Text(each, has_failed=True) for each in await render(row.newest[-1:])]
        return [_Text(is_plain=True, has_failed=True)] * len(readers)

    async def store(
        self, connection: Connection, row: Row, users: Sequence[str]
    ) -> dict[int, list[str]]:
        """Stores the users' texts under the newest event, and returns the users by variant."""
        made, event_id = self.made[row], row.newest[-1]
        contents = {user: content for user in users if (content := made[user].content)}
        if lacking := [user for user in users if user not in contents]:
            for user, own in (await rows.own_texts(connection, event_id, lacking)).items():
                others = and_more(row.size - 1, self._catalog.wording.words(own.locale))
                title = " ".join([own.title, *others]) if made[user].is_plain else own.title
                contents[user] = evolve(own, title=title)
        if failed := [user for user in users if made[user].has_failed]:
            skips = [(event_id, Skip(user, INBOX, Reason.TEMPLATE_FAILED)) for user in failed]
            await add_skips(connection, skips)
        alike = defaultdict(list)
        for user, content in contents.items():
            alike[content].append(user)
        variants = await rows.add_texts(connection, event_id, row.size, list(alike))
        return dict(zip(variants, alike.values(), strict=True))


class _Grown(NamedTuple):
    """Some of a cohort's users, the batches that they had, and what their rows now stand for."""

    cohort: Cohort
    users: Sequence[str]
    before: Open | None
    row: Row

    @property
    def own_variant(self) -> int | None:
        """A row of one event has that event's own text, which its page stores."""
        return self.cohort.members[-1].variant if self.row.size == 1 else None


async def foresee_rows(database: Database, pages: Sequence[Page]) -> Readers:
    """The rows that `join_rows` will want texts for, unless their batches change first."""
    cohorts = _cohorts(pages)
    found = await joining.find_unread(database, [(each.key, each.recipients) for each in cohorts])
    return _readers(list(_grow(cohorts, found)), pages)


async def join_rows(connection: Connection, pages: Sequence[Page], texts: RowTexts) -> None:
    """Replaces each recipient's unread row by one that counts the new events too."""
    if not (cohorts := _cohorts(pages)):
        return
    found = await joining.lock_open(connection, [(each.key, each.recipients) for each in cohorts])
    all_ids = [id_ for batches in found for each in batches for id_ in each.ids]
    unread = await rows.take_unread(connection, all_ids)
    going_on = [
        [kept for each in batches if (kept := _only(each, unread)).ids] for batches in found
    ]
    grown = list(_grow(cohorts, going_on))
    if unworded := [
        (row, readers)
        for row, readers in _readers(grown, pages)
        if any(reader.id not in texts.made[row] for reader in readers)
    ]:
        raise Unworded(unworded)

    openings, joinings = [], []
    for cohort, users, before, row in grown:
        if before:
            joinings.append(Joining(before._replace(state=row.state), INBOX, cohort.members))
        else:
            terms = cohort.arrivals[0].terms
            openings.append(Opening(users, cohort.key, terms, row.state, cohort.members))
    await rows.close(connection, [id_ for id_ in all_ids if id_ not in unread])
    await joining.write(connection, openings, joinings)
    await _show(connection, grown, pages, texts)


def _cohorts(pages: Sequence[Page]) -> list[Cohort]:
    return cohorts_of(each for page in pages for each in page.counted.items())


def _only(batches: Open, wanted: Container[int]) -> Open:
    pairs = [
        pair for pair in zip(batches.recipients, batches.ids, strict=True) if pair[1] in wanted
    ]
    return Open([user for user, _ in pairs], [id_ for _, id_ in pairs], batches.state)


def _grow(cohorts: Sequence[Cohort], unread: Sequence[Sequence[Open]]) -> Iterator[_Grown]:
    def row(cohort: Cohort, before: State) -> Row:
        ids = sorted([*(before.newest or ()), *(each.event_id for each in cohort.members)])
        return Row(cohort.key, before.size + len(cohort.arrivals), tuple(ids[-EVENTS_SHOWN:]))

    for cohort, batches in zip(cohorts, unread, strict=True):
        for each in batches:
            yield _Grown(cohort, each.recipients, each, row(cohort, each.state))
        if users := without_batch(cohort, batches):
            yield _Grown(cohort, users, None, row(cohort, State()))


def _readers(grown: Sequence[_Grown], pages: Sequence[Page]) -> Readers:
    by_event = {page.event.id: page.readers for page in pages}
    return [
        (each.row, [readers[user].who for user in each.users])
        for each in grown
        if each.own_variant is None and (readers := by_event[each.cohort.members[-1].event_id])
    ]


async def _show(
    connection: Connection, grown: Sequence[_Grown], pages: Sequence[Page], texts: RowTexts
) -> None:
    by_event = {page.event.id: page.readers for page in pages}
    shown: dict[tuple[int, int, str | None], list[str]] = defaultdict(list)
    for each in grown:
        readers = by_event[each.cohort.members[-1].event_id]
        variants: Mapping[int, Sequence[str]]
        if each.own_variant is None:
            variants = await texts.store(connection, each.row, each.users)
        else:
            variants = {each.own_variant: each.users}
        for variant, users in variants.items():
            for user in users:
                shown[each.row.newest[-1], variant, readers[user].kept_on_row].append(user)
    await rows.show(connection, shown)


async def leave_rows(
    connection: Connection, catalog: Catalog, limit: int, after: Place, is_plain: bool = False
) -> Place | None:
    """Takes out of their batches some events that are gone, and makes each row's text again.

    A text that `is_plain` is made without the batch's templates.
    """
    reached, shrunk = await rows.leave(connection, limit, after)
    texts, reworded = RowTexts(catalog), {}
    for each in in_time(shrunk):
        key = BatchKey(INBOX, Purpose.BATCH, each.workspace, each.kind, each.envelope)
        row = Row(key, each.size, tuple(each.newest))
        if is_plain:
            texts.made[row] = dict.fromkeys(each.users, _Text(is_plain=True))
        else:
            readers = await facts.people(connection, {each.workspace: each.users})
            await texts.make(connection, [(row, list(readers.values()))])
        for variant, users in (await texts.store(connection, row, each.users)).items():
            reworded[each.row_event_id, row.newest[-1], variant] = users
    if reached:
        await rows.reword(connection, reworded)
    return reached
