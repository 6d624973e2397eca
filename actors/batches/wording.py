"""Runs a batch's templates over the payloads that it has kept."""

import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from operator import attrgetter
from typing import TypeVar

from attrs import frozen

from actors.rules import effort
from actors.rules.catalog.envelopes import Envelope
from actors.rules.catalog.kinds import Catalog
from actors.rules.errors import PlanError, TooLong
from actors.rules.planning.batches import batch_envelope, describer_of
from actors.rules.wordings.overlay import WorkspaceWording
from actors.runtime.offload import compute, compute_in_transaction
from storage.batches import joining
from storage.batches.joining import KeptPayload
from storage.batches.records import BatchKey
from storage.connection.database import Connection, Database, QueryTooSlow
from storage.delivery import attachments
from storage.directory import workspaces
from storage.fanout import facts
from storage.records import Content, Recipient, Workspace

T = TypeVar("T")

# Seconds of the processor, for all of the readers whose batches are alike.
TIME_LIMIT = 1
# Seconds for all the batches that are worded together.
LONGEST_STEP = 5


class Outdated(PlanError):
    """The text failed for want of an event that has just been withdrawn, and has yet to leave."""


class Overfull(Exception):
    """The events do not fit in one text, and none of them may be left out."""


@frozen
class BatchText:
    """A batch's templates with its events, ready for any reader."""

    envelope: Envelope
    _settings: Workspace
    wording: WorkspaceWording | None
    _describe: Callable[[Recipient], Recipient] | None  # For readers who are not users.

    def for_each(self, readers: Sequence[Recipient]) -> list[Content]:
        if self._describe:
            readers = [self._settings.reader(self._describe(each)) for each in readers]
        likeness = attrgetter("id" if self.envelope.is_personal else "locale")
        texts = {}
        for alike, reader in {likeness(reader): reader for reader in readers}.items():
            effort.check()
            texts[alike] = self.envelope.render(reader)
        return [texts[likeness(reader)] for reader in readers]

    async def note_error(self, source: Database | Connection, event_id: int) -> None:
        if self.wording and self.wording.error:
            await workspaces.note_wording_error(source, event_id, self.wording.error)


def in_time(batches: Iterable[T]) -> Iterator[T]:
    """Gives up a step whose batches take long to word, so that it is redone with fewer."""
    deadline = time.monotonic() + LONGEST_STEP
    for place, each in enumerate(batches):
        if place and time.monotonic() > deadline:
            raise QueryTooSlow(f"its batches' texts take more than {LONGEST_STEP} s to make")
        yield each


async def word(
    connection: Connection,
    catalog: Catalog,
    key: BatchKey,
    size: int,
    newest: Sequence[int],
    reader: Recipient,
    made: dict[Hashable, BatchText],
    *,
    is_whole: bool = False,
) -> Content:
    """Like `render_batch`, for a message. It also stores the files that the text names.

    Each address of a list has a batch of its own. They share what is in `made`, within one
    transaction, or each of them would read the whole list again.
    """
    alike = key, size, tuple(newest), is_whole
    if not reader.id and (text := made.get(alike)):
        with suppress(PlanError):  # It is dealt with below.
            [content] = await compute_in_transaction(partial(text.for_each, [reader]), size=0)
            await text.note_error(connection, newest[-1])
            return content
    text, [content] = await render_batch(connection, catalog, key, size, newest, [reader], is_whole)
    if not reader.id:
        made.clear()  # Those of one list come together, and each text may be large.
        made[alike] = text
    # The catalog that the event met at fan-out may not have asked for its files.
    for name, file in text.envelope.files.items():
        await attachments.store_bytes(connection, newest[-1], name, file)
    return content


async def render_batch(
    source: Database | Connection,
    catalog: Catalog,
    key: BatchKey,
    size: int,
    newest: Sequence[int],
    readers: Sequence[Recipient],
    is_whole: bool = False,
    unstored: Sequence[KeptPayload] = (),
) -> tuple[BatchText, list[Content]]:
    """The text for each reader, of a batch with `size` events. Raises `PlanError`.

    Where it would leave out the oldest events, one that `is_whole` raises `Overfull`.
    """
    payloads = await joining.payloads(source, newest, unstored)
    if is_whole and 0 < len(payloads) < size:
        if await joining.any_withdrawn(source, newest):
            raise Outdated("an event of the batch has been withdrawn")
        raise Overfull
    settings = (await workspaces.settings(source, [key.workspace]))[key.workspace]
    wording = await _wording(source, catalog, key, settings)
    rule = catalog.rule(key.kind, key.envelope)
    if rule and (rule.reads_attributes or (wording and wording.reads_attributes(rule))):
        readers = await facts.with_attributes(source, readers)

    def texts_of(
        shown: Sequence[str], own: WorkspaceWording | None
    ) -> tuple[BatchText, list[Content]]:
        try:
            envelope = batch_envelope(catalog, key, shown, size, settings.brand, own)
            describe = describer_of(rule, shown[-1]) if rule and not readers[0].id else None
            text = BatchText(envelope, settings, wording, describe)
            return text, text.for_each(readers)
        except TooLong:  # One person's long texts must not cost everyone the whole message.
            if len(shown) == 1:
                raise
            if is_whole:
                raise Overfull from None
        return texts_of(shown[len(shown) // 2 :], own)

    def render() -> tuple[BatchText, list[Content]]:
        if wording:
            with effort.TimeLimit(TIME_LIMIT):
                return texts_of(payloads, wording)
            wording.error = f"the batch's text takes more than {TIME_LIMIT} s to make"
        with effort.TimeLimit(TIME_LIMIT):
            return texts_of(payloads, None)
        raise PlanError(f"the batch's text takes more than {TIME_LIMIT} s to make")

    offload = compute if isinstance(source, Database) else compute_in_transaction
    try:
        text, texts = await offload(render, size=sum(map(len, payloads)))
    except PlanError as error:
        if await joining.any_withdrawn(source, newest):
            raise Outdated(str(error)) from error
        raise
    await text.note_error(source, newest[-1])
    return text, texts


async def _wording(
    source: Database | Connection, catalog: Catalog, key: BatchKey, settings: Workspace
) -> WorkspaceWording | None:
    if not (key.workspace and key.kind and catalog.is_editable(key.kind)):
        return None
    [stored] = await workspaces.wordings(source, [(key.workspace, key.kind)])
    kind = catalog.kinds[key.kind]
    return WorkspaceWording(catalog, kind, settings, stored, key.workspace) if stored else None
