"""The `[push]` section and its providers."""

from attrs import field, frozen

from actors.delivery.limits import PipelineLimits, key_share
from supervision.settings import count, optional, positive, secret

# FCM refuses a longer time to live, and the others keep nothing much longer.
LONGEST_TTL = 28 * 86400
MOST_WORKERS = 64


@frozen(kw_only=True)
class WebPushSettings:
    subject: str | None = optional(env="VAPID_SUBJECT")
    private_key: str | None = secret(env="VAPID_PRIVATE_KEY")
    public_key: str | None = optional()  # Derived from the private key; checked if given.


@frozen(kw_only=True)
class FcmSettings:
    service_account: str | None = secret(env="FCM_SERVICE_ACCOUNT_JSON")
    base_url: str = "https://fcm.googleapis.com"
    data_only: bool = False


@frozen(kw_only=True)
class ApnsSettings:
    auth_key: str | None = secret(env="APNS_AUTH_KEY")
    key_id: str | None = optional()
    team_id: str | None = optional()
    topic: str | None = optional()
    base_url: str | None = optional()
    sandbox_base_url: str | None = optional()


@frozen(kw_only=True)
class ExpoSettings:
    enabled: bool | None = None  # Expo needs no credentials, so they cannot be what turns it on.
    access_token: str | None = secret()
    base_url: str = "https://exp.host"
    # What Expo advises. It keeps a receipt for a day.
    receipt_delay: float = positive(900, at_most=43_200)

    @property
    def is_on(self) -> bool:
        return bool(self.access_token) if self.enabled is None else self.enabled


@frozen(kw_only=True)
class PushSettings:
    # One push service may hold half of the slots. At 768 in flight, a core stays busy encrypting
    # a broadcast even when each answer takes 100 ms.
    concurrency: int = positive(1536, at_most=10_000)
    batch_size: int = positive(200, at_most=10_000)
    # Ten attempts from 10 s, the least that FCM allows, outlast an outage of about an hour.
    max_attempts: int = positive(10, at_most=1000)
    retry_base: float = positive(10)
    retry_cap: float = positive(3600)
    ttl: float = positive(86400, at_most=LONGEST_TTL)
    active_delay: float | None = positive(None, at_most=86_400)
    badge: bool = False
    workers: int | None = count(None, at_most=MOST_WORKERS)
    web: WebPushSettings = field(factory=WebPushSettings)
    fcm: FcmSettings = field(factory=FcmSettings)
    apns: ApnsSettings = field(factory=ApnsSettings)
    expo: ExpoSettings = field(factory=ExpoSettings)

    @property
    def limits(self) -> PipelineLimits:
        return PipelineLimits(
            concurrency=self.concurrency,
            key_concurrency=key_share(self.concurrency, shares=2),
            batch_size=self.batch_size,
            max_attempts=self.max_attempts,
            retry_base=self.retry_base,
            retry_cap=self.retry_cap,
            stale_after=self.ttl,
        )
