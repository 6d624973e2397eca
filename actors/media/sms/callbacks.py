"""Twilio's calls to us: what became of a text, and a person's STOP or START."""

import base64
import hmac
import re
from collections.abc import Iterable, Mapping
from urllib.parse import parse_qsl, urlsplit
from uuid import UUID

import structlog
from attrs import frozen

from actors.delivery import metrics
from actors.delivery.breaker import Breaker
from actors.delivery.hooks import HookCall, HookRefused
from actors.media.sms.codes import ADVICE, STOPPED, outcome_of_failure
from actors.media.sms.numbers import hash_of_typed
from actors.transport.replies import provider_id
from storage.connection.database import Database
from storage.delivery import receipts
from storage.delivery.receipts import Receipt
from storage.records import Verdict

log = structlog.get_logger()

STOP_WORDS = {"stop", "stopall", "cancel", "unsubscribe", "end", "quit", "revoke", "optout"}
START_WORDS = {"start", "unstop", "yes"}
TAKEN = {"accepted", "scheduled", "queued", "sending", "sent"}
DELIVERED = {"delivered", "read"}
FAILED = {"undelivered", "failed", "canceled"}
# A reply has about 20, and a few more for each picture.
MOST_FIELDS = 200
_SEND = re.compile("send=([0-9]{1,18})-([0-9a-f]{32})")


def is_signed(auth_token: str, url: str, fields: Iterable[tuple[str, str]], given: str) -> bool:
    """Twilio signs some URLs with their port and some without."""
    parts = urlsplit(url)
    host = re.sub(r":\d*$", "", parts.netloc)
    port = parts.port or {"http": 80, "https": 443}[parts.scheme]
    form = "".join(name + value for name, value in sorted(set(fields)))
    signed = (parts._replace(netloc=each).geturl() + form for each in (host, f"{host}:{port}"))
    digests = (hmac.digest(auth_token.encode(), text.encode(), "sha1") for text in signed)
    return any(hmac.compare_digest(base64.b64encode(each), given.encode()) for each in digests)


@frozen
class TwilioReceiver:
    """`url` is the hook's public one, which Twilio signs whatever a proxy makes of it."""

    _auth_token: str
    url: str
    health: Breaker

    async def __call__(self, call: HookCall) -> None:
        try:
            form = parse_qsl(call.body.decode(), keep_blank_values=True, max_num_fields=MOST_FIELDS)
        except ValueError:
            raise HookRefused(
                400, f"the body is not a form of up to {MOST_FIELDS} fields"
            ) from None
        url = f"{self.url}?{call.query}" if call.query else self.url
        if not is_signed(self._auth_token, url, form, call.headers.get("x-twilio-signature", "")):
            raise HookRefused(401, f"the signature is not by sms.twilio.auth_token for {self.url}")
        fields = dict(form)
        if not (sid := provider_id(fields.get("MessageSid", ""))):
            raise HookRefused(400, "the form has no MessageSid")
        status = fields.get("MessageStatus", "received")
        if status == "received":
            await _heed_reply(call.database, sid, fields)
        elif status in TAKEN | DELIVERED | FAILED:
            await self._record(call, self._receipt(sid, status, fields))

    def _receipt(self, sid: str, status: str, fields: Mapping[str, str]) -> Receipt:
        if status not in FAILED:
            return Receipt(sid, is_delivered=status in DELIVERED)
        code = fields.get("ErrorCode", "")
        failure = outcome_of_failure(int(code) if re.fullmatch("[0-9]{1,9}", code) else None)
        return Receipt(sid, failure=failure, address_hash=hash_of_typed(fields.get("To", "")))

    async def _record(self, call: HookCall, receipt: Receipt) -> None:
        named = _SEND.fullmatch(call.query)
        send = (int(named[1]), UUID(named[2])) if named else None
        if await receipts.record(call.database, receipt, send):
            metrics.RECEIPTS.labels("sms", receipt.outcome).inc()
            if receipt.failure and (advice := ADVICE.get(receipt.failure.reason or "")):
                self.health.advise(advice)
            if receipt.failure and receipt.failure.verdict is Verdict.PAUSED:
                self.health.observe(receipt.failure)


async def _heed_reply(database: Database, sid: str, fields: Mapping[str, str]) -> None:
    """`OptOutType` stands for the words that a Messaging Service has in other languages."""
    word = (fields.get("OptOutType") or fields.get("Body", "")).strip().rstrip(".!").casefold()
    number = hash_of_typed(fields.get("From", ""))
    if number and word in STOP_WORDS | START_WORDS:
        reason = STOPPED if word in STOP_WORDS else None
        if await receipts.heed_reply(database, sid, number, reason):
            log.info("a number asked for texts to stop" if reason else "a number asked for texts")
