"""The `[sms]` section, apart from its providers' own sections."""

from math import ceil

from attrs import frozen

from actors.delivery.limits import MOST_IN_AN_HOUR, PipelineLimits
from supervision.settings import count, positive

# A claimed text waits for the rate, so only about this many seconds' worth are claimed.
SECONDS_CLAIMED = 2
# Leaves a slot for a critical text even at the lowest rate.
FEWEST_IN_FLIGHT = 4
MOST_IN_FLIGHT = 100
STALE_AFTER = 86400


@frozen(kw_only=True)
class SmsSettings:
    # Ten are 1,530 characters, and Twilio refuses a text of over 1,600.
    max_segments: int = positive(3, at_most=10)
    max_attempts: int = positive(8)
    retry_base: float = positive(30)
    retry_cap: float = positive(3600)
    hourly_limit: int = count(20, at_most=MOST_IN_AN_HOUR)

    def limits(self, rate: float) -> PipelineLimits:
        wanted = ceil(min(rate, MOST_IN_FLIGHT) * SECONDS_CLAIMED)
        in_flight = min(max(wanted, FEWEST_IN_FLIGHT), MOST_IN_FLIGHT)
        return PipelineLimits(
            concurrency=in_flight,
            key_concurrency=in_flight,
            batch_size=in_flight,
            max_attempts=self.max_attempts,
            retry_base=self.retry_base,
            retry_cap=self.retry_cap,
            hourly_limit=self.hourly_limit,
            stale_after=STALE_AFTER,
        )
