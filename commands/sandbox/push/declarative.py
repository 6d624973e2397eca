"""What a browser asks of a Declarative Web Push. It drops one that fails, and tells nobody."""

from typing import Any
from urllib.parse import urlsplit

_TEXTS = ("title", "body", "tag", "lang", "dir")
_URLS = ("navigate", "icon", "image")


def check(message: object) -> None:
    """Raises `ValueError`. Anything that does not claim the format passes."""
    if not isinstance(message, dict) or message.get("web_push") != 8030:
        return
    shown = _with_link(message.get("notification"), "notification")
    if not isinstance(actions := shown.get("actions", []), list):
        raise ValueError("notification.actions is not a list")
    for action in actions:
        if not isinstance(_with_link(action, "an action").get("action"), str):
            raise ValueError("an action has no name")
    for badge in message.get("app_badge", 0), shown.get("app_badge", 0):
        if type(badge) is not int or badge < 0:
            raise ValueError("app_badge is not a whole number")


def _with_link(part: object, name: str) -> dict[str, Any]:
    if not isinstance(part, dict) or not part.get("title") or "navigate" not in part:
        raise ValueError(f"{name} needs a title and a URL to navigate to")
    for key in part.keys() & {*_TEXTS, *_URLS}:
        if not isinstance(part[key], str):
            raise ValueError(f"the {key} of {name} is not text")
        if key in _URLS and not urlsplit(part[key]).scheme:
            raise ValueError(f"the {key} of {name} is not an absolute URL")
    return part
