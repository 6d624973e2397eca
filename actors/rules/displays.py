"""What an inbox row shows besides its text, and how phones present its push."""

import json
import re
from typing import NamedTuple, Self

from attrs import frozen

from actors.rules.caching import MEGABYTE, cached
from actors.rules.errors import PlanError, describe
from actors.rules.text.parts import TITLE, URL, Part
from storage.records import Content

MOST_ACTIONS = 3
INTERRUPTION_LEVELS = ("passive", "active", "time-sensitive", "critical")
# The keys of an envelope's `apns` and `android`.
OPTIONS = {
    "apns": ("category", "sound", "thread_id", "interruption_level"),
    "android": ("channel_id", "sound"),
}

_SCHEME = re.compile(r"([a-z][a-z0-9+.-]*):")
_WEB = (None, "http", "https")
# An action may open an app by a scheme of its own, but not run code or read the reader's files.
_UNSAFE = ("javascript", "vbscript", "data", "blob", "file")


class Action(NamedTuple):
    label: str
    url: str


@frozen(kw_only=True)
class Display:
    """It is stored as the text's `extras`. Its URLs may be relative."""

    image: str | None = None
    actions: tuple[Action, ...] = ()
    apns_category: str | None = None
    apns_sound: str | None = None
    apns_thread_id: str | None = None
    apns_interruption_level: str | None = None
    android_channel_id: str | None = None
    android_sound: str | None = None

    @classmethod
    def of(cls, content: Content) -> "Display":
        return _stored(content.extras) if content.extras else PLAIN

    @classmethod
    def given(cls, image: object, actions: object) -> Self:
        """From a payload's own values. Raises `PlanError`."""
        if not isinstance(actions, list | None):
            raise PlanError(f"'actions' must be a list, not {describe(actions)}")
        if len(actions := actions or []) > MOST_ACTIONS:
            raise PlanError(f"'actions' has more than {MOST_ACTIONS} entries")
        return cls(
            image=image_url(_text(image, URL, "'image'"), "'image'"),
            actions=tuple(
                _given_action(each, f"item {number} of 'actions'")
                for number, each in enumerate(actions, 1)
            ),
        )

    def as_json(self) -> str | None:
        if self == PLAIN:
            return None
        stored = {
            "image": self.image,
            "actions": [each._asdict() for each in self.actions],
            **{name: getattr(self, name) for name in OPTION_NAMES},
        }
        return json.dumps({key: value for key, value in stored.items() if value})


PLAIN = Display()
OPTION_NAMES = tuple(f"{table}_{key}" for table, keys in OPTIONS.items() for key in keys)


def image_url(url: str, where: str) -> str | None:
    if _scheme(url) not in _WEB:
        raise PlanError(f"{where} must be an http or https URL, or a path")
    return url or None


def action_url(url: str, where: str) -> str:
    if (scheme := _scheme(url)) in _UNSAFE:
        raise PlanError(f"{where} must not be a {scheme}: URL")
    return url


def _scheme(url: str) -> str | None:
    """Browsers skip some control characters, of which `Part.clean` has made a few into spaces."""
    found = _SCHEME.match(re.sub(r"[\0- ]", "", url).lower())
    return found[1] if found else None


def _given_action(given: object, where: str) -> Action:
    if isinstance(given, dict) and given.keys() == set(Action._fields):
        label = _text(given["label"], TITLE, f"the label of {where}")
        url = _text(given["url"], URL, f"the url of {where}")
        if label and url:
            return Action(label, action_url(url, f"the url of {where}"))
    raise PlanError(f"{where} must have a 'label' and a 'url', and nothing else")


def _text(value: object, part: Part, where: str) -> str:
    if not isinstance(value, str | None):
        raise PlanError(f"{where} must be text, not {describe(value)}")
    part.check_length(len(value or ""), where)
    return part.clean(value or "")


@cached(MEGABYTE)
def _stored(extras: str) -> Display:
    stored = json.loads(extras)
    return Display(**stored | {"actions": tuple(Action(**x) for x in stored.get("actions", ()))})
