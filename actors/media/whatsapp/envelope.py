"""A WhatsApp envelope. Its text's `title` is the template's SID, and its `extras` the variables."""

import json
import re
from collections.abc import Mapping
from datetime import tzinfo
from typing import Any, Self
from uuid import UUID

from attrs import field, frozen

from actors.rules.catalog.forms import EnvelopeForm
from actors.rules.catalog.tables import Table
from actors.rules.templates.template import Template, template_at
from actors.rules.text.parts import BODY, TITLE, without_controls
from storage.records import Json

MOST_VARIABLES = 100
# WhatsApp allows 1,024 characters for a template's whole body.
LONGEST_VALUE = 1000
# WhatsApp refuses an empty value, and would show the template's sample for one that is left out.
IN_PLACE_OF_NOTHING = "-"

_SID = re.compile("HX[0-9a-fA-F]{32}")
_NAME = re.compile("[A-Za-z0-9_]{1,16}")
_GAP = re.compile(r"[ \t\n\x85\u2028\u2029]+")


def fitted(value: str) -> str:
    """One line with single spaces, since a variable may hold no line break, tab or long gap."""
    line = _GAP.sub(" ", without_controls(value)).strip() or IN_PLACE_OF_NOTHING
    return line if len(line) <= LONGEST_VALUE else line[: LONGEST_VALUE - 1].rstrip() + "…"


@frozen
class Variables:
    """Those of one envelope in a catalog, by their names in its template."""

    by_name: Mapping[str, Template]

    @classmethod
    def parse(cls, envelope: Table, default_locale: str) -> Self | None:
        _check_sids(envelope)
        table = envelope.inline("variables", '{ 1 = "{{ name }}" }')
        if table is None:
            return None
        if len(table.values) > MOST_VARIABLES:
            envelope.refuse("variables", f"has more than {MOST_VARIABLES} entries")
        templates = {}
        for name in table.values:
            if not _NAME.fullmatch(name):
                table.refuse(name, "a variable's name is its number, or up to 16 letters or digits")
            templates[name] = template_at(table, name, BODY, table.text(name) or "")
        return cls(templates)

    @property
    def templates(self) -> list[Template]:
        return list(self.by_name.values())

    def prepare(self, payload: Json, variables: Json) -> "Prepared":
        is_personal = any(each.is_personal or each.is_zoned for each in self.templates)
        return Prepared(self.by_name, variables, is_personal)


@frozen
class Prepared:
    """The variables of one envelope for one event."""

    _templates: Mapping[str, Template]
    _variables: Json = field(repr=False)
    is_personal: bool
    files: Mapping[UUID, bytes] = field(factory=dict)

    def render(
        self, recipient: Mapping[str, Any] | None, locale: str | None, zone: tzinfo | None = None
    ) -> str:
        values = {
            name: fitted(template.render(self._variables, recipient, locale, zone))
            for name, template in self._templates.items()
        }
        return json.dumps({"variables": values})


def variables_of(extras: str | None) -> dict[str, str]:
    return dict(json.loads(extras)["variables"]) if extras else {}


def _check_sids(envelope: Table) -> None:
    is_by_locale = isinstance(envelope.values.get("template"), dict)
    table = envelope.table("template") if is_by_locale else envelope
    for key in table.values if is_by_locale else table.values.keys() & {"template"}:
        if not _SID.fullmatch((table.text(key) or "").strip()):
            table.refuse(key, "must be an approved template's Content SID: HX and 32 hex digits")


FORM = EnvelopeForm(
    name="whatsapp",
    parts={"template": TITLE},
    required=("template",),
    in_place_of=dict.fromkeys(("title", "subject", "body", "text", "url"), "variables")
    | dict.fromkeys(("address", "phone"), "user"),
    extra_keys=("variables",),
    read_extras=Variables.parse,
    takes_notify=False,
)
