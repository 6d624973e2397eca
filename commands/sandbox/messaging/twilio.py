"""Twilio's Messages API, for texts and WhatsApp, and the signed callbacks that it makes."""

import base64
import hashlib
import hmac
import re
import secrets
from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar
from urllib.parse import parse_qsl, urlencode, urlsplit

import attrs
import httpx
import trio

from commands.sandbox.faults import Answer
from commands.sandbox.records import Arrival, Request
from commands.sandbox.serving import network
from commands.sandbox.serving.encoding import parse_json
from commands.sandbox.serving.https import HttpsStandIn
from commands.sandbox.serving.network import Callback

FORM = "application/x-www-form-urlencoded"
FIELDS = {"To", "From", "MessagingServiceSid", "Body", "StatusCallback", "ValidityPeriod"}
TEMPLATE_FIELDS = {"ContentSid", "ContentVariables"}
WHATSAPP = "whatsapp:"
LONGEST_BODY = 1600
# The failures of texts that Twilio did not pass to a carrier.
NEVER_LEFT = {21610, 30001, 30002, 30036, 63038}
# GSM 03.38's basic table in its own order, less the escape, and then its extension.
_BASIC = (
    "@£$¥èéùìòÇ\nØø\rÅåΔ_ΦΓΛΩΠΨΣΘΞÆæßÉ !\"#¤%&'()*+,-./0123456789:;<=>?"
    "¡ABCDEFGHIJKLMNOPQRSTUVWXYZÄÖÑÜ§¿abcdefghijklmnopqrstuvwxyzäöñüà"
)
_EXTENSION = "\f^{}\\[~]|€"


def segments_of(body: str) -> int:
    """Cuts the encoded text as a carrier does: a pair that a cut would part moves on whole."""
    if all(character in _BASIC + _EXTENSION for character in body):
        units = "".join("<>" if character in _EXTENSION else "." for character in body)
        alone, each = 160, 153
    else:
        units = "".join("<>" if len(c.encode("utf-16-le")) == 4 else "." for c in body)
        alone, each = 70, 67
    if len(units) <= alone:
        return 1
    count = 0
    while units:
        count, units = count + 1, units[len(units[:each].removesuffix("<")) :]
    return count


@attrs.frozen(kw_only=True)
class Text(Arrival):
    sid: str
    body: str
    segments: int
    fields: dict[str, str] = attrs.field(repr=False)

    @property
    def summary(self) -> str:
        return f"{self.body} [segments: {self.segments}]"


class TwilioService(HttpsStandIn[Text]):
    name = "twilio"
    errors: ClassVar[Mapping[str, Answer]] = {
        str(code): Answer(
            status,
            {
                "code": code,
                "message": message,
                "more_info": f"https://www.twilio.com/docs/errors/{code}",
                "status": status,
            },
        )
        for status, code, message in [
            (400, 20001, "Unknown or invalid parameters"),
            (401, 20003, "Authenticate"),
            (405, 20004, "Method not allowed"),
            (404, 20404, "The requested resource was not found"),
            (429, 20429, "Too many requests"),
            (500, 20500, "Internal server error"),
            (503, 20503, "Service unavailable"),
            (400, 21211, "Invalid 'To' phone number"),
            (400, 21212, "Invalid 'From' phone number"),
            (400, 21408, "Permission to send an SMS has not been enabled for the region"),
            (400, 21602, "Message body is required"),
            (400, 21603, "A 'From' or 'MessagingServiceSid' parameter is required"),
            (400, 21604, "A 'To' phone number is required"),
            (400, 21606, "The 'From' phone number is not a valid, SMS-capable number"),
            (400, 21608, "Trial accounts cannot send messages to unverified numbers"),
            (400, 21609, "The StatusCallback URL is not valid"),
            (400, 21610, "Attempt to send to unsubscribed recipient"),
            (400, 21612, "The 'To' phone number is not reachable from the 'From' number"),
            (400, 21614, "'To' number is not a valid mobile number"),
            (400, 21617, "The message body exceeds the 1600 character limit"),
            (400, 21635, "'To' number cannot be a landline"),
            (400, 21655, "The ContentSid is invalid"),
            (400, 21656, "The ContentVariables parameter is invalid"),
            (400, 21659, "'From' is not a Twilio number, or is a short code of another country"),
            (400, 21660, "The 'From' number belongs to another account"),
            (400, 21661, "'From' number is not SMS-capable"),
            (400, 21701, "The Messaging Service does not exist"),
            (400, 21703, "The Messaging Service has no number that can send this message"),
            (400, 21704, "The Messaging Service contains no phone numbers"),
            (400, 30002, "Account suspended"),
            (400, 63003, "Channel could not find To address"),
            (400, 63007, "Twilio could not find a Channel with the specified From address"),
            (400, 63016, "Failed to send freeform message because you are outside the window"),
            (429, 63018, "Rate limit exceeded for Channel"),
            (429, 63038, "Account exceeded the daily messages limit"),
        ]
    }

    def __init__(self) -> None:
        super().__init__()
        self.account_sid = f"AC{secrets.token_hex(16)}"
        self.auth_token = secrets.token_hex(16)
        self.number = "+14155550100"
        self.whatsapp_number = "+14155550111"
        self.messaging_service_sid = f"MG{secrets.token_hex(16)}"
        self.rate = 100  # Segments in each one-second window. Twilio would queue the excess.
        self.quota: int | None = None  # Texts left for today.
        self.stopped: set[str] = set()
        # The callbacks that it makes by itself for a text: statuses, or the code of a failure.
        self.script: Callable[[Text], Sequence[str | int]] = lambda text: ("sent", "delivered")
        self.callback_answers: list[int | None] = []  # None for a call that failed.
        self._second = self._used = 0

    async def start(self, nursery: trio.Nursery, authority: network.Authority) -> None:
        self._nursery = nursery
        await super().start(nursery, authority)

    def callback(self, text: Text, status: str | int) -> Callback:
        """A report on an accepted text. An error code stands for a failure with that code."""
        fields = {"MessageSid": text.sid, "To": text.address, "From": self._ours(text.address)}
        if isinstance(status, int):
            fields["ErrorCode"] = str(status)
            status = "failed" if status in NEVER_LEFT else "undelivered"
        fields |= {"MessageStatus": status, "SmsStatus": status}
        return self.signed(text.fields["StatusCallback"], fields)

    def reply(self, url: str, number: str, body: str, **more: str) -> Callback:
        """A person's text to our number, which blocks or unblocks them as at Twilio."""
        if (word := body.strip().upper()) in ("STOP", "CANCEL", "UNSUBSCRIBE", "END", "QUIT"):
            self.stopped.add(number)
        elif word in ("START", "UNSTOP", "YES"):
            self.stopped.discard(number)
        fields = {"MessageSid": _new_sid(), "SmsStatus": "received", "Body": body}
        return self.signed(url, fields | {"From": number, "To": self._ours(number)} | more)

    def signed(self, url: str, fields: Mapping[str, str]) -> Callback:
        fields = {**fields, "AccountSid": self.account_sid, "ApiVersion": "2010-04-01"}
        mac = hmac.new(self.auth_token.encode(), url.encode(), hashlib.sha1)
        for name in sorted(fields):
            mac.update(f"{name}{fields[name]}".encode())
        signature = base64.b64encode(mac.digest()).decode()
        headers = {"content-type": FORM, "x-twilio-signature": signature}
        return Callback(url, urlencode(fields).encode(), headers)

    def addresses(self, request: Request) -> tuple[str, ...]:
        form = parse_qsl(request.body.decode(errors="replace"))
        return tuple(value for name, value in form if name == "To")

    def handle(self, request: Request) -> Answer:
        credentials = base64.b64encode(f"{self.account_sid}:{self.auth_token}".encode()).decode()
        if request.headers.get("authorization") != f"Basic {credentials}":
            raise self.error("20003")
        if request.path != f"/2010-04-01/Accounts/{self.account_sid}/Messages.json":
            raise self.error("20404")
        if request.method != "POST":
            raise self.error("20004")
        fields = self._form(request)
        if fields.get("To", "").startswith(WHATSAPP):
            body, segments = self._template(fields), 1
        else:
            body, segments = fields.get("Body", ""), segments_of(fields.get("Body", ""))
        self._check(fields, body)
        second = int(trio.current_time())
        used = self._used if second == self._second else 0
        if used >= self.rate:
            raise self.error("20429")
        self._second, self._used = second, used + segments
        if self.quota is not None:
            if self.quota < 1:
                raise self.error("63038")
            self.quota -= 1

        text = Text(
            address=fields["To"],
            request=request,
            sid=_new_sid(),
            body=body,
            segments=segments,
            fields=fields,
        )
        self.accept(text)
        if "StatusCallback" in fields:
            self._nursery.start_soon(self._call_back, text, self.script(text))
        by_service = "MessagingServiceSid" in fields
        status, counted = ("accepted", 0) if by_service else ("queued", segments)
        return Answer(201, {"sid": text.sid, "status": status, "num_segments": str(counted)})

    def _form(self, request: Request) -> dict[str, str]:
        try:
            pairs = parse_qsl(request.body.decode("ascii"), True, True, errors="strict")
        except ValueError:
            raise self.error("20001", "the body is not a percent-encoded form of UTF-8") from None
        fields = dict(pairs)
        known = FIELDS | TEMPLATE_FIELDS if WHATSAPP in fields.get("To", "") else FIELDS
        if request.media_type != FORM or len(fields) < len(pairs) or fields.keys() - known:
            raise self.error("20001", "not a form, or a field is unknown or given twice")
        return fields

    def _ours(self, theirs: str) -> str:
        return WHATSAPP + self.whatsapp_number if theirs.startswith(WHATSAPP) else self.number

    def _template(self, fields: Mapping[str, str]) -> str:
        """The template's SID and its variables. Nobody has written first, so no `Body` will do."""
        variables = parse_json(fields.get("ContentVariables", "{}").encode())
        is_usable = isinstance(variables, dict) and all(
            isinstance(each, str) and each.strip() and not re.search(r"[\n\r\t]| {5}", each)
            for each in variables.values()
        )
        for code, is_wrong in [
            ("63007", fields.get("From") != WHATSAPP + self.whatsapp_number),
            ("63016", "Body" in fields),
            ("21655", not re.fullmatch("HX[0-9a-fA-F]{32}", fields.get("ContentSid", ""))),
            ("21656", not is_usable),
        ]:
            if is_wrong:
                raise self.error(code)
        return " | ".join([fields["ContentSid"], *variables.values()])

    def _check(self, fields: Mapping[str, str], body: str) -> None:
        to = fields.get("To", "")
        service, validity = fields.get("MessagingServiceSid"), fields.get("ValidityPeriod", "1")
        hook = urlsplit(fields.get("StatusCallback", "https://example.org"))
        host = hook.hostname or "localhost"
        for code, is_wrong in [
            ("21604", not to),
            ("21211", not re.fullmatch(r"(whatsapp:)?\+[1-9][0-9]{5,14}", to)),
            ("21603", "From" not in fields and not service),
            ("21606", fields.get("From", self.number) != self._ours(to)),
            ("20404", service not in (None, self.messaging_service_sid)),
            ("21602", not body.strip()),
            ("21617", len(body.encode("utf-16-le")) > 2 * LONGEST_BODY),
            ("21609", hook.scheme not in ("http", "https") or "_" in host or host == "localhost"),
            ("20001", not (validity.isdecimal() and 1 <= int(validity) <= 36_000)),
            ("21610", to in self.stopped),
        ]:
            if is_wrong:
                raise self.error(code)

    async def _call_back(self, text: Text, statuses: Sequence[str | int]) -> None:
        for status in statuses:
            try:
                answer = await self.callback(text, status).post()
            except httpx.TransportError:
                answer = None
            self._append(self.callback_answers, answer)


def _new_sid() -> str:
    return f"SM{secrets.token_hex(16)}"
