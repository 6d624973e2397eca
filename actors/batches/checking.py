"""Checks batches again, by the same rules when they come due and before each attempt to send."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from uuid import UUID

from attrs import frozen

from actors.rules.catalog.kinds import Catalog
from actors.rules.policy.gate import Gate
from actors.rules.policy.preferences import Preferences, preferences_of
from actors.rules.policy.summaries import WITHDRAWN, why_dropped
from actors.runtime.peers import Peers
from storage.batches import releasing
from storage.batches.records import Batch, Group, Item
from storage.batches.releasing import Removal
from storage.connection.database import Connection
from storage.directory import workspaces
from storage.fanout import facts
from storage.records import Priority, Recipient, Workspace
from supervision.yielding import give_way

# The hash of the address that a batch would go to, if its medium has addresses.
AddressHash = Callable[[Batch, Recipient], UUID | None]


@frozen(kw_only=True)
class Checked:
    batch: Batch
    who: Recipient
    wants: Preferences
    gate: Gate
    settings: Workspace
    wanted: list[Group]
    dropped: list[tuple[Group, str]]

    def removals(self, groups: Iterable[tuple[Group, str | None]]) -> list[Removal]:
        """Takes members out of the batch. Those with a reason are recorded as skipped."""
        batch = self.batch
        return [
            Removal(
                member.event_id,
                batch.recipient,
                batch.key.medium,
                None if reason == WITHDRAWN else reason,
                batch.is_user,
            )
            for group, reason in groups
            for member in group.members
        ]


def items_of(groups: Iterable[Group]) -> list[Item]:
    """Oldest first. Events that share an inbox row are one item."""
    items = {item for group in groups for item in group.items}
    return sorted(items, key=lambda item: item.event_id)


def size_of(groups: Iterable[Group]) -> int:
    return sum(len(group.members) for group in groups)


async def check(
    connection: Connection,
    ids: Collection[int],
    catalog: Catalog,
    peers: Peers,
    hash_of: AddressHash,
) -> tuple[list[Checked], set[int]]:
    """Returns too the ids of those that it has not checked, since they are left to a peer."""
    batches, now = await releasing.batches(connection, ids)
    if now is None:
        return [], set()
    left_to_peers = await peers.take_batches(
        connection, {each.id: each.key for each in batches}, catalog
    )
    batches = [each for each in batches if each.id not in left_to_peers]
    groups = await releasing.groups(connection, ids)
    people = await _people(connection, batches)
    stored = await workspaces.settings(connection, {each.key.workspace for each in batches})
    hashes = {}
    for batch in batches:
        await give_way()
        hashes[batch.id] = hash_of(batch, people[batch.id])
    mailboxes = {(found, each.key.workspace) for each in batches if (found := hashes[each.id])}
    unsubscribed = await releasing.unsubscribed(connection, mailboxes)

    checked = []
    for batch in batches:
        await give_way()
        who, address_hash = people[batch.id], hashes[batch.id]
        wants, settings = preferences_of(who), stored[batch.key.workspace]
        gate = Gate(
            now=now,
            has_waited=True,
            critical=batch.priority is Priority.CRITICAL,
            defaults=catalog.defaults.in_workspace(settings.defaults),
        )
        left = unsubscribed.get((address_hash, batch.key.workspace), ()) if address_hash else ()
        verdicts = [
            (group, why_dropped(batch, group, who, wants, gate, left))
            for group in groups.get(batch.id, ())
        ]
        checked.append(
            Checked(
                batch=batch,
                who=who,
                wants=wants,
                gate=gate,
                settings=settings,
                wanted=[group for group, reason in verdicts if reason is None],
                dropped=[(group, reason) for group, reason in verdicts if reason],
            )
        )
    return checked, left_to_peers


async def _people(connection: Connection, batches: Collection[Batch]) -> Mapping[int, Recipient]:
    users = defaultdict(set)
    for batch in batches:
        if batch.is_user:
            users[batch.key.workspace].add(batch.recipient)
    found = await facts.people(connection, users)
    return {
        batch.id: found[batch.key.workspace, batch.recipient] if batch.is_user else Recipient("")
        for batch in batches
    }
