"""Decides whether an inbound email is a reply, and makes it feedback if it is.

Nothing is ever sent in answer, not even for a refusal, so Tocsin cannot take part in a mail loop.
"""

import codecs
import hashlib
import json
import signal
from contextlib import nullcontext
from enum import StrEnum, auto
from pathlib import Path
from typing import Any

import structlog
import trio
from prometheus_client import Counter

from actors.media.email.envelope.files import tidied_file
from actors.media.email.replies.inbound import LARGEST_EMAIL, InboundEmail
from actors.rules.catalog.current import CurrentCatalog
from actors.rules.parsing.addresses import address_hash
from actors.rules.replies.addresses import ReplyAddress
from actors.rules.replies.headers import Headers, read_headers
from storage.connection import installation
from storage.connection.database import Database
from storage.delivery import feedback
from storage.delivery.feedback import Mailed
from supervision.workers import WorkerFailed, Workers

log = structlog.get_logger()

WORKER = Path(__file__).with_name("worker.py")
# A worker limits its own processor time. This allows for a busy machine.
LONGEST_SILENCE = 120.0
# Emails larger than this are read one at a time, since that takes many times their size in memory.
LARGE = 2**20
MOST_TOKENS = 10
# An application that answers every reply can still loop with an auto-responder that gives no sign
# of being one. Dropping one reply ends that. No person keeps up so many quick exchanges.
MOST_EXCHANGES = 50

REPLIES = Counter("tocsin_replies", "Inbound emails: accepted, or why they were not.", ["outcome"])


class Outcome(StrEnum):
    ACCEPTED = auto()
    DUPLICATE = auto()
    UNKNOWN_TOKEN = auto()
    WRONG_SENDER = auto()
    FAILED_DMARC = auto()
    AUTO_REPLY = auto()
    MAIL_LOOP = auto()
    TOO_LARGE = auto()
    TOO_COMPLEX = auto()
    UNREADABLE = auto()


class _Refused(Exception):
    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


class Replies:
    def __init__(self, address: ReplyAddress | None, catalog: CurrentCatalog) -> None:
        self.address = address
        self._catalog = catalog
        self.workers = Workers(WORKER, 1, LONGEST_SILENCE)
        self._large_turn = trio.Lock()

    async def receive(
        self, database: Database, inbound: InboundEmail, workspace: str | None = None
    ) -> Outcome:
        """Mail from a `workspace`'s own account can answer only that workspace's emails."""
        email = None
        try:
            raw = inbound.raw.removeprefix(codecs.BOM_UTF8).lstrip()
            if len(raw) > LARGEST_EMAIL or (headers := read_headers(raw)) is None:
                raise _Refused(Outcome.TOO_LARGE)
            recipients = [*inbound.recipients, *headers.recipients]
            email = await self._answered(database, recipients, headers.sender, workspace)
            _check(headers, email, inbound.failed_dmarc)
            async with self._large_turn if len(raw) > LARGE else nullcontext():
                outcome = await self._store(database, email, headers, await self._read(raw))
        except _Refused as refusal:
            outcome = refusal.outcome
        REPLIES.labels(outcome).inc()
        log.info("email received", outcome=outcome.value, delivery=email and email.delivery_id)
        return outcome

    async def _answered(
        self, database: Database, recipients: list[str], sender: str | None, workspace: str | None
    ) -> Mailed:
        """A reply to all may carry others' tokens, so one that went to its sender is preferred."""
        tokens = self.address.tokens_in(recipients)[:MOST_TOKENS] if self.address else []
        if not tokens:
            raise _Refused(Outcome.UNKNOWN_TOKEN)
        key = await installation.signing_key(database)
        found = await feedback.mailed(database, [each.delivery_id for each in tokens], workspace)
        emails = [
            email
            for token in tokens
            if (email := found.get(token.delivery_id)) and token.is_signed(key, email.message_id)
        ]
        if not emails:
            raise _Refused(Outcome.UNKNOWN_TOKEN)
        return max(emails, key=lambda email: _is_from_reader(sender, email))

    async def _read(self, raw: bytes) -> dict[str, Any]:
        try:
            answer: dict[str, Any] | str = await self.workers.require(raw)
        except WorkerFailed as failure:
            if failure.exit_code == -signal.SIGPROF:
                raise _Refused(Outcome.TOO_COMPLEX) from None
            raise  # That is our own fault, so the caller is to try again.
        if isinstance(answer, str):
            raise _Refused(Outcome(answer))
        return answer

    async def _store(
        self, database: Database, email: Mailed, headers: Headers, body: dict[str, Any]
    ) -> Outcome:
        contents = [file["content"] for file in body["files"]]
        body |= {"files": list(map(tidied_file, body["files"])), "message_id": headers.message_id}
        if self._catalog.value.is_sensitive(email.kind):  # These two repeat what it said.
            body |= {"subject": "", "full_text": body["text"]}
        data = json.dumps(body)
        identity = hashlib.sha256((headers.message_id or f"{headers.date} {data}").encode())
        for content in () if headers.message_id else contents:
            identity.update(content)
        is_new = await feedback.add_reply(database, email, data, contents, identity.hexdigest())
        return Outcome.ACCEPTED if is_new else Outcome.DUPLICATE


def _is_from_reader(sender: str | None, email: Mailed) -> bool:
    return sender is not None and address_hash(sender) in email.senders


def _check(headers: Headers, email: Mailed, failed_dmarc: bool) -> None:
    if headers.is_automatic:
        raise _Refused(Outcome.AUTO_REPLY)
    if not _is_from_reader(headers.sender, email):
        raise _Refused(Outcome.WRONG_SENDER)
    if failed_dmarc or headers.failed_dmarc:
        raise _Refused(Outcome.FAILED_DMARC)
    if email.exchanges > MOST_EXCHANGES:
        raise _Refused(Outcome.MAIL_LOOP)
