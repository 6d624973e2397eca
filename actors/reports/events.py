"""What became of an event as a whole, in a word and in a line."""

from collections.abc import Iterator
from typing import Any

from actors.reports.holdups import Holdups
from actors.reports.reasons import LABELS, REASONS, in_words
from actors.reports.remedies import retry
from actors.rules.text.phrasing import counted, moment
from storage.records import INBOX, Json

SEND_STATES = {
    "sent": "sent",
    "waiting": "still to send",
    "failed": "failed",
    "gone": "to a dead device",
    "cancelled": "cancelled",
}


def worded_event(event: Json, holdups: Holdups) -> dict[str, Any]:
    """`outcome` goes further than `status`, which says only that fan-out has ended."""
    outcome, explanation = _outcome(event, holdups)
    if error := event["wording_error"]:
        explanation += f"; {wording_failure(error)}"
    can_retry = event["can_retry"] or (
        outcome in ("failed", "partly failed") and event["sends"].get("failed", {}).get("can_retry")
    )
    remedy = retry(event=event["id"]) if can_retry else None
    return {**event, "outcome": outcome, "explanation": explanation, "remedy": remedy}


def wording_failure(error: str) -> str:
    return f"the workspace's wording failed, so the catalog's text is used ({error})"


def _outcome(event: Json, holdups: Holdups) -> tuple[str, str]:
    tally = "; ".join(_tally(event)) or "it was for nobody"
    match event["status"]:
        case "done" if event["error"]:  # It was stopped between two pages.
            return "cancelled", f"{in_words(event['error'])} (after {tally})"
        case "done":
            return _end(event), tally
        case "failed":
            return "failed", in_words(event["error"]) + (
                f" (after {tally})" if event["pages"] else ""
            )
        case "cancelled":
            return "cancelled", REASONS[event["error"] or "retracted"]
        case "processing" if not holdups.of_claimed_work:
            return "processing", "fanning out" + (f": so far {tally}" if event["pages"] else "")
    if event["is_scheduled"]:
        return "scheduled", f"scheduled for {moment(event['run_at'])}"
    so_far = f"; so far {tally}" if event["pages"] else ""
    if holdups.of_new_work and not event["error"]:
        return "stuck", f"waits, because {holdups.of_new_work}{so_far}"
    if event["error"]:
        return "retrying", f"to be tried again after: {in_words(event['error'])}{so_far}"
    return "pending", f"waiting its turn{so_far}"


def _end(event: Json) -> str:
    sends = event["sends"]
    has_reached = event["inserted"] or "sent" in sends
    is_under_way = "waiting" in sends or event["held"]
    if "failed" in sends:
        return "partly failed" if has_reached or is_under_way else "failed"
    if "waiting" in sends or (is_under_way and not has_reached):
        return "waiting"
    return "done" if has_reached else "skipped"


def _tally(event: Json) -> Iterator[str]:
    has_inbox = event["inserted"] or event["skipped"] or event["duplicates"]
    if has_inbox:
        duplicates = f", {counted(event['duplicates'], 'duplicate')}" if event["duplicates"] else ""
        yield f"{event['inserted']:,} in the inbox, {event['skipped']:,} skipped{duplicates}"
    for state, words in SEND_STATES.items():
        if found := event["sends"].get(state):
            why = f" ({in_words(found['error'])})" if found["error"] and state != "gone" else ""
            yield f"{_at_least(found)} {words}{why}"
    if event["held"]:
        yield f"{_at_least(event['held'])} waiting in a batch or a digest"
    for skip in event["skips"]:
        # Why some were left out of a message that others got is no news.
        if skip["medium"] != INBOX:
            yield f"{LABELS[skip['medium']]} skipped: {in_words(skip['reason'], skip['medium'])}"
        elif not event["inserted"]:
            yield in_words(skip["reason"])


def _at_least(found: Json) -> str:
    return f"{found['count']:,}{'+' if found['is_partial'] else ''}"
