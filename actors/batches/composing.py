"""Makes the message of a released batch, afresh for each attempt.

So what is retracted or erased meanwhile stays out, unless a provider must be sent the same bytes.
A message may leave out only what the inbox has, so a batch that does not fit in one is split first.
"""

from collections.abc import Hashable, Sequence
from typing import Any, ClassVar, Protocol
from uuid import UUID

import structlog
from attrs import evolve

from actors.batches.checking import Checked, check, items_of
from actors.batches.wording import BatchText, Outdated, Overfull, in_time, word
from actors.rules.catalog.kinds import Catalog
from actors.rules.errors import PlanError
from actors.rules.planning.batches import lists_events
from actors.rules.policy.gate import Reason
from actors.rules.policy.summaries import WITHDRAWN, Message
from actors.runtime.peers import Peers
from storage.batches import releasing
from storage.batches.records import EVENTS_SHOWN, Batch, Item, Purpose
from storage.batches.splitting import split
from storage.connection.database import Connection
from storage.records import INBOX, Address, Content, Delivery, Outcome, Recipient, Verdict
from supervision.yielding import give_way

log = structlog.get_logger()

# Of the body of each inbox row, in a message that lists several.
LONGEST_EXCERPT = 1000
LISTS = (Purpose.QUIET_HOURS, Purpose.UNREAD, Purpose.DIGEST)
BEING_REWRITTEN = Outcome(Verdict.DEFERRED, "being_rewritten", retry_after=1)

Composed = tuple[Delivery[Any], Outcome | None]


class Composer(Protocol):
    """A medium, as far as composing goes."""

    longest_body: ClassVar[int]
    splits_batches: ClassVar[bool]

    def address_hash(self, batch: Batch, who: Recipient) -> UUID | None: ...

    def reader(self, delivery: Delivery[Any], who: Recipient) -> Recipient: ...

    def parts(self, purpose: Purpose, items: Sequence[Item]) -> Sequence[Sequence[Item]]: ...

    def with_members(self, content: Content, items: Sequence[Item]) -> Content: ...

    def excerpt(self, purpose: Purpose, items: Sequence[Item]) -> Sequence[Item]: ...

    def compose(self, delivery: Delivery[Any], message: Message) -> Delivery[Any]: ...


async def compose(
    connection: Connection, sends: Sequence[Delivery[Any]], medium: Composer, peers: Peers
) -> list[Composed]:
    catalog = peers.catalog.value
    ids = {send.batch_id for send in sends if send.batch_id}
    ours, left_to_peers = await check(connection, ids, catalog, peers, medium.address_hash)
    checked = {each.batch.id: each for each in ours}
    wanted = [each for each in checked.values() if each.wanted]
    # If none is left, the delivery's own error says why.
    await releasing.remove(
        connection, [gone for each in wanted for gone in each.removals(each.dropped)]
    )
    composed: list[Composed] = []
    for send in sends:
        found = checked.get(send.batch_id or 0)
        if found and (surplus := _surplus(send, found, medium, catalog)):
            composed.append((send, await split(connection, send, surplus)))
    were_split = {send.batch_id for send, _ in composed}
    wanted = [each for each in wanted if each.batch.id not in were_split]
    messages = await _messages(connection, wanted, medium)

    made: dict[Hashable, BatchText] = {}
    for send in in_time(each for each in sends if each.batch_id not in were_split):
        await give_way()
        found = checked.get(send.batch_id or 0)
        if send.batch_id in left_to_peers:
            composed.append((send, Outcome(Verdict.DEFERRED, "left_to_another_daemon")))
        elif found is None or not found.wanted:
            reasons = (
                [reason for _, reason in found.dropped if reason != WITHDRAWN] if found else []
            )
            composed.append((send, Outcome(Verdict.CANCELLED, max(reasons, default=WITHDRAWN))))
        elif (key := found.batch.key).envelope and not catalog.rule(key.kind, key.envelope):
            # It fails, and keeps its members, so that a retry can send it with a mended catalog.
            composed.append((send, Outcome(Verdict.DROP, Reason.KIND_REMOVED)))
        else:
            message = messages[found.batch.id]
            composed.append(await _compose(connection, send, found, message, medium, catalog, made))
    return composed


def _may_split(send: Delivery[Any], medium: Composer) -> bool:
    """What is frozen for a provider keeps its members, since it may have gone with them."""
    return medium.splits_batches and not send.target.batch_key


def _must_list_all(batch: Batch, items: Sequence[Item], catalog: Catalog) -> bool:
    if batch.key.purpose is not Purpose.BATCH or all(item.is_in_inbox for item in items):
        return False
    rule = catalog.rule(batch.key.kind, batch.key.envelope)
    return rule is not None and lists_events(rule)


def _surplus(
    send: Delivery[Any], checked: Checked, medium: Composer, catalog: Catalog
) -> list[list[int]]:
    """The events of each further message that the batch needs. This one keeps the newest event."""
    if not _may_split(send, medium) or len(items := items_of(checked.wanted)) < 2:
        return []
    parts = medium.parts(checked.batch.key.purpose, items)
    most = EVENTS_SHOWN if _must_list_all(checked.batch, items, catalog) else len(items)
    pieces = [part[at : at + most] for part in parts for at in range(0, len(part), most)]
    pieces.sort(key=lambda piece: piece[-1].event_id)
    return [[item.event_id for item in piece] for piece in pieces[:-1]]


async def _messages(
    connection: Connection, checked: Sequence[Checked], medium: Composer
) -> dict[int, Message]:
    items = {each.batch.id: items_of(each.wanted) for each in checked}
    shown = {
        each.batch.id: medium.excerpt(each.batch.key.purpose, items[each.batch.id])
        for each in checked
    }
    messages = {}
    for is_list in (True, False):
        if not (
            alike := [each for each in checked if (each.batch.key.purpose in LISTS) is is_list]
        ):
            continue
        asked = [
            (
                item,
                each.batch.recipient,
                LONGEST_EXCERPT if is_list and item.is_in_inbox else medium.longest_body,
            )
            for each in alike
            for item in shown[each.batch.id]
        ]
        texts = await releasing.texts(connection, asked, with_html=not is_list)
        for each in alike:
            batch = each.batch
            cells = {each.gate.cell(each.wants, g.category, batch.key.medium) for g in each.wanted}
            messages[batch.id] = Message(
                batch=batch,
                reader=each.who,
                items=items[batch.id],
                shown=[
                    (item, text)
                    for item in shown[batch.id]
                    if (text := texts.get((item.event_id, item.variant, batch.recipient)))
                ],
                is_weekly="weekly" in cells,
            )
    return messages


async def _compose(
    connection: Connection,
    send: Delivery[Any],
    checked: Checked,
    message: Message,
    medium: Composer,
    catalog: Catalog,
    made: dict[Hashable, BatchText],
) -> Composed:
    if not message.shown or any(text.is_stale for _, text in message.shown):
        return send, BEING_REWRITTEN
    key, members = checked.batch.key, [each for group in checked.wanted for each in group.members]
    expiries = [member.expires_at for member in members if member.expires_at]
    send = evolve(
        send,
        event_id=message.items[-1].event_id,
        workspace=key.workspace,
        brand=checked.settings.brand.over(catalog.brand),
        expires_at=max(expiries) if len(expiries) == len(members) else send.expires_at,
    )
    if key.purpose is not Purpose.BATCH or (key.envelope or "").startswith(INBOX):
        return medium.compose(send, message), None

    newest = sorted(member.event_id for member in members)[-EVENTS_SHOWN:]
    reader = medium.reader(send, checked.who)
    is_whole = _may_split(send, medium) and _must_list_all(checked.batch, message.items, catalog)
    try:
        content = await word(
            connection, catalog, key, len(members), newest, reader, made, is_whole=is_whole
        )
    except Overfull:
        return send, await split(connection, send, [newest[: len(newest) // 2]])
    except PlanError as error:
        if isinstance(error, Outdated):
            return send, BEING_REWRITTEN
        is_frozen = isinstance(send.target, Address) and send.target.batch_key
        if is_frozen and (send.unconfirmed_attempts or len(members) >= checked.batch.size):
            # Its provider gets the bytes that it had. Unless a call got no answer, they must
            # quote nothing that has left.
            target = evolve(send.target, has_only_frozen_text=True)
            return evolve(medium.compose(send, message), target=target), None
        log.warning("batch template failed", kind=key.kind, event_id=newest[-1], error=str(error))
        return send, Outcome(Verdict.DROP, Reason.TEMPLATE_FAILED, str(error))
    content = medium.with_members(content, message.items)
    return evolve(send, content=content, event_id=newest[-1]), None
