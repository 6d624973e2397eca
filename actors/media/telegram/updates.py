"""Telegram's calls to us: someone has opened a link to the bot, or blocked or unblocked it."""

import hmac
import json
import re

from attrs import field, frozen

from actors.delivery.hooks import Hook, HookCall, HookRefused
from actors.delivery.tracking import OptOut, TrackingEvent

BLOCKED = "blocked"
SECRET_HEADER = "X-Telegram-Bot-Api-Secret-Token"
HOOK = Hook(
    name="telegram",
    summary="Take an update from Telegram: a link that was opened, a block or an unblock",
    needs="telegram.bot_token and telegram.webhook_secret",
    signature_headers=(SECRET_HEADER,),
    body_schema={
        "type": "object",
        "properties": {"update_id": {"type": "integer"}},
        "required": ["update_id"],
    },
)
_START = re.compile("/start ([A-Za-z0-9_-]{1,64})")


@frozen
class LinkOpened(TrackingEvent):
    chat_id: str
    token: str = field(repr=False)


def read(call: HookCall, secret: str) -> list[TrackingEvent]:
    """Only a private chat counts: in a group, others would read the user's notifications."""
    given = call.headers.get(SECRET_HEADER.lower(), "")
    if not hmac.compare_digest(given.encode(errors="replace"), secret.encode()):
        raise HookRefused(401, f"{SECRET_HEADER} is not telegram.webhook_secret")
    try:
        update = json.loads(call.body)
    except (ValueError, RecursionError):
        raise HookRefused(400, "the body is not JSON") from None
    match update:
        case {"message": {"chat": {"type": "private", "id": int(chat)}, "text": str(text)}}:
            if (start := _START.fullmatch(text.strip())) and _is_id(chat):
                return [LinkOpened(str(chat), start[1])]
        case {
            "update_id": int(number),
            "my_chat_member": {
                "chat": {"type": "private", "id": int(chat)},
                "new_chat_member": {"status": "kicked" | "member" as status},
            },
        } if _is_id(chat) and _is_id(number):
            reason = BLOCKED if status == "kicked" else None
            return [OptOut(str(chat), f"telegram {chat} {number}", reason)]
    return []


def _is_id(number: int) -> bool:
    return not isinstance(number, bool) and 0 < number < 2**53
