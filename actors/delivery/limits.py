"""The limits that each medium gives its pipeline, and how its free slots are shared out."""

import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import groupby
from math import ceil
from operator import attrgetter

from attrs import evolve, frozen

from storage.delivery.deliveries import BYTES_PER_SLOT
from storage.records import DeliveryQueue, Priority

MOST_IN_AN_HOUR = 1_000_000
# A medium's sends in flight by workspaces' own accounts: in all, and of one workspace.
MOST_OF_ALL_TENANTS, MOST_OF_A_TENANT = 256, 128
# However many proven queues are waiting, about this many share a claim.
MOST_SHARING = 8


def key_share(concurrency: int, shares: int) -> int:
    """The slots that one concurrency key may hold: several even in a small pool, but never all."""
    return max(1, min(concurrency - 1, 4), concurrency // shares)


@frozen(kw_only=True)
class PipelineLimits:
    concurrency: int
    key_concurrency: int
    batch_size: int
    # A batch is in memory until its slowest send ends, so a claim is cut after this much text.
    batch_bytes: int = sys.maxsize
    bytes_per_slot: int = BYTES_PER_SLOT
    max_attempts: int
    retry_base: float
    retry_cap: float
    hourly_limit: int = 0  # Of one kind, from one workspace, to one address. 0 is no limit.
    # Seconds from when a send is due until it expires, if its kind has no `expires_after`.
    stale_after: float | None = None

    @property
    def for_tenants(self) -> "PipelineLimits":
        """Their own accounts have slots apart, so one that hangs holds none of the operator's."""
        return evolve(
            self,
            concurrency=MOST_OF_ALL_TENANTS,
            key_concurrency=MOST_OF_A_TENANT,
            batch_size=MOST_OF_A_TENANT,
        )

    def stale_at(self, due: datetime) -> datetime | None:
        return due + timedelta(seconds=self.stale_after) if self.stale_after else None


def share_out(
    ready: Sequence[DeliveryQueue],
    held: Mapping[DeliveryQueue, int],
    limits: PipelineLimits,
    allowance: Callable[[DeliveryQueue], int | None],
    is_proven: Callable[[DeliveryQueue], bool] = lambda _: False,
) -> dict[DeliveryQueue, int]:
    """How much to claim from each of the `ready` queues, which come in order of their turns.

    Small goes before large, and what is slow holds only its own slots. A queue that `is_proven`
    is not slow, so it takes several sends at a turn, which can then share a call or a connection.
    """
    of_key: Counter[str] = Counter()
    for queue, count in held.items():
        of_key[queue.concurrency_key] += count
    in_all = of_key.total()
    budget = limits.batch_size
    quotas = {}

    by_priority = attrgetter("priority")
    for priority, group in groupby(sorted(ready, key=by_priority), by_priority):
        queues = list(group)
        for position, queue in enumerate(queues):
            free = usable(limits.concurrency, priority) - in_all
            if min(free, budget) <= 0:
                break
            contenders = len(queues) - position
            if is_proven(queue):
                contenders = min(contenders, MOST_SHARING)
            rooms = [
                ceil(budget / contenders),
                free,
                usable(limits.key_concurrency, priority) - of_key[queue.concurrency_key],
            ]
            if limits.key_concurrency < limits.concurrency:
                # Shares as if there were one more queue, so that even many that hang leave room.
                rooms.append(ceil((free - held.get(queue, 0)) / (contenders + 1)))
            if (allowed := allowance(queue)) is not None:
                rooms.append(allowed - of_key[queue.concurrency_key])
            if (quota := min(rooms)) > 0:
                quotas[queue] = quota
                of_key[queue.concurrency_key] += quota
                in_all += quota
                budget -= quota
    return quotas


def usable(slots: int, priority: Priority) -> int:
    """Each step down in priority leaves another sixteenth of the slots to those above it."""
    reserved = ceil(slots * priority / 16)
    return max(1, slots - reserved)
