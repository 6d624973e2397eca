"""Twilio's calls to us: what became of a text, and a person's STOP or START."""

import base64
import hmac
import re
from collections.abc import Iterable, Mapping
from urllib.parse import parse_qsl, urlsplit

from actors.delivery.hooks import Hook, HookCall, HookRefused
from actors.delivery.tracking import Fate, OptOut, Report, TrackingEvent
from actors.media.sms.providers.twilio.codes import STOPPED, Codes, outcome_of_failure
from actors.transport.replies import provider_id

STOP_WORDS = {"stop", "stopall", "cancel", "unsubscribe", "end", "quit", "revoke", "optout"}
START_WORDS = {"start", "unstop", "yes"}
FATES = {
    **dict.fromkeys(("accepted", "scheduled", "queued", "sending", "sent"), Fate.ACCEPTED),
    **dict.fromkeys(("delivered", "read"), Fate.DELIVERED),
    **dict.fromkeys(("undelivered", "failed", "canceled"), Fate.FAILED),
}
# A reply has about 20, and a few more for each picture.
MOST_FIELDS = 200
HOOK = Hook(
    name="twilio",
    summary="Take a signed delivery report, STOP or START from Twilio",
    needs="sms.twilio.auth_token and http.public_url",
    signature_headers=("X-Twilio-Signature",),
    media_type="application/x-www-form-urlencoded",
    body_schema={
        "type": "object",
        "properties": {
            name: {"type": "string"}
            for name in ("MessageSid", "MessageStatus", "ErrorCode", "From", "To", "Body")
        },
        "required": ["MessageSid"],
    },
    # Twilio reads the answer to a person's reply as instructions. This gives none.
    reply_type="text/xml",
    reply="<Response/>",
)


def is_signed(auth_token: str, url: str, fields: Iterable[tuple[str, str]], given: str) -> bool:
    """Twilio signs some URLs with their port and some without."""
    parts = urlsplit(url)
    host = re.sub(r":\d*$", "", parts.netloc)
    port = parts.port or {"http": 80, "https": 443}[parts.scheme]
    form = "".join(name + value for name, value in sorted(set(fields)))
    signed = (parts._replace(netloc=each).geturl() + form for each in (host, f"{host}:{port}"))
    digests = (hmac.digest(auth_token.encode(), text.encode(), "sha1") for text in signed)
    return any(hmac.compare_digest(base64.b64encode(each), given.encode()) for each in digests)


def read(call: HookCall, auth_token: str, hook_url: str, codes: Codes) -> list[TrackingEvent]:
    """`hook_url` is the public one, which Twilio signs whatever a proxy makes of it."""
    try:
        form = parse_qsl(call.body.decode(), keep_blank_values=True, max_num_fields=MOST_FIELDS)
    except ValueError:
        raise HookRefused(400, f"the body is not a form of up to {MOST_FIELDS} fields") from None
    url = f"{hook_url}?{call.query}" if call.query else hook_url
    if not is_signed(auth_token, url, form, call.headers.get("x-twilio-signature", "")):
        raise HookRefused(401, f"the signature is not by sms.twilio.auth_token for {hook_url}")
    fields = dict(form)
    if not (sid := provider_id(fields.get("MessageSid", ""))):
        raise HookRefused(400, "the form has no MessageSid")
    status = fields.get("MessageStatus", "received")
    if status == "received":
        return _opt_outs(sid, fields)
    if (fate := FATES.get(status)) is None:
        return []
    code, failure = fields.get("ErrorCode", ""), None
    if fate is Fate.FAILED:
        failure = outcome_of_failure(int(code) if re.fullmatch("[0-9]{1,9}", code) else None, codes)
    return [Report(fate, fields.get("To"), sid, call.query.removeprefix("send="), failure)]


def _opt_outs(sid: str, fields: Mapping[str, str]) -> list[TrackingEvent]:
    """`OptOutType` stands for the words that a Messaging Service has in other languages."""
    word = (fields.get("OptOutType") or fields.get("Body", "")).strip().rstrip(".!").casefold()
    if word not in STOP_WORDS | START_WORDS:
        return []
    return [OptOut(fields.get("From", ""), sid, STOPPED if word in STOP_WORDS else None)]
