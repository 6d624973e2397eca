"""What bears on one user's notifications, as things stand."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, time

from actors.media import MEDIA, switches
from actors.reports.reasons import REASONS
from actors.rules.policy.quiet_hours import QuietHours, quiet_until
from actors.rules.text.phrasing import moment
from storage.records import Json

# Only an unusable time zone is ever outside this window.
_ALL_DAY = QuietHours(time.min, time.max)
_ANY_MOMENT = datetime(2000, 1, 1, tzinfo=UTC)


def notes(user: Json) -> Iterator[tuple[bool, str]]:
    """What bears on a user's notifications now, each with whether it stands in their way."""
    if not user["is_known"]:
        if user["mail_to_address"] or user["events_for_address"]:
            yield True, "no user has this address"
        elif re.fullmatch(r"[\w:|-]*[^\W\d][\w:|-]*|\d{1,6}", user["id"]):  # It can only be an id.
            yield True, REASONS["unknown_user"]
        else:
            yield True, "nothing matches: no user has this id, address, number or handle"
        return
    if user["is_bot"]:
        yield True, "they are a bot, and bots are never notified"
    if not user["is_active"]:
        yield True, REASONS["inactive"]
    for workspace in user["removed_from"]:
        yield True, f"they have been removed from the workspace {workspace}"
    media = []  # Those that quiet hours would hold for them.
    for medium in MEDIA:
        yield from (said := list(medium.notes(user)))
        if medium.has_switch and (medium.is_usual or said):
            media.append(medium.name)
    for each in user["suppressed_in"]:
        where = f"in the workspace {each['workspace']}, by its own account"
        yield True, f"{each['address']} is suppressed {where} ({each['reason']})"

    for wants in user["preferences"]:
        where = f" in the workspace {wants['workspace']}" if "workspace" in wants else ""
        for blocks, text in _preferences(wants, user["timezone"], media):
            yield blocks, text + where
    for member in user["channels"]:
        name = f"the channel {member['channel']}"
        if member["workspace"]:
            name += f" in the workspace {member['workspace']}"
        if member["level"] != "all":
            yield True, f"{name} is " + ("off" if member["level"] == "none" else "mentions only")
        if member["is_muted"]:
            yield True, f"{name} is muted"
        elif member["muted_until"]:
            yield True, f"{name} is muted until {moment(member['muted_until'])}"


def _preferences(wants: Json, timezone: str | None, media: list[str]) -> Iterator[tuple[bool, str]]:
    chosen = {medium: wants[medium] for medium in switches() if medium in wants}
    chosen |= {f"the category {name}": on for name, on in wants.get("categories", {}).items()}
    for name, is_on in chosen.items():
        yield not is_on, f"{name} is turned {'on' if is_on else 'off'}"
    for category, cells in wants.get("media", {}).items():
        for medium, cell in cells.items():
            state = cell if isinstance(cell, str) else f"turned {'on' if cell else 'off'}"
            yield cell is not True, f"{medium} for {category} is {state}"
    if digest := wants.get("digest"):
        at, day = digest.get("at", "09:00"), digest.get("day", "monday")
        yield False, f"digests go at {at}, and weekly ones on {day.capitalize()}"
    if (pause := wants.get("paused_until")) and datetime.fromisoformat(pause) > datetime.now(UTC):
        yield True, f"notifications are paused until {moment(pause)}"
    if window := wants.get("quiet_hours"):
        *others, last = media
        held = f"hold {', '.join(others)} and {last}"
        effect = held if window["mode"] == "hold" else "drop notifications"
        hours = f"from {window['start']} to {window['end']}"
        if days := window.get("days"):
            whole_days = f"all day on {', '.join(map(str.capitalize, days))}"
            hours = whole_days if window["start"] == window["end"] else f"{hours} and {whole_days}"
        if quiet_until(_ALL_DAY, timezone, _ANY_MOMENT):
            yield True, f"quiet hours {effect} {hours} ({timezone})"
        else:
            unless = "" if timezone else ", which a workspace may give them"
            yield False, f"quiet hours {hours} have no effect without a usable time zone" + unless
