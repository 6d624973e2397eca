"""An email that has arrived, as a provider's hook or `POST /v1/replies` hands it on."""

from collections.abc import Sequence

from attrs import field, frozen

from actors.delivery.tracking import TrackingEvent

# As much as Gmail and SendGrid carry.
LARGEST_EMAIL = 30 * 2**20


@frozen
class InboundEmail(TrackingEvent):
    """`recipients` are those of SMTP's envelope, and `failed_dmarc` is the provider's verdict."""

    raw: bytes = field(repr=False)
    recipients: Sequence[str] = ()
    failed_dmarc: bool = False
