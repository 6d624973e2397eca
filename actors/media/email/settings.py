"""The `[email]` section, apart from its providers' own sections."""

from attrs import frozen

from actors.delivery.limits import MOST_IN_AN_HOUR, PipelineLimits
from actors.rules.replies.addresses import ReplyAddress
from supervision.settings import SettingError, count, optional, positive

# Enough to use Resend's default rate when a call takes half a second.
BATCHES_IN_FLIGHT = 5


@frozen(kw_only=True)
class EmailSettings:
    sender: str | None = optional(key="from")
    providers: tuple[str, ...] = ()
    batch_size: int = positive(20, at_most=50)
    max_attempts: int = positive(8)
    retry_base: float = positive(60)
    retry_cap: float = positive(21_600)
    hourly_limit: int = count(100, at_most=MOST_IN_AN_HOUR)
    reply_address: str | None = optional()
    unread_after: float | None = positive(None)

    def parsed_reply_address(self) -> ReplyAddress | None:
        if self.reply_address is None:
            return None
        if (address := ReplyAddress.parse(self.reply_address)) is None:
            raise SettingError(
                "reply_address",
                'must be an address such as "reply+{token}@in.example.org", '
                "with at most 32 other characters before the @",
            )
        return address

    @property
    def limits(self) -> PipelineLimits:
        in_flight = self.batch_size * BATCHES_IN_FLIGHT
        return PipelineLimits(
            concurrency=in_flight,
            key_concurrency=in_flight,
            batch_size=self.batch_size,
            max_attempts=self.max_attempts,
            retry_base=self.retry_base,
            retry_cap=self.retry_cap,
            hourly_limit=self.hourly_limit,
        )
