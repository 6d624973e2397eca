"""The limits that each medium gives its pipeline."""

from datetime import datetime, timedelta

from attrs import frozen

MOST_IN_AN_HOUR = 1_000_000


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

    def stale_at(self, due: datetime) -> datetime | None:
        return due + timedelta(seconds=self.stale_after) if self.stale_after else None
