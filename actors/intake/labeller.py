"""Writes on each domain event what only the catalog knows, before anything may claim it.

A claim needs the dedup key, to keep events with one key apart. Erasure needs the key, the
addressee, the sender and the channel, to find an event that is scheduled for later, or has failed.
A critical event leaves its workspace's partition here, for one that has slots of its own.
"""

import structlog
import trio

from actors.rules.catalog.parser import Catalog
from actors.rules.errors import PlanError
from actors.rules.parsing.payloads import parse_payload
from actors.rules.planning.plans import origin
from actors.rules.planning.targets import sole_addressee
from actors.runtime.faults import INTERNAL_ERROR, log_fault
from actors.runtime.messages import Due
from actors.runtime.offload import compute, owner
from actors.runtime.peers import Peers
from storage.connection.database import Database
from storage.fanout import events
from storage.fanout.events import Label, Unlabelled
from supervision.mailbox import Mailbox

log = structlog.get_logger()

LABELS_PER_STEP = 200
# Seconds of rendering keys, after which the rest of a batch is left for the next.
LONGEST_BATCH = 0.05


async def label_events(database: Database, peers: Peers, intake: Mailbox[Due], size: int) -> bool:
    """Labels one batch. True if there may be more."""
    owner.set("labels")  # Every partition waits for this task, so it queues behind none of them.
    catalog = peers.catalog.value
    critical = [name for name, kind in catalog.kinds.items() if kind.critical]
    batch = await events.unlabelled(database, size, critical, peers.kinds_left)
    left = await peers.take_kinds({each.kind for each in batch if not catalog.knows(each.kind)})
    if left or catalog is not peers.catalog.value:
        return True  # The next batch is chosen by what is known now.
    labels, deadline = [], trio.current_time() + LONGEST_BATCH
    for event in batch:
        is_critical, length = event.kind in critical, len(event.payload)
        labels.append(await compute(_label, catalog, event, is_critical, size=length))
        if trio.current_time() > deadline:
            break
    for queue, since in await events.label(database, labels) if labels else ():
        intake.offer(Due(queue, since))
    return bool(labels)


def _label(catalog: Catalog, event: Unlabelled, is_critical: bool) -> Label:
    key = addressee = cause = sender = channel = None
    try:
        payload = parse_payload(event.payload)
        sender, channel = origin(catalog, event.kind, payload)
        key = None if event.has_key else catalog.dedup_key(event.kind, payload)
    except Exception as error:  # A poison event fails alone.
        cause = (
            str(error) if isinstance(error, PlanError) else f"{INTERNAL_ERROR}: {log_fault(error)}"
        )
        log.warning("event failed", event_id=event.id, kind=event.kind, error=cause)
    if event.is_scheduled or cause is not None:
        addressee = sole_addressee(catalog, event.kind, event.payload)
    is_sensitive = catalog.is_sensitive(event.kind)
    return Label(
        event.id,
        event.partition,
        key,
        is_critical,
        is_sensitive,
        addressee,
        cause,
        sender,
        channel,
        is_blind=not catalog.knows(event.kind),
    )
