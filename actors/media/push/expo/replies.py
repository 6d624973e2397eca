"""What Expo's answers mean: to a whole request, and in each push's ticket and receipt."""

import re
from typing import Any

import httpx

from actors.delivery.breaker import Breaker
from actors.transport.replies import excerpt, json_object, provider_id, retry_after
from storage.records import Outcome, Verdict

# A project's credentials for one of Apple and Google. Expo does not say for which, and the other's
# devices must go on being sent to, so these fail their pushes and pause nothing.
CREDENTIALS = ("InvalidCredentials", "MismatchSenderId")
BY_ERROR = {
    "DeviceNotRegistered": Verdict.GONE,
    "MessageRateExceeded": Verdict.RETRY,
    "ExpoError": Verdict.RETRY,
    "ProviderError": Verdict.RETRY,
    **dict.fromkeys(("MessageTooBig", "DeveloperError", *CREDENTIALS), Verdict.DROP),
}
SEVERAL_PROJECTS = "PUSH_TOO_MANY_EXPERIENCE_IDS"
TOO_LARGE = (SEVERAL_PROJECTS, "PUSH_TOO_MANY_NOTIFICATIONS", "PUSH_TOO_MANY_RECEIPTS")
# What `UNAUTHORIZED` means for a push that is refused while others are taken.
FOREIGN = Outcome(Verdict.DROP, "foreign_project", "the access token may not push to its project")
FOREIGN_ADVICE = (
    "some devices have tokens of another project, which push.expo.access_token does not cover; "
    "remove them, or use an access token that does"
)
UNREADABLE = Outcome(Verdict.RETRY, "unreadable_reply", may_have_arrived=True)

_TOKEN = re.compile(r"Expo(?:nent)?PushToken\[[^\]]*\]?")


def observe_push(health: Breaker, outcome: Outcome) -> None:
    """For a ticket or a receipt, either of which shows that Expo itself takes our requests."""
    if outcome.verdict is not Verdict.RETRY:
        health.observe(outcome)
    if outcome.reason in CREDENTIALS:
        health.advise(
            f"Apple or Google refuses the project's push credentials ({outcome.reason}); "
            "correct them with `eas credentials`, "
            f"then run `tocsin retry --reason {outcome.reason}`"
        )


def outcome_of(report: Any) -> Outcome:
    """Of one push, by its ticket or its receipt."""
    match report:
        case {"status": "ok", "id": str(ticket)}:
            return Outcome(Verdict.SENT, provider_id=provider_id(ticket))
        case {"status": "ok"}:
            return Outcome(Verdict.SENT)
        case {"status": "error", "details": {"error": str(error)}} if error in BY_ERROR:
            return Outcome(BY_ERROR[error], error, _words(report.get("message")))
        case {"status": "error"}:
            return Outcome(Verdict.DROP, "refused", _words(report.get("message")))
    return UNREADABLE


def refusal_of(response: httpx.Response) -> Outcome | None:
    """Of a whole request, which may fail under a 200. `DROP` means that a part of it may pass."""
    error, status = _first_error(response), response.status_code
    if response.is_success and not error:
        return None
    code = error.get("code")
    reason = code if isinstance(code, str) and re.fullmatch(r"[A-Z_]{1,60}", code) else None
    if reason == "UNAUTHORIZED" or status == 401:
        return Outcome(Verdict.PAUSED, "Expo answered UNAUTHORIZED; check push.expo.access_token")
    is_ours = reason in TOO_LARGE or reason == "VALIDATION_ERROR" or status == 413
    verdict = Verdict.DROP if is_ours or (reason and status == 400) else Verdict.RETRY
    words = _words(error.get("message"))
    return Outcome(verdict, reason or f"http_{status}", words, retry_after(response))


def projects_in(response: httpx.Response) -> dict[str, str]:
    """Each token's project, if the request was refused for having more than one."""
    error = _first_error(response)
    if error.get("code") != SEVERAL_PROJECTS or not isinstance(error.get("details"), dict):
        return {}
    return {
        str(token): project
        for project, tokens in error["details"].items()
        if isinstance(tokens, list)
        for token in tokens
    }


def _first_error(response: httpx.Response) -> dict[str, Any]:
    match json_object(response):
        case {"errors": [dict() as error, *_]}:
            return error
    return {}


def _words(message: object) -> str | None:
    """Expo quotes the token, which is all that anyone needs to push to the device."""
    if not isinstance(message, str):
        return None
    return excerpt(_TOKEN.sub("…", message)) or None
