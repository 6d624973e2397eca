"""The keys that `[slack]` and `[telegram]` share."""

from attrs import frozen

from actors.delivery.limits import PipelineLimits
from supervision.settings import positive

IN_FLIGHT = 100
# A claimed message waits for its account's rate, so one workspace holds only a few at a time.
IN_FLIGHT_FOR_A_WORKSPACE = 20
STALE_AFTER = 86400


@frozen(kw_only=True, slots=False)
class MessengerSettings:
    max_attempts: int = positive(8)
    retry_base: float = positive(5)
    retry_cap: float = positive(600)

    @property
    def limits(self) -> PipelineLimits:
        return PipelineLimits(
            concurrency=IN_FLIGHT,
            key_concurrency=IN_FLIGHT_FOR_A_WORKSPACE,
            batch_size=IN_FLIGHT_FOR_A_WORKSPACE,
            max_attempts=self.max_attempts,
            retry_base=self.retry_base,
            retry_cap=self.retry_cap,
            stale_after=STALE_AFTER,
        )
