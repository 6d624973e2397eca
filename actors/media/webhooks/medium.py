"""Webhooks: one call for each event and subscribed endpoint, whoever its recipients are."""

from collections.abc import Iterator
from typing import ClassVar

from attrs import evolve, frozen

from actors.delivery.limits import PipelineLimits, key_share
from actors.media.medium import Medium, Shared
from actors.media.previews import Scene, Shown, sample_delivery
from actors.rules.policy.fence import Fence
from storage.records import Webhook
from supervision.settings import positive

BYTES_PER_SLOT = 64 * 1024


@frozen(kw_only=True)
class WebhookSettings:
    concurrency: int = positive(512, at_most=10_000)
    # From 5 s up to 12 h apart, these span about the three days that Standard Webhooks advises.
    max_attempts: int = positive(20, at_most=1000)
    retry_base: float = positive(5)
    retry_cap: float = positive(43200)

    @property
    def limits(self) -> PipelineLimits:
        return PipelineLimits(
            concurrency=self.concurrency,
            key_concurrency=key_share(self.concurrency, 2),
            batch_size=self.concurrency,
            batch_bytes=BYTES_PER_SLOT,
            bytes_per_slot=BYTES_PER_SLOT,
            max_attempts=self.max_attempts,
            retry_base=self.retry_base,
            retry_cap=self.retry_cap,
        )


class Webhooks(Medium):
    name = "webhook"
    section = "webhooks"
    settings_type = WebhookSettings
    platforms: ClassVar = {"webhook": "webhook"}
    destination = Webhook
    has_switch = False
    configured = frozenset(platforms)

    def __init__(self, settings: WebhookSettings, shared: Shared) -> None:
        from actors.media.webhooks.dispatcher import WebhookDispatcher

        super().__init__(settings, shared)
        self.limits = settings.limits
        self.dispatcher = WebhookDispatcher(shared.outbound, shared.database, self.limits)

    def is_allowed(self, fence: Fence, user_id: str | None, address: str | None) -> bool:
        return fence.allows_host(address)

    async def compose_sample(self) -> str:
        from actors.media.webhooks.calls import signed_request
        from actors.media.webhooks.posts import SERVICES
        from actors.media.webhooks.posts.text import Post

        webhook = Webhook("sample", 0, "https://hooks.invalid/", ("whsec_" + "A" * 32,), "0" * 32)
        sample = sample_delivery(self.name, webhook, self.shared.catalog.brand)
        signed_request(sample)
        for service in SERVICES.values():
            service.message(Post.of(sample.content, sample.brand.app_url))
        return "a signed call, and a post in each format"

    @classmethod
    def preview(cls, settings: WebhookSettings, scene: Scene) -> Iterator[Shown]:
        from actors.media.webhooks.posts.text import Post

        if content := scene.plan.post:
            # A delivery has its post's words there, since its `body` is the signed call's JSON.
            post = Post.of(evolve(content, plain_body=content.body), scene.catalog.brand.app_url)
            yield Shown(
                medium=cls.name,
                look="post",
                envelope="post",
                to="Slack, Discord and Teams",
                title=post.title,
                body=post.body,
                url=post.link,
            )
