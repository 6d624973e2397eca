"""What became of an event for one recipient, and why."""

from collections.abc import Mapping
from typing import Any

from actors.media import all_platforms
from actors.reports.holdups import Holdups
from actors.reports.reasons import LABELS, in_words, with_words
from actors.reports.remedies import for_skip
from actors.reports.sends import worded_send, worded_wait
from actors.rules.chat.routing import categories_of
from actors.rules.policy.causes import Cause, cause_of
from actors.rules.policy.gate import Reason
from actors.rules.policy.preferences import Defaults, preferences_of
from actors.rules.text.phrasing import moment
from storage.records import Json, Recipient


def worded_recipient(
    who: Json, event: Json, defaults: Defaults, holdups: Holdups
) -> dict[str, Any]:
    had_row = any(each["reason"] == Reason.ROW_EXPIRED for each in who["stopped"])
    reason = None if had_row else _reason(who, event)
    causes = {each["reason"]: _cause(each, who, defaults) for each in who["stopped"]}
    stops = [(each["reason"], each["medium"]) for each in who["stopped"]]
    stops += [(each["error"], each["medium"]) for each in _own_sends(who)]
    if reason is not None:
        medium = next((medium for why, medium in stops if why == reason), None)
        verb = "withdrawn" if reason == "retracted" else "not notified"
        explanation = f"{verb}: {_because(reason, medium, causes)}"
    elif who["inbox"]:
        explanation = f"in their inbox as {who['inbox']['type']}, {_row_state(who['inbox'])}"
        if count := who["inbox"].get("count"):
            explanation += f", in one row of {count:,} events"
    elif had_row:
        explanation = "in their inbox until its sensitive row expired"
    else:
        media = dict.fromkeys(LABELS[each["medium"]] for each in _own_sends(who) + who["held"])
        explanation = f"by {' and '.join(media)} only"
    addresses = who.get("addresses") or {}  # By medium.
    remedies = [for_skip(each["reason"], addresses.get(each["medium"])) for each in who["stopped"]]
    remedies += [for_skip(reason, each) for each in _own_sends(who) if each["error"] == reason]
    unsaid = {reason, Reason.ROW_EXPIRED}
    if any(each.get("obstacle") for each in who["held"]):
        unsaid.add(Reason.IN_DIGEST)
    return {
        "event_id": who["event_id"],
        "user_id": who["user_id"],
        "address": who["address"],
        "reason": reason,
        "explanation": explanation,
        "remedy": next(filter(None, remedies), None),
        "inbox": who["inbox"],
        "stopped": [
            with_words(each, "skipped, because " + _because(each["reason"], each["medium"], causes))
            | {"remedy": for_skip(each["reason"], addresses.get(each["medium"]))}
            for each in who["stopped"]
            if each["reason"] not in unsaid
        ],
        "preferences": [cause._asdict() for cause in causes.values() if cause],
        "held": [with_words(hold, worded_wait(hold, holdups)) for hold in who["held"]],
        "deliveries": [worded_send(each, holdups) for each in who["deliveries"]],
    }


def _row_state(row: Json) -> str:
    if until := row.get("snoozed_until"):
        return f"snoozed until {moment(until)}"
    return "archived" if row.get("archived_at") else "read" if row["read_at"] else "unread"


def _own_sends(who: Json) -> list[Json]:
    """The sends that need no inbox row."""
    return [each for each in who["deliveries"] if all_platforms()[each["medium"]].envelope]


def _reason(who: Json, event: Json) -> str | None:
    """None for someone who has an inbox row, or a send of its own that was not cancelled."""
    sends = _own_sends(who)
    if who["inbox"] or who["held"] or any(each["status"] != "cancelled" for each in sends):
        return None
    if event["status"] == "cancelled":
        return str(event["error"] or "retracted")
    reasons = [each["reason"] for each in who["stopped"]] + [each["error"] for each in sends]
    if reasons:
        return str(reasons[0] or "erased")
    return _absence(who["standing"], event) if "standing" in who else "erased"


def _absence(standing: Json, event: Json) -> str:
    if not standing["is_known"]:
        return "unknown_user"
    if event["status"] == "failed":
        return "event_failed"
    if not standing["is_member"]:
        return "not_member"
    if event["status"] == "done" and event["error"]:  # It was stopped between two pages.
        return str(event["error"])
    if event["status"] != "done":
        return "scheduled" if event["is_scheduled"] else "pending"
    return "joined_later" if standing["joined_later"] else "not_in_audience"


def _cause(stop: Json, who: Json, defaults: Defaults) -> Cause | None:
    if not (chosen := who.get("choices")):
        return None
    person = Recipient(
        "", preferences=chosen["general"], workspace_preferences=chosen["in_workspace"]
    )
    categories = [chosen["category"]] if chosen["category"] else categories_of(chosen["kind"])
    defaults = defaults.in_workspace(chosen["workspace_defaults"])
    return cause_of(stop["reason"], stop["medium"], categories, preferences_of(person), defaults)


def _because(reason: str, medium: str | None, causes: Mapping[str, Cause | None]) -> str:
    """A default is nobody's own doing, so its words replace the usual ones."""
    words, cause = in_words(reason, medium), causes.get(reason)
    if cause is None:
        return words
    is_own = cause.layer.startswith("user") or isinstance(cause.value, str)
    return f"{words} ({cause})" if is_own else str(cause)
