"""The `[sweeper]` section."""

from attrs import frozen

from supervision.settings import positive


@frozen(kw_only=True)
class SweeperSettings:
    interval: float = positive(15, at_most=86_400)
    stuck_after: float = positive(60, at_most=86_400)
    max_attempts: int = positive(5, at_most=1000)
    retention_days: float = positive(90, at_most=36_500)
