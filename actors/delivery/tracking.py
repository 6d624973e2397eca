"""What a provider's webhook tells us, in terms that are the same for every provider."""

from enum import Enum, auto

from attrs import frozen

from storage.records import Outcome


class TrackingEvent:
    """A medium may have kinds of its own, such as inbound mail, for its dispatcher to `track`."""


class Fate(Enum):
    ACCEPTED = auto()
    DELIVERED = auto()
    FAILED = auto()
    BOUNCED = auto()  # Permanently. The delivery fails, and the address is suppressed.
    COMPLAINED = auto()  # The address is suppressed.


@frozen
class Report(TrackingEvent):
    """What became of a message, for the recipient `address`.

    The message is found by its `reference`, if the provider hands that back, and else by the
    `provider_id` that `send` gave. Only a reference finds one whose reply is late or was lost.

    `failure` goes with `FAILED`. Its verdict is `DROP`; or `GONE`, which suppresses the address;
    or `PAUSED`, which pauses the account and queues the message again.
    """

    fate: Fate
    address: str | None
    provider_id: str | None = None
    reference: str | None = None
    failure: Outcome | None = None


@frozen
class OptOut(TrackingEvent):
    """A person's STOP, which suppresses them for the `reason`, or with no reason their START.

    `provider_id` is that of their message, so that a repeat cannot undo a later one.
    """

    address: str
    provider_id: str
    reason: str | None
