"""The one check that every send passes after its last wait, whatever its medium."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any

from attrs import evolve

from actors.delivery.attempts import CLAIM_LOST, Batch, Checked
from actors.delivery.limits import PipelineLimits
from actors.rules.policy.gate import Reason
from storage.connection.database import Database
from storage.delivery import deliveries, hourly_limits
from storage.delivery.hourly_limits import HOURLY_LIMIT
from storage.records import Address, Delivery, Outcome, Verdict, Webhook

# Gives back each delivery, with what stops it. Only those that it passes reach the next step.
Step = Callable[[Batch], Awaitable[Sequence[Checked]]]
# Whether the fence lets a medium send to this user, at this address or URL.
MaySend = Callable[[str | None, str | None], bool]

# All that wait come due when one place does, so without this each place would wake them all.
SHORTEST_HOURLY_WAIT = 60.0

NOT_ALLOWED_HERE = Outcome(Verdict.CANCELLED, Reason.NOT_ALLOWED_HERE)
TOO_SLOW = Outcome(Verdict.RETRY, "query_too_slow", "it could not be checked before sending")


class LastCheck:
    """A new reason not to send is a new step here. A step must be safe to take twice."""

    def __init__(
        self,
        database: Database,
        still: Step,
        recheck: Step,
        may_send: MaySend | None,
        limits: PipelineLimits,
    ) -> None:
        """`recheck` is the medium's, which asks the gate and composes batches.

        `may_send` is None in production.
        """
        self._database = database
        self._batch_size = database.batch_size("checks before sending", limits.batch_size)
        self._hourly_limit = limits.hourly_limit
        self._steps = [still, recheck]
        if may_send:  # After `recheck`, which may give a send another address.
            self._steps.append(partial(_fence, may_send))
        if limits.hourly_limit:  # It stays last, since it counts what it passes.
            self._steps.append(self._limit)

    async def __call__(self, batch: Batch, *, has_waited: bool) -> list[Checked]:
        # The claim itself looked for tombstones.
        steps = [self._tombstones, *self._steps] if has_waited else self._steps
        checked: list[Checked] = []

        async def check(some: Batch) -> None:
            checked.extend(await self._database.retrying(partial(_take, steps), some))

        too_slow = await self._batch_size.work_through(batch, check)
        return checked + [(delivery, TOO_SLOW) for delivery in too_slow]

    async def _tombstones(self, batch: Batch) -> list[Checked]:
        obsolete = await deliveries.obsolete(self._database, batch)

        def obstacle(delivery: Delivery[Any]) -> Outcome | None:
            if delivery.id not in obsolete:
                return CLAIM_LOST
            reason = obsolete[delivery.id]
            return Outcome(Verdict.CANCELLED, reason) if reason else None

        return [(delivery, obstacle(delivery)) for delivery in batch]

    async def _limit(self, batch: Batch) -> list[Checked]:
        waits = await hourly_limits.admit(self._database, batch, self._hourly_limit)
        obstacles = {
            id_: Outcome(
                Verdict.DEFERRED, HOURLY_LIMIT, retry_after=max(wait, SHORTEST_HOURLY_WAIT)
            )
            for id_, wait in waits.items()
        }
        return [(delivery, obstacles.get(delivery.id)) for delivery in batch]


async def _fence(may_send: MaySend, batch: Batch) -> list[Checked]:
    checked: list[Checked] = []
    for delivery in batch:
        target, address = delivery.target, None
        if isinstance(target, Webhook):
            address = target.url
        elif isinstance(target, Address):
            # A frozen request holds other people's messages too, so it is never repeated here.
            address, thawed = target.address, evolve(target, batch_key=None, batch_position=None)
            delivery = evolve(delivery, target=thawed)
        is_allowed = may_send(delivery.user_id, address)
        checked.append((delivery, None if is_allowed else NOT_ALLOWED_HERE))
    return checked


async def _take(steps: Sequence[Step], batch: Batch) -> list[Checked]:
    stopped: list[Checked] = []
    for step in steps[:-1]:
        checked = await step(batch)
        stopped += [each for each in checked if each[1] is not None]
        if not (batch := [delivery for delivery, obstacle in checked if obstacle is None]):
            return stopped
    return [*stopped, *await steps[-1](batch)]
