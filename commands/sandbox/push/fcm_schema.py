"""What FCM takes as the body of messages:send."""

import re
from typing import Any

MAX_PAYLOAD = 4096
MAX_TOPIC_PAYLOAD = 2048
MAX_TTL = 28 * 86400

# A type, a table of fields, or {"*": type} for a map.
_STRINGS = {"*": str}
_ANDROID_NOTIFICATION = {
    **dict.fromkeys(["title", "body", "icon", "color", "sound", "tag", "image", "ticker"], str),
    **dict.fromkeys(["click_action", "channel_id", "body_loc_key", "title_loc_key"], str),
    **dict.fromkeys(["event_time", "notification_priority", "visibility", "proxy"], str),
    **dict.fromkeys(["body_loc_args", "title_loc_args", "vibrate_timings"], list),
    **dict.fromkeys(["sticky", "local_only", "default_sound"], bool),
    **dict.fromkeys(["default_vibrate_timings", "default_light_settings"], bool),
    "notification_count": int,
    "light_settings": dict,
}
_MESSAGE = {
    **dict.fromkeys(["name", "token", "fid", "topic", "condition"], str),
    "data": _STRINGS,
    "notification": {"title": str, "body": str, "image": str},
    "android": {
        **dict.fromkeys(["collapse_key", "priority", "ttl", "restricted_package_name"], str),
        "data": _STRINGS,
        "notification": _ANDROID_NOTIFICATION,
        "fcm_options": dict,
        "direct_boot_ok": bool,
    },
    "apns": {"headers": _STRINGS, "payload": dict, "fcm_options": dict},
    "webpush": {"headers": _STRINGS, "data": _STRINGS, "notification": dict, "fcm_options": dict},
    "fcm_options": {"analytics_label": str},
}


class ViolationError(Exception):
    def __init__(self, field: str, description: str, *, malformed: bool = False) -> None:
        super().__init__(f"{field}: {description}")
        self.field = field
        self.description = description
        self.malformed = malformed  # Refused before FCM sees it, so with no errorCode.


def read(body: object) -> tuple[dict[str, Any], bool]:
    """The message, with its fields in snake case, and whether this is a dry run."""
    request = _conform(body, {"message": _MESSAGE, "validate_only": bool}, "")
    message = request.get("message", {})
    if sum(bool(message.get(key)) for key in ("token", "fid", "topic", "condition")) != 1:
        raise ViolationError("message", "Exactly one recipient must be set.")
    android = message.get("android", {})
    _check_android(android)
    data = android.get("data", message.get("data", {}))
    for key in data:
        if key in ("from", "message_type") or key.startswith(("google", "gcm")):
            raise ViolationError("message.data", f"Invalid data payload key: {key}")
    shown = message.get("notification", {}) | android.get("notification", {})
    if "image" in shown and not re.fullmatch(r"https?://[^\s/]+(/\S*)?", shown["image"]):
        raise ViolationError("message.android.notification.image", "Invalid image URL")
    size = sum(len(f"{key}{value}".encode()) for key, value in [*data.items(), *shown.items()])
    if size > (MAX_PAYLOAD if message.keys() & {"token", "fid"} else MAX_TOPIC_PAYLOAD):
        raise ViolationError("message", "Android message is too big")
    return message, request.get("validate_only", False)


def _check_android(android: dict[str, Any]) -> None:
    ttl = android.get("ttl", "0s")
    if not re.fullmatch(r"-?[0-9]+(\.[0-9]{1,9})?s", ttl):
        raise ViolationError("message.android.ttl", "Illegal duration format", malformed=True)
    if not 0 <= float(ttl[:-1]) <= MAX_TTL:
        raise ViolationError("message.android.ttl", f"TTL must be from 0 to {MAX_TTL} seconds")
    if android.get("priority", "normal").lower() not in ("normal", "high"):
        raise ViolationError("message.android.priority", "Invalid value", malformed=True)


def _conform(value: Any, shape: Any, path: str) -> Any:
    expected = dict if isinstance(shape, dict) else shape
    if type(value) is not expected:
        description = f"Invalid value at '{path}': expected {expected.__name__}"
        raise ViolationError(path or "request", description, malformed=True)
    if not isinstance(shape, dict):
        return value
    if "*" in shape:
        return {key: _conform(item, shape["*"], f"{path}[{key}]") for key, item in value.items()}
    fields = {}
    for key, item in value.items():
        # Protocol buffers' JSON takes both spellings, and reads null as absent.
        name = re.sub(r"[A-Z]", lambda capital: f"_{capital[0].lower()}", key)
        if name not in shape:
            description = f"Invalid JSON payload received. Unknown name \"{key}\" at '{path}'"
            raise ViolationError(path or "request", description, malformed=True)
        if item is not None:
            fields[name] = _conform(item, shape[name], f"{path}.{name}".lstrip("."))
    return fields
