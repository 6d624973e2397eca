"""What Twilio's answers mean, in a reply to a send or in a later callback."""

from collections.abc import Mapping
from typing import NamedTuple

import httpx

from actors.delivery.provider import RATE_LIMITED
from actors.transport.replies import excerpt, json_object, provider_id, retry_after
from storage.records import Outcome, Verdict

STOPPED = "stop"
BAD_SENDER = "bad_sender"


class Code(NamedTuple):
    """`advice` is for the operator, where a setting of theirs stops some texts and not others.

    In a callback, one that `hands_back` says that the message never left, so it is queued again.
    """

    verdict: Verdict
    reason: str
    advice: str | None = None
    hands_back: bool = False


Codes = Mapping[int, Code]

NO_ROUTE = Code(Verdict.DROP, "no_route", "use a sender that can reach that country")
_SUSPENDED = Code(Verdict.PAUSED, "account_suspended", hands_back=True)
CODES = {
    **dict.fromkeys((10001, 20005, 30002), _SUSPENDED),
    63038: Code(Verdict.PAUSED, "daily_limit", hands_back=True),
    21610: Code(Verdict.GONE, STOPPED),
    21211: Code(Verdict.GONE, "invalid_number"),
    21614: Code(Verdict.GONE, "not_mobile"),
    21635: Code(Verdict.GONE, "landline"),
    21408: Code(
        Verdict.DROP, "country_not_enabled", "allow the country in Twilio's Geo permissions"
    ),
    21608: Code(Verdict.DROP, "trial_account", "upgrade the account, or verify the number"),
    21612: NO_ROUTE,
    21703: NO_ROUTE,
    30032: Code(Verdict.DROP, "toll_free_not_verified", "have the toll-free number verified"),
    30034: Code(Verdict.DROP, "sender_not_registered", "register the number for A2P 10DLC"),
    21602: Code(Verdict.DROP, "empty_text"),
    21617: Code(Verdict.DROP, "too_long"),
    30001: Code(Verdict.DROP, "queue_full", "lower sms.twilio.rate"),
    30003: Code(Verdict.DROP, "unreachable"),
    30005: Code(Verdict.DROP, "unknown_number"),
    # Also said of a good mobile whose carrier a short code cannot reach, so the number is kept.
    30006: Code(Verdict.DROP, "landline_or_unreachable_carrier"),
    30007: Code(Verdict.DROP, "filtered"),
    30008: Code(Verdict.DROP, "undelivered"),
    30036: Code(Verdict.DROP, "expired_in_queue"),
    30450: Code(Verdict.DROP, "suspected_pumping"),
    20003: Code(Verdict.PAUSED, "bad_credentials"),
    20404: Code(Verdict.PAUSED, "unknown_account"),
    **dict.fromkeys((21212, 21606, 21659, 21660, 21661, 21701), Code(Verdict.PAUSED, BAD_SENDER)),
    21704: Code(Verdict.PAUSED, "no_sender", "add a number to the Messaging Service"),
    21609: Code(Verdict.PAUSED, "bad_callback_url"),
    20429: Code(Verdict.RETRY, RATE_LIMITED),
}
# Twilio may be wrong about these. Only the person can take back a STOP.
REVIVABLE = tuple(
    {code.reason for code in CODES.values() if code.verdict is Verdict.GONE} - {STOPPED}
)


def outcome_of_reply(
    response: httpx.Response, hide: tuple[str, ...] = (), codes: Codes = CODES
) -> Outcome:
    body, status = json_object(response), response.status_code
    sid = provider_id(body["sid"]) if isinstance(body.get("sid"), str) else None
    if status == 201 or (response.is_success and sid):
        return Outcome(Verdict.SENT, provider_id=sid)
    words = excerpt(str(body.get("message", "")) if body else response.read(), hide)
    number = body["code"] if isinstance(body.get("code"), int) else None
    reply, wait = f"{number} {words}".strip() if number else words or None, retry_after(response)
    if response.is_server_error or response.is_success:
        return Outcome(Verdict.RETRY, f"http_{status}", reply, wait, may_have_arrived=True)
    code = codes.get(number or 0) or _by_status(status, codes)
    return Outcome(code.verdict, code.reason, reply, wait)


def outcome_of_failure(number: int | None, codes: Codes = CODES) -> Outcome:
    """For a text that Twilio took and did not deliver. It may have been billed, so it is final,
    unless Twilio hands it back.
    """
    code = codes.get(number or 0, Code(Verdict.DROP, "undelivered"))
    keeps_verdict = code.verdict is Verdict.GONE or code.hands_back
    verdict = code.verdict if keeps_verdict else Verdict.DROP
    return Outcome(verdict, code.reason, str(number) if number else None)


def _by_status(status: int, codes: Codes) -> Code:
    if status == 429:
        return codes[20429]
    if status == 408:
        return Code(Verdict.RETRY, "http_408")
    is_our_setting = status < 400 or status in (401, 403, 404, 405, 407)
    return Code(Verdict.PAUSED if is_our_setting else Verdict.DROP, f"http_{status}")
