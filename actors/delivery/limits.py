"""The limits that each medium gives its pipeline."""

from datetime import datetime, timedelta

from attrs import evolve, frozen

MOST_IN_AN_HOUR = 1_000_000
# A medium's sends in flight by workspaces' own accounts: in all, and of one workspace.
MOST_OF_ALL_TENANTS, MOST_OF_A_TENANT = 256, 50


def key_share(concurrency: int, shares: int) -> int:
    """The slots that one concurrency key may hold: several even in a small pool, but never all."""
    return max(1, min(concurrency - 1, 4), concurrency // shares)


@frozen(kw_only=True)
class PipelineLimits:
    concurrency: int
    key_concurrency: int
    batch_size: int
    max_attempts: int
    retry_base: float
    retry_cap: float
    hourly_limit: int = 0  # Of one kind, from one workspace, to one address. 0 is no limit.
    # Seconds from when a send is due until it expires, if its kind has no `expires_after`.
    stale_after: float | None = None

    @property
    def for_tenants(self) -> "PipelineLimits":
        """Their own accounts have slots apart, so one that hangs holds none of the operator's."""
        return evolve(self, concurrency=MOST_OF_ALL_TENANTS, key_concurrency=MOST_OF_A_TENANT)

    def stale_at(self, due: datetime) -> datetime | None:
        return due + timedelta(seconds=self.stale_after) if self.stale_after else None
