"""What a provider's webhook tells us, in terms that all providers share, and what comes of it."""

import hashlib
import re
from enum import Enum, auto
from typing import TYPE_CHECKING, Any
from uuid import UUID

import structlog
from attrs import frozen

from actors.delivery import metrics
from actors.delivery.hooks import HookRefused
from storage.connection.database import Database
from storage.delivery import receipts
from storage.delivery.receipts import BOUNCED, COMPLAINT, Effect, Receipt
from storage.records import Outcome, Verdict

if TYPE_CHECKING:
    from actors.delivery.account import Account

log = structlog.get_logger()

_REFERENCE = re.compile("([0-9]{1,18})-([0-9a-f]{32})")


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

    `failure` goes with `FAILED`. Its verdict `DROP` is final, and `GONE` also suppresses the
    address. Any other queues the message again, and affects the account as a reply would.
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


@frozen
class Nonce(TrackingEvent):
    """Comes first from a provider whose signature does not cover the body.

    Such a signature is taken for one body only, so that whoever has seen it cannot send another.
    """

    signature: bytes
    digest: bytes

    @classmethod
    def of(cls, signature: str, body: bytes) -> "Nonce":
        return cls(hashlib.sha256(signature.encode()).digest(), hashlib.sha256(body).digest())


class TooEarly(Exception):
    """A report has overtaken the answer to our own call. The provider is asked to repeat it."""


async def record(database: Database, account: "Account[Any]", event: TrackingEvent) -> None:
    match event:
        case Report():
            await _record_report(database, account, event)
        case Nonce(signature, digest):
            if await receipts.bind_nonce(database, signature, digest) != digest:
                raise HookRefused(401, "this signature has been used for another body")
        case OptOut(address, provider_id, reason) if who := account.provider.hash_of(address):
            reply = provider_id, address, who, account.workspace, reason
            if await receipts.heed_reply(database, *reply):
                log.info("an address opted out" if reason else "an address opted in again")


async def _record_report(database: Database, account: "Account[Any]", report: Report) -> None:
    provider, failure = account.provider, report.failure
    who = provider.hash_of(report.address) if report.address else None
    suppress_as = failure.reason if failure and failure.verdict is Verdict.GONE else None
    if report.fate is Fate.BOUNCED:
        failure, suppress_as = Outcome(Verdict.DROP, BOUNCED), "bounce"
    elif report.fate is Fate.COMPLAINED:
        if who is None:
            return
        suppress_as = COMPLAINT
    named = _REFERENCE.fullmatch(report.reference or "")
    receipt = Receipt(
        provider=provider.name,
        workspace=account.workspace,
        provider_id=report.provider_id,
        send=(int(named[1]), UUID(named[2])) if named else None,
        address=report.address,
        address_hash=who,
        may_be_of_a_copy=provider.reports_each_recipient,
        is_delivered=report.fate is Fate.DELIVERED,
        failure=failure,
        suppress_as=suppress_as,
    )
    effect, medium = await receipts.record(database, receipt)
    if effect is Effect.TOO_EARLY:
        raise TooEarly
    if effect is Effect.RECORDED:
        metrics.RECEIPTS.labels(medium, receipt.outcome).inc()
        if failure and receipt.is_handed_back:
            account.observe(failure)
        elif failure:
            account.take_advice(failure)
