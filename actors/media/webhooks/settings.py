"""The `[webhooks]` section."""

from attrs import frozen

from actors.delivery.limits import PipelineLimits, key_share
from supervision.settings import positive

# So many endpoints must hang at once before another has to wait.
SHARES = 16


@frozen(kw_only=True)
class WebhookSettings:
    concurrency: int = positive(128, at_most=10_000)
    # From 5 s up to 12 h apart, these span about the three days that Standard Webhooks advises.
    max_attempts: int = positive(20, at_most=1000)
    retry_base: float = positive(5)
    retry_cap: float = positive(43200)

    @property
    def limits(self) -> PipelineLimits:
        return PipelineLimits(
            concurrency=self.concurrency,
            key_concurrency=key_share(self.concurrency, SHARES),
            batch_size=self.concurrency,
            max_attempts=self.max_attempts,
            retry_base=self.retry_base,
            retry_cap=self.retry_cap,
        )
