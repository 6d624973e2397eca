"""What fan-out lends to whoever fills a page: all that is the same for a round's recipients."""

from collections.abc import Awaitable, Callable, Mapping, Sequence, Set

from attrs import evolve, frozen

from actors.rules.policy.gate import Gate
from actors.rules.policy.timing import Pacing
from actors.rules.routes import Round
from storage.batches.records import BatchKey, Purpose
from storage.fanout.facts import AddressRequest
from storage.records import AddressStatus, Workspace


@frozen(kw_only=True)
class RoundContext:
    """Recipients are named by user id or, if they are no user, by their address's hash."""

    round: Round
    gate: Gate
    category: str | None
    workspace: Workspace
    active: Set[str]
    active_delay: float  # Seconds that they are given to read their inbox rows.
    address_statuses: Callable[[list[AddressRequest]], Awaitable[list[AddressStatus]]]
    # Who has joined a batch with this event (True), or with another that has its dedup key.
    already_joined: Callable[[Sequence[str]], Awaitable[Mapping[str, bool]]]
    # Who was skipped as a duplicate by another event with its dedup key.
    were_duplicates: Callable[[Sequence[str]], Awaitable[Set[str]]]
    # Who is over the kind's throttle. The event is counted against it for the others.
    throttled: Callable[[Sequence[str]], Awaitable[Set[str]]]

    def for_the_active(self, key: BatchKey) -> tuple[BatchKey, Pacing]:
        """Their message waits, and goes only if they have not read its inbox row by then."""
        pacing = self.round.waiting.pacing
        delayed = evolve(pacing, delay=max(pacing.delay, self.active_delay), unless_read=True)
        if not (pacing.delay or pacing.window):
            key = key._replace(purpose=Purpose.PRESENCE)
        return key, delayed
