"""Names the preference that stops a notification, and whose choice it is."""

from collections.abc import Iterable
from typing import NamedTuple

from actors.rules.policy.gate import Reason
from actors.rules.policy.preferences import ENABLED, Cell, Defaults, Preferences, choice

LAYERS = {
    "user_in_workspace": "their own choice in this workspace",
    "user": "their own choice",
    "workspace": "the workspace's default",
    "catalog": "the catalog's default",
}


class Cause(NamedTuple):
    """`category` is None where the whole medium is off."""

    category: str | None
    setting: str
    value: Cell
    layer: str

    def __str__(self) -> str:
        if self.category is None or self.setting == ENABLED:
            what = self.setting if self.category is None else f"the category {self.category}"
        else:
            what = f"{self.setting} for {self.category}"
        return f"{what} is {self.value or 'off'}, by {LAYERS[self.layer]}"


def cause_of(
    reason: str, medium: str, categories: Iterable[str], wants: Preferences, defaults: Defaults
) -> Cause | None:
    """By the preferences given. None if they do not give that reason, or it is no preference."""
    is_digest = reason == Reason.IN_DIGEST
    if reason == f"{medium}_off" and medium in wants.media_off:
        return Cause(None, medium, False, wants.media_off[medium])
    if not (is_digest or reason in (Reason.CATEGORY_OFF, f"{medium}_off")):
        return None
    column = ENABLED if reason == Reason.CATEGORY_OFF else medium
    for category in categories:
        cell, layer = choice(wants, defaults, category, column)
        if isinstance(cell, str) if is_digest else cell is False:
            return Cause(category, column, cell, layer)
    return None
