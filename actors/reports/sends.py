"""How far one send has got, and what its attempts met."""

from datetime import UTC, datetime
from typing import Any

from actors.media import all_platforms
from actors.reports.holdups import Holdups
from actors.reports.reasons import ATTEMPTS, REASONS, in_words, with_words
from actors.reports.remedies import for_send
from actors.rules.text.phrasing import batch_in_words, counted, moment, wait_in_words
from actors.runtime.faults import INTERNAL_ERROR
from storage.delivery.hourly_limits import HOURLY_LIMIT
from storage.records import Json


def worded_send(delivery: Json, holdups: Holdups) -> dict[str, Any]:
    target = delivery["address"] or delivery["webhook_id"]
    if delivery["device_id"] is not None:
        target = f"device {delivery['device_id']}"
    what = f"to {target}" if target else "to an erased address"
    batch = delivery["batch"] or {"purpose": None, "size": 0}
    if delivery["revises"]:
        what += ", to change or delete its message"
    elif batch["purpose"] == "batch":
        what += f", as {batch_in_words(batch | {'batch_id': delivery['batch_id']})}"
    elif batch["size"] and batch["purpose"] not in ("delay", "presence"):
        name = all_platforms()[delivery["medium"]].summary_name
        what += f", in a {name} of {counted(batch['size'], 'item')}"

    log = delivery["attempt_log"]
    if delivery["status"] == "sent" and not any(each["outcome"] == "sent" for each in log):
        # An accepted push is recorded on the delivery alone.
        last = {"at": delivery["sent_at"], "outcome": "sent", "error": None}
        log = [*log, last | {"delivery_id": delivery["id"], "provider_id": delivery["provider_id"]}]
    attempts = [with_words(each, _attempt(each)) for each in log]
    state, progress = _progress(delivery, holdups)
    return {
        **delivery,
        "attempt_log": attempts,
        "state": state,
        "explanation": f"{what}: {progress}",
        "remedy": for_send(delivery),
    }


def worded_wait(wait: Json, holdups: Holdups) -> str:
    """For a member of a batch, which has no delivery yet."""
    if obstacle := wait.get("obstacle"):
        words = "has unsubscribed from digests" if obstacle == "unsubscribed" else "is suppressed"
        return f"will not go in a digest, because their address {words}"
    if holdups.of_new_work and datetime.fromisoformat(wait["until"]) <= datetime.now(UTC):
        return f"waits, because {holdups.of_new_work}"
    return wait_in_words(wait)


def _progress(delivery: Json, holdups: Holdups) -> tuple[str, str]:
    """A word for its state, finer than its status, and the same at length."""
    why = in_words(delivery["error"] or "", delivery["medium"])
    attempts = counted(delivery["attempts"], "attempt")
    is_faulty = (delivery["error"] or "").startswith(INTERNAL_ERROR)
    match delivery["status"]:
        case "pending" | "sending" if is_faulty:
            return "stuck", f"waits, because of {why}"
        case "sent":
            return "sent", "sent"
        case "sending" if holdup := holdups.of_claimed_work or holdups.of_refusals(delivery):
            return "stuck", f"waits, because {holdup}"
        case "sending":
            return "sending", "being sent"
        case "failed":
            off = ", and the webhook is switched off" if delivery["switched_off"] else ""
            return "failed", f"failed after {attempts} ({why or 'erased'}){off}"
        case "cancelled":
            return "cancelled", f"cancelled, because {why or REASONS['erased']}"
    due_at = moment(delivery["next_attempt_at"])
    if delivery["error"] == HOURLY_LIMIT and not delivery["is_due"]:
        return "scheduled", f"waits until {due_at}, because {why}"
    is_put_off = not delivery["is_due"] and delivery["error"] in (None, "quiet_hours", "paused")
    if not is_put_off and (holdup := holdups.of(delivery)):
        return "stuck", f"waits, because {holdup}"
    if delivery["is_retry"]:
        when = "now" if delivery["is_due"] else f"at {due_at}"
        after = f", after {attempts}" if delivery["attempts"] else ""
        return "retrying", f"to be tried again {when}{after} ({why})"
    if delivery["is_due"]:
        return "due", f"waiting its turn since {due_at}" + (f" ({why})" if why else "")
    if is_put_off and (delivery["error"] or not delivery["attempts"]):
        # What quiet hours have held from the start has no error.
        hold = {"held_by": delivery["error"] or "quiet_hours", "key": None}
        return "scheduled", wait_in_words(hold | {"until": delivery["next_attempt_at"]})
    return "scheduled", f"due at {due_at}" + (f" ({why})" if why else "")


def _attempt(attempt: Json) -> str:
    reply = attempt["error"] or (attempt["provider_id"] and f"id {attempt['provider_id']}")
    return ": ".join(filter(None, [ATTEMPTS.get(attempt["outcome"], attempt["outcome"]), reply]))
