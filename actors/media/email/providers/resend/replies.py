"""What Resend's answer to a batch means for each email in it."""

import math
import re
from typing import Any

import httpx
from attrs import evolve, frozen

from actors.delivery.limiter import RateLimiter
from actors.media.email.providers.base import USUAL_SENDER_REFUSED
from actors.transport.replies import excerpt, json_object, provider_id, retry_after
from storage.records import Outcome, Verdict

SPENT_QUOTA = {"daily_quota_exceeded", "monthly_quota_exceeded"}
WRONG_SETTING_STATUSES = {401, 403, 404, 405}
WRONG_SETTING_NAMES = {"invalid_access", "invalid_region"}
BAD_CONTENT_STATUSES = {400, 413, 422, 451}
# Faults of ours that Resend words as the validation error of an email.
WRONG_KEY = re.compile(r"api key is invalid", re.I)
WRONG_SENDER = re.compile(
    r"domain is not verified|only send testing emails|invalid `from`|not authorized to send", re.I
)
# Quotas renew daily or monthly, but a larger plan should be noticed sooner than that.
LONGEST_PAUSE = 3600.0
RATE_WINDOW = 1.0


@frozen
class Refusal:
    """One outcome for a whole batch, and what it proves."""

    outcome: Outcome
    nothing_sent: bool = False  # By this request. It says nothing of earlier ones.
    never_valid: bool = False  # The bytes are malformed, so they were never taken.
    of_sender: bool = False
    key_is_taken: bool = False  # Other bytes arrived under this key.


def read(
    response: httpx.Response | Outcome, size: int, *, is_batch: bool = True
) -> list[Outcome] | Refusal:
    """An outcome for each position in a batch of `size`, or one for all of it."""
    if isinstance(response, Outcome):
        return Refusal(response, nothing_sent=not response.may_have_arrived)
    body = json_object(response)
    if not response.is_success:
        refusal = _refusal(response, body)
        if response.extensions.get("resent"):  # The request may have arrived the first time.
            return evolve(refusal, nothing_sent=False)
        return refusal

    if not is_batch and body.get("id"):
        body = {"data": [body]}
    rejected = {
        error["index"]: _rejection(str(error.get("message")))
        for error in _objects(body.get("errors"))
        if isinstance(error.get("index"), int) and 0 <= error["index"] < size
    }
    if not rejected and not isinstance(body.get("data"), list):
        # Cut short, or not from Resend at all. The same key fetches the answer again.
        reason = f"unreadable reply (HTTP {response.status_code})"
        return Refusal(Outcome(Verdict.RETRY, reason, may_have_arrived=True))

    accepted = [position for position in range(size) if position not in rejected]
    ids = [provider_id(str(each["id"])) for each in _objects(body.get("data")) if each.get("id")]
    # `data` leaves out the rejected, so ids can be paired only when the counts agree.
    id_at = dict(zip(accepted, ids, strict=True)) if len(ids) == len(accepted) else {}
    return [
        rejected.get(position) or Outcome(Verdict.SENT, provider_id=id_at.get(position))
        for position in range(size)
    ]


def follow_rate_limit(response: httpx.Response, rate: RateLimiter) -> None:
    """The limit is the whole team's, so other senders may have used what our pace left free."""
    if limit := _number(response, "ratelimit-limit"):
        window = re.search(r"\bw=([1-9][0-9]{0,5})", response.headers.get("ratelimit-policy", ""))
        rate.limit(limit / (int(window[1]) if window else RATE_WINDOW))
    if _number(response, "ratelimit-remaining") == 0:
        rate.hold(_until_reset(response))


def _refusal(response: httpx.Response, body: dict[str, Any]) -> Refusal:
    status, wait = response.status_code, retry_after(response)
    name, message = str(body.get("name", "")), str(body.get("message") or response.text)
    reason, reply = excerpt(f"HTTP {status} {name}"), excerpt(message) or None
    of_sender = name == "invalid_from_address" or bool(WRONG_SENDER.search(message))
    of_settings = of_sender or name in WRONG_SETTING_NAMES or WRONG_KEY.search(message)

    if status == 429 and name not in SPENT_QUOTA:
        outcome = Outcome(Verdict.DEFERRED, reason, reply, max(wait, _until_reset(response)))
    elif (
        status == 429
        or status in WRONG_SETTING_STATUSES
        or response.is_redirect
        or (status in BAD_CONTENT_STATUSES and of_settings)
    ):
        outcome = Outcome(Verdict.PAUSED, reason, reply, min(wait, LONGEST_PAUSE))
    elif status in BAD_CONTENT_STATUSES:
        never_valid = status in (413, 422) or name == "validation_error"
        outcome = Outcome(Verdict.DROP, reason, reply)
        return Refusal(outcome, nothing_sent=True, never_valid=never_valid)
    elif status == 409 and name == "invalid_idempotent_request":
        # Something went out under this key, so a new key would risk a duplicate.
        return Refusal(Outcome(Verdict.DROP, reason, reply), key_is_taken=True)
    else:
        return Refusal(Outcome(Verdict.RETRY, reason, reply, wait))
    return Refusal(outcome, nothing_sent=True, of_sender=of_sender)


def _rejection(message: str) -> Outcome:
    if WRONG_SENDER.search(message):
        return Outcome(Verdict.PAUSED, USUAL_SENDER_REFUSED, excerpt(message))
    return Outcome(Verdict.DROP, "validation_error", excerpt(message))


def _objects(value: object) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _until_reset(response: httpx.Response) -> float:
    return min(_number(response, "ratelimit-reset") or RATE_WINDOW, LONGEST_PAUSE)


def _number(response: httpx.Response, header: str) -> float | None:
    try:
        number = float(response.headers.get(header, ""))
    except ValueError:
        return None
    return number if 0 <= number < math.inf else None
