"""An envelope's `calendar`: reads its templates, and renders the invitation that is stored."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import date, datetime, tzinfo
from typing import NamedTuple, Self

from attrs import evolve, frozen

from actors.rules.catalog.tables import Table
from actors.rules.errors import PlanError
from actors.rules.localization import locales
from actors.rules.parsing.named_addresses import NamedAddress
from actors.rules.parsing.times import EARLIEST, LATEST, as_time
from actors.rules.templates.template import Template, compile_template, template_at
from actors.rules.text.parts import BODY, TITLE, Part, without_controls
from storage.records import Json

_VALUE = Part("value", 2_000, is_one_line=True)
_UID = Part("uid", 200, is_one_line=True)
# The same for every reader.
_FACTS = {"uid": _UID, **dict.fromkeys(("start", "end", "organizer", "cancelled"), _VALUE)}
# These may be translated, and may use `recipient`.
_WORDS = {"title": TITLE, "location": TITLE, "description": BODY}
_REQUIRED = ("uid", "start", "end", "title", "organizer")
_YES, _NO = ("true", "yes", "1"), ("false", "no", "0", "")


class Invitation(NamedTuple):
    """`start` and `end` are ISO 8601: times in UTC, or the first and last of some whole days.

    The last two are filled in just before it is sent.
    """

    uid: str
    start: str
    end: str
    organizer: str
    is_cancelled: bool
    title: str = ""
    location: str = ""
    description: str = ""
    sequence: int = 0
    revised_at: str | None = None


@frozen
class CalendarRule:
    _facts: Mapping[str, Template]
    _words: Mapping[str, Mapping[str, Template]]  # For each key, by locale.
    _default_locale: str

    @classmethod
    def parse(cls, table: Table, default_locale: str) -> Self:
        table.allow((*_FACTS, *_WORDS))
        for key in _REQUIRED:
            if key not in table.values:
                table.refuse(key, "is required")
        facts = {key: _fact(table, key) for key in _FACTS if key in table.values}
        words = {key: _words(table, key, default_locale) for key in _WORDS if key in table.values}
        return cls(facts, words, default_locale)

    @property
    def templates(self) -> list[Template]:
        translations = (each for by_locale in self._words.values() for each in by_locale.values())
        return [*self._facts.values(), *translations]

    @property
    def is_zoned(self) -> bool:
        return any(each.is_zoned for each in self.templates)

    def prepare(self, variables: Json) -> Invitation:
        """All but its words. Raises `PlanError`."""
        given = {key: each.render(variables) for key, each in self._facts.items()}
        where = {key: each.where for key, each in self._facts.items()}
        start, end = (_day_or_time(given[key], where[key]) for key in ("start", "end"))
        if isinstance(start, datetime) != isinstance(end, datetime):
            raise PlanError(f"{where['end']} and start must both be times, or both be dates")
        if end < start:
            raise PlanError(f"{where['end']} is before start")
        if not given["uid"]:
            raise PlanError(f"{where['uid']} is empty")
        if (organizer := NamedAddress.rendered(given["organizer"])) is None:
            problem = 'must give one address, such as "Ana <ana@example.org>"'
            raise PlanError(f"{where['organizer']} {problem}")
        if (cancelled := given.get("cancelled", "").lower()) not in _YES + _NO:
            raise PlanError(f"{where['cancelled']} must give true or false")
        return Invitation(
            given["uid"], start.isoformat(), end.isoformat(), str(organizer), cancelled in _YES
        )

    def render(
        self,
        prepared: Invitation,
        variables: Json,
        recipient: Json | None,
        locale: str | None,
        zone: tzinfo | None,
    ) -> Invitation:
        def words(key: str) -> str:
            if (by_locale := self._words.get(key)) is None:
                return ""
            template = by_locale[locales.choose(by_locale, locale, self._default_locale) or ""]
            return without_controls(template.render(variables, recipient, zone=zone)).strip()

        return prepared._replace(
            title=words("title"), location=words("location"), description=words("description")
        )


def _fact(table: Table, key: str) -> Template:
    if key == "cancelled" and isinstance(flag := table.values[key], bool):
        return compile_template(str(flag), _VALUE, table.place(key))
    template = template_at(table, key, _FACTS[key], table.text(key) or "")
    if template.is_personal:
        table.refuse(key, "is decided once for the event, so it cannot use `recipient`")
    return template


def _words(table: Table, key: str, default_locale: str) -> dict[str, Template]:
    return {
        locale: evolve(
            compile_template(source, _WORDS[key], table.place(key), origin=origin),
            written_in=locale,
        )
        for locale, (source, origin) in table.translations(key, default_locale).items()
    }


def _day_or_time(text: str, where: str) -> date:
    with suppress(ValueError):
        if EARLIEST.date() <= (day := date.fromisoformat(text)) <= LATEST.date():
            return day
    return as_time(text, where).replace(microsecond=0)
