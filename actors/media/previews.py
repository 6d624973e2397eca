"""What a medium is given, and gives back, to show a message that is not being sent."""

from collections.abc import Mapping, Sequence
from typing import Literal, TypeVar

from attrs import field, frozen

from actors.rules.catalog.envelopes import Envelope
from actors.rules.catalog.kinds import Catalog
from actors.rules.planning.plans import Plan
from storage.records import Brand, Content, Delivery, Priority, Recipient

T = TypeVar("T")

# The shapes that the preview's page can draw.
Look = Literal["row", "banner", "letter", "bubble", "post"]


@frozen(kw_only=True)
class Shown:
    """One message as its reader would have it. With `left_out`, there is none, and that is why."""

    medium: str
    look: Look = "row"
    envelope: str | None = None  # Its place in the kind, such as `email[2]`.
    to: str | None = None
    locale: str | None = None
    title: str = ""
    body: str = ""
    html: str | None = None
    url: str | None = None
    image: str | None = None
    actions: Sequence[Mapping[str, str]] = ()
    details: Mapping[str, str] = field(factory=dict)  # Such as an email's headers.
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()  # It would be sent, but not as its author means.
    left_out: str | None = None


@frozen
class Rendered:
    """An envelope's text for the reader. `shown` has what is known without asking its medium."""

    envelope: Envelope
    content: Content
    shown: Shown
    address: str | None = None  # The first that its target gives, if that is not users.


@frozen(kw_only=True)
class Scene:
    """One event, and one reader who gets everything."""

    catalog: Catalog
    public_url: str | None
    plan: Plan
    reader: Recipient
    rendered: Mapping[str, Sequence[Rendered]]  # By medium, and the inbox.


def sample_delivery(platform: str, target: T, brand: Brand) -> Delivery[T]:
    """For `doctor`, which has it composed and never sent."""
    body = "It will be kept for seven days."
    return Delivery(
        id=0,
        claim=0,
        event_id=0,
        platform=platform,
        concurrency_key=platform,
        priority=Priority.DIRECT,
        attempts=1,
        target=target,
        content=Content("notify", "general", "Your export is ready", body, "/42", plain_body=body),
        brand=brand,
    )
