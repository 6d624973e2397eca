"""Shares a pool's free slots among its queues: small before large, and slow holds only its own."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from math import ceil

from actors.delivery.limits import PipelineLimits
from storage.records import DeliveryQueue, Priority


def share_out(
    ready: Sequence[DeliveryQueue],
    held: Mapping[DeliveryQueue, int],
    limits: PipelineLimits,
    allowance: Callable[[DeliveryQueue], int | None],
) -> dict[DeliveryQueue, int]:
    """How much to claim from each of the `ready` queues, which come in order of their turns."""
    of_key: Counter[str] = Counter()
    for queue, count in held.items():
        of_key[queue.concurrency_key] += count
    in_all = of_key.total()
    budget = limits.batch_size
    quotas = {}

    for priority, group in groupby(sorted(ready, key=_priority), _priority):
        queues = list(group)
        for position, queue in enumerate(queues):
            contenders = len(queues) - position
            free = _usable(limits.concurrency, priority) - in_all
            rooms = [
                ceil(budget / contenders),
                free,
                _usable(limits.key_concurrency, priority) - of_key[queue.concurrency_key],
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


def _priority(queue: DeliveryQueue) -> Priority:
    return queue.priority


def _usable(slots: int, priority: Priority) -> int:
    """Each step down in priority leaves another sixteenth of the slots to those above it."""
    reserved = ceil(slots * priority / 16)
    return max(1, slots - reserved)
