"""The console's lists: reads their filters from a request, and words their rows."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from attrs import frozen

from actors.media import MEDIA, all_platforms
from actors.reports.events import worded_event
from actors.reports.holdups import Holdups
from actors.reports.reasons import in_words
from actors.reports.remedies import retry
from actors.reports.sends import worded_send, worded_wait
from actors.rules.parsing.ages import parse_age
from storage.connection.database import Database
from storage.records import INBOX, Json
from storage.reports import lists
from storage.reports.explanations import LONGEST_ID
from storage.reports.lists import Filter, Place

PAGE_SIZE = 50
FILTERS = ("status", "kind", "medium", "reason", "workspace", "since", "until", "event")
ACCOUNT_STATES = ("paused", "failing", "unchecked", "ok")
FEEDBACK = ("replied", "bounced", "complained", "unsubscribed", "resubscribed")


@frozen
class View:
    """`statuses` has the words for each. Without `media`, no medium or reason filters it."""

    title: str
    statuses: Mapping[str, str]
    media: tuple[str, ...] = ()


def _views() -> dict[str, View]:
    media = tuple(medium.name for medium in MEDIA)
    platforms = tuple(dict.fromkeys(each for one in MEDIA for each in (one.name, *one.platforms)))
    waits = {"due": "due now", "retrying": "being retried", "scheduled": "scheduled"}
    ends = {"cancelled": "cancelled", "failed": "failed"}
    sends = {"pending": "not yet sent", **waits, "sending": "being sent", "sent": "sent", **ends}
    sends |= {"given_up": "failed, to a live address", "unsubscribed": "led to an unsubscribe"}
    events = {**waits, "processing": "fanning out", "done": "fanned out", **ends}
    reading = {"unread": "unread", "read": "read", "archived": "archived unread"}
    reading |= {"snoozed": "snoozed"}
    return {
        "events": View("Events", events, platforms),
        "deliveries": View("Deliveries", sends, platforms),
        "waiting": View("Waiting", {}, media),
        "skips": View("Skips", {}, (INBOX, *media)),
        "inbox": View("Inbox rows", reading),
        "feedback": View("Feedback", {each: each for each in FEEDBACK}),
        "accounts": View("Workspaces' accounts", {each: each for each in ACCOUNT_STATES}),
    }


VIEWS = _views()


async def listing(database: Database, name: str, asked: Mapping[str, str]) -> dict[str, Any]:
    """What `list.html` needs. A filter that cannot be read is shown as its `mistake`."""
    view = VIEWS[name]
    given = {key: text for key in FILTERS if (text := asked.get(key, "")).strip()}
    shown: dict[str, Any] = {
        "name": name,
        "view": view,
        "given": given,
        "is_first": "from" not in asked,
    }
    try:
        only, start = _filter(view, given), _place(asked)
    except ValueError as error:
        return shown | {"mistake": str(error), "found": None}
    found = await lists.read(database, name, only, start, PAGE_SIZE)
    holdups = await Holdups.read(database)
    if name == "events":
        rows = [worded_event(each, holdups) for each in found.rows]
    elif name == "deliveries":
        rows = [worded_send(each, holdups) for each in found.rows]
    elif name in ("feedback", "accounts"):
        rows = list(found.rows)
    else:
        rows = [{**each, "explanation": _outcome(each, holdups)} for each in found.rows]
    can_retry = only.is_of_failures and any(_can_retry(name, row) for row in rows)
    remedy = _remedy(name, only, given) if can_retry else None
    return shown | {"mistake": None, "found": found, "rows": rows, "remedy": remedy}


def _can_retry(name: str, row: Json) -> bool:
    return bool(row["can_retry"]) if name == "events" else not row["retry_obstacle"]


def _outcome(row: Json, holdups: Holdups) -> str:
    if row["until"]:
        return worded_wait({**row, "key": row["batch_key"]}, holdups)
    return in_words(row["reason"] or "", row["medium"])


def _filter(view: View, given: Mapping[str, str]) -> Filter:
    status, medium = (given.get(key, "").strip().lower() or None for key in ("status", "medium"))
    for what, value, choices in ("status", status, view.statuses), ("medium", medium, view.media):
        if value and value not in choices:
            raise ValueError(f"This list has no {what} {value!r}.")
    platforms = [each for each, owner in all_platforms().items() if owner.name == medium]
    return Filter(
        event=_number("event", given["event"]) if "event" in given else None,
        kind=given.get("kind", "").strip() or None,
        workspace=given.get("workspace", "").strip() or None,
        since=_moment(given.get("since")),
        until=_moment(given.get("until")),
        status=status,
        media=[medium, *platforms] if medium else None,
        reason=given.get("reason", "").strip() or None,
    )


def _place(asked: Mapping[str, str]) -> Place | None:
    return Place(_number("from", asked["from"]), asked.get("after")) if "from" in asked else None


def _number(what: str, text: str) -> int:
    text = text.strip()
    if not (text.isascii() and text.isdigit() and len(text) <= LONGEST_ID):
        raise ValueError(f"The {what} must be an event's number, not {text!r}.")
    return int(text)


def _moment(text: str | None) -> datetime | None:
    """An age, or a time as the console prints one."""
    if text is None:
        return None
    try:
        if "-" not in text:
            return datetime.now(UTC) - parse_age(text)
        moment = datetime.fromisoformat(text.upper().replace("UTC", "").strip())
        return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        advice = "give an age such as 2h, or a time in UTC such as 2030-01-31 08:00"
        raise ValueError(f"{text!r} is not a time: {advice}.") from None


def _remedy(name: str, only: Filter, given: Mapping[str, str]) -> str | None:
    """The command that takes the same filters, if there is one."""
    if only.until or (only.media and name == "events"):  # With a medium, it retries no event.
        return None
    since = given.get("since", "").strip()
    if only.since and "-" in since:
        since = f"{max(1, round((datetime.now(UTC) - only.since).total_seconds() / 60 + 0.5))}m"
    return retry(
        event=only.event,
        kind=only.kind,
        medium=only.media and only.media[0],
        reason=only.reason,
        workspace=only.workspace,
        since=since,
    )
