"""What a person wants: their own choices, over their workspace's defaults and the catalog's."""

import json
from collections.abc import Mapping
from datetime import datetime, time
from typing import NamedTuple

from attrs import field, frozen

from actors.rules.caching import MEGABYTE, cached
from actors.rules.policy.quiet_hours import QuietHours
from actors.rules.policy.timing import WEEKDAYS, DigestTime
from storage.records import Json, Recipient

# The grid has a row for each category, and a column for each medium and for this.
ENABLED = "enabled"
# On, off, or one of the digest's cadences.
Cell = bool | str


class Layer(NamedTuple):
    """The cells that one party has set, by category and column. `explain` shows its `name`."""

    name: str
    cells: Mapping[tuple[str, str], Cell]

    @classmethod
    def of(cls, name: str, stored: Json) -> "Layer":
        cells = {(category, ENABLED): on for category, on in stored.get("categories", {}).items()}
        for category, row in stored.get("media", {}).items():
            cells |= {(category, medium): cell for medium, cell in row.items()}
        return cls(name, cells)


@frozen
class Preferences:
    """`layers` are the user's own that set any cell: in the workspace, and then in general."""

    layers: tuple[Layer, ...] = ()
    media_off: Mapping[str, str] = field(factory=dict)  # Each with the layer that turned it off.
    highlights: tuple[str, ...] = ()
    quiet_hours: QuietHours | None = None
    paused_until: datetime | None = None
    digest: DigestTime = field(factory=DigestTime)


@frozen
class Defaults:
    """What stands where a user has not chosen, and in the `locked` categories where they have."""

    layers: tuple[Layer, ...] = ()
    locked: frozenset[str] = frozenset()

    def in_workspace(self, defaults_json: str | None) -> "Defaults":
        if defaults_json is None:
            return self
        return Defaults((_workspace_layer(defaults_json), *self.layers), self.locked)


def choice(wants: Preferences, defaults: Defaults, category: str, column: str) -> tuple[Cell, str]:
    """A cell of the grid, and the name of the layer that set it. Nothing else layers them."""
    own = () if category in defaults.locked else wants.layers
    for name, cells in own + defaults.layers:
        if (cell := cells.get((category, column))) is not None:
            return cell, name
    return True, "built_in"


def preferences_of(recipient: Recipient) -> Preferences:
    return _parse(recipient.preferences, recipient.workspace_preferences)


# Most people have the same few settings, so most of a page is answered from here.
@cached(4 * MEGABYTE)
def _parse(general_json: str | None, workspace_json: str | None) -> Preferences:
    general, workspace = json.loads(general_json or "{}"), json.loads(workspace_json or "{}")
    merged = general | workspace
    layers = Layer.of("user_in_workspace", workspace), Layer.of("user", general)
    window, pause = merged.get("quiet_hours"), merged.get("paused_until")
    digest = general.get("digest", {}) | workspace.get("digest", {})
    return Preferences(
        layers=tuple(layer for layer in layers if layer.cells),
        media_off={
            medium: layers[medium not in workspace].name
            for medium, is_on in merged.items()
            if is_on is False
        },
        highlights=tuple(merged.get("highlight_words", ())),
        quiet_hours=window
        and QuietHours(
            start=time.fromisoformat(window["start"]),
            end=time.fromisoformat(window["end"]),
            holds=window["mode"] == "hold",
            days=frozenset(map(WEEKDAYS.index, window.get("days", ()))),
        ),
        paused_until=pause and datetime.fromisoformat(pause),
        digest=DigestTime(
            time.fromisoformat(digest.get("at", "09:00")),
            WEEKDAYS.index(digest.get("day", "monday")),
        ),
    )


@cached(MEGABYTE)
def _workspace_layer(defaults_json: str) -> Layer:
    return Layer.of("workspace", json.loads(defaults_json))
