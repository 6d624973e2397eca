"""Plain words for Tocsin's names, shared by the terminal and the page."""

from typing import Any

from actors.reports.reasons import in_words
from commands.demo.cast import Person
from commands.demo.fates import NOT_IN_AUDIENCE, Fate
from storage.records import INBOX

DEVICES = {"web": "Browser", "android": "Android", "ios": "iPhone"}
MEDIA = {
    "web": "Web Push",
    "android": "FCM",
    "ios": "APNs",
    "email": "Email",
    "slack": "Slack",
    "telegram": "Telegram",
    "whatsapp": "WhatsApp",
    "webhook": "Webhook",
}
# What each stand-in has done before it accepts a message.
CHECKS = {
    "web": "decrypted, VAPID signature verified",
    "android": "OAuth token and message verified",
    "ios": "provider token verified, over HTTP/2",
    "email": "API key and message verified",
    "slack": "bot token and blocks verified",
    "telegram": "bot token and entities verified",
    "whatsapp": "sender, template and variables verified",
    "webhook": "signature verified",
}
REASONS = {
    "self": "their own act",
    "mentions_only": "wants mentions only",
    "category_off": "turned these off",
    "quiet_hours": "drops all in quiet hours",
    "already_read": "they had read it",
    "retracted": "it was retracted",
}
# By kind, why someone in the channel was not in its audience.
LEFT_OUT = {"thread_reply": "is not in this thread", "message_edited": "is not newly mentioned"}
WAITS = {
    "quiet_hours": "waits for quiet hours to end",
    "paused": "waits for their pause to end",
    "scheduled": "waits until they may be disturbed",
    "unread": "goes if this stays unread",
    "digest": "waits for their digest",
    "batch": "waits for more to join it",
}
SENT_WITH = {
    "quiet_hours": "left in the summary",
    "unread": "left, as this stayed unread",
    "digest": "left in their digest",
}


def describe_fate(fate: Fate, kind: str) -> str:
    if fate.state == "held":
        return f"{fate.medium} {WAITS.get(fate.why, 'waits')}"
    if fate.state == "sent":
        return f"{fate.medium} {SENT_WITH.get(fate.why, 'left with a later one')}"
    if kind == "retract":
        return "it has left their bell"
    if fate.why == NOT_IN_AUDIENCE and kind in LEFT_OUT:
        return LEFT_OUT[kind]
    why = REASONS.get(fate.why) or in_words(fate.why)
    return why if fate.medium == INBOX else f"no {fate.medium}: {why}"


def describe_settings(who: Person, settings: dict[str, Any]) -> str:
    parts = []
    if settings["level"] != "all":
        parts.append("mentions only" if settings["level"] == "mentions" else "channel off")
    parts += [f"highlights “{word}”" for word in settings.get("highlight_words", [])]
    switches = settings.get("categories", {}) | {
        key: settings.get(key) for key in ("push", "email")
    }
    parts += [f"{name} off" for name, is_on in switches.items() if is_on is False]
    for category, cells in settings.get("media", {}).items():
        parts += [
            f"{category} {medium} {cell or 'off'}"
            for medium, cell in cells.items()
            if cell is not True
        ]
    quiet = settings.get("quiet_hours", {})
    if quiet.get("start") != quiet.get("end"):
        parts.append(f"quiet {quiet['start']}–{quiet['end']}")
    if days := quiet.get("days"):
        parts.append(f"quiet on {', '.join(day[:3].title() for day in days)}")
    if settings.get("is_paused"):
        parts.append("paused")
    places = [DEVICES[who.platform], *([MEDIA[who.contact]] if who.contact else [])]
    return " · ".join([", ".join(places), *(parts or ["default settings"])])
