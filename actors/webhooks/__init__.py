"""Signed calls to applications' webhooks."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from actors.webhooks.courier import WebhookCourier

__all__ = ["WebhookCourier"]


def __getattr__(name: str) -> object:
    # Every command imports the settings in here, and few need httpx and libcurl loaded.
    if name == "WebhookCourier":
        from actors.webhooks.courier import WebhookCourier

        return WebhookCourier
    raise AttributeError(name)
