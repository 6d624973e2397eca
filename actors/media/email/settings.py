"""The `[email]` section, apart from its providers' own sections."""

from attrs import frozen

from actors.delivery.limits import MOST_IN_AN_HOUR, PipelineLimits
from actors.rules.replies.addresses import ReplyAddress
from supervision.settings import SettingError, count, optional, positive

# Resend's limit. No other provider is sent several emails in a call.
LARGEST_BATCH = 100
# Enough to use Resend's default rate when a call takes half a second.
CALLS_IN_FLIGHT = 8
# Emails that go one by one wait longer for their turns, so fewer are claimed.
MOST_ONE_BY_ONE = 100
# The text that may be claimed at once, however many emails that is.
BYTES_IN_FLIGHT = 25 * 2**20


@frozen(kw_only=True)
class EmailSettings:
    sender: str | None = optional(key="from")
    providers: tuple[str, ...] = ()
    batch_size: int = positive(LARGEST_BATCH, at_most=LARGEST_BATCH)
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
    def in_flight_one_by_one(self) -> int:
        return min(5 * self.batch_size, MOST_ONE_BY_ONE)

    def limits(self, *, in_batches: bool) -> PipelineLimits:
        """`in_batches` says that the first provider takes many emails in a call."""
        in_flight = self.batch_size * CALLS_IN_FLIGHT if in_batches else self.in_flight_one_by_one
        return PipelineLimits(
            concurrency=in_flight,
            key_concurrency=in_flight,
            batch_size=min(self.batch_size, in_flight // 2),
            bytes_per_slot=BYTES_IN_FLIGHT // max(in_flight, MOST_ONE_BY_ONE),
            max_attempts=self.max_attempts,
            retry_base=self.retry_base,
            retry_cap=self.retry_cap,
            hourly_limit=self.hourly_limit,
        )
