"""The `[email]` section."""

from attrs import field, frozen

from actors.delivery.limits import MOST_IN_AN_HOUR, PipelineLimits
from actors.rules.replies.addresses import ReplyAddress
from supervision.settings import SettingError, count, optional, positive, secret

# Enough to use Resend's default rate when a call takes half a second.
BATCHES_IN_FLIGHT = 5


@frozen(kw_only=True)
class ResendSettings:
    api_key: str | None = secret(env="RESEND_API_KEY")
    base_url: str = "https://api.resend.com"
    rate: float = positive(10, at_most=10_000)
    webhook_secret: str | None = secret()


@frozen(kw_only=True)
class OAuthSettings:
    token_url: str | None = optional()
    client_id: str | None = optional()
    client_secret: str | None = secret()
    scope: str | None = optional()


@frozen(kw_only=True)
class SmtpSettings:
    url: str | None = secret()
    connections: int = positive(4, at_most=50)
    rate: float | None = positive(None, at_most=10_000)
    oauth: OAuthSettings | None = None


@frozen(kw_only=True)
class EmailSettings:
    sender: str | None = optional(key="from")
    batch_size: int = positive(20, at_most=50)
    max_attempts: int = positive(8)
    retry_base: float = positive(60)
    retry_cap: float = positive(21_600)
    hourly_limit: int = count(100, at_most=MOST_IN_AN_HOUR)
    reply_address: str | None = optional()
    unread_after: float | None = positive(None)
    resend: ResendSettings = field(factory=ResendSettings)
    smtp: SmtpSettings = field(factory=SmtpSettings)

    @property
    def configured(self) -> bool:
        return bool(self.resend.api_key or self.smtp.url)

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
