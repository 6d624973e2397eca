"""Reads a catalog's values, with messages that say where each mistake is."""

import re
from collections.abc import Collection, Mapping
from typing import Any, NoReturn, TypeVar

from attrs import Factory, evolve, frozen

from actors.rules.errors import CatalogError, suggestion
from actors.rules.fields.lookups import path_of, type_at
from actors.rules.fields.types import FieldType
from actors.rules.localization import locales
from actors.rules.templates.origins import Origin, origin_of
from actors.rules.text.parts import TITLE

T = TypeVar("T")
DAY = 86_400


@frozen
class Table:
    """A TOML table that knows its place in the file, for the sake of error messages."""

    where: str
    values: Mapping[str, Any]
    file: str = ""
    _outline: Mapping[str, Any] = Factory(dict)  # See `origins.outline`.
    payload: FieldType | None = None  # What the kind that it belongs to declares.

    def origin(self, key: str, piece: str = "") -> Origin:
        """Of a text, or of a `piece` that was cut from it."""
        file, lines = origin_of(self.file, self._outline.get(key))
        before = self.values[key].partition(piece)[0] if piece else ""
        return Origin(file, lines[before.count("\n") :])

    def place(self, key: str) -> str:
        spelling = key if re.fullmatch(r"[\w-]+", key, re.ASCII) else f'"{key}"'
        return f"{self.where}.{spelling}" if self.where else spelling

    def refuse(self, key: str, problem: str) -> NoReturn:
        raise CatalogError(f"{self.place(key)}: {problem}")

    def allow(self, keys: Collection[str]) -> None:
        for key in self.values:
            if key not in keys:
                self.refuse(key, f"unknown key; {suggestion(key, keys)}")

    def get(self, key: str, expected: type[T], in_words: str) -> T | None:
        value = self.values.get(key)
        if value is not None and type(value) is not expected:
            self.refuse(key, f"must be {in_words}")
        return value

    def table(self, key: str) -> "Table":
        in_words = f"a table, headed [{self.place(key)}]"
        values = self.get(key, dict, in_words) or {}
        return evolve(
            self, where=self.place(key), values=values, outline=self._outline.get(key, {})
        )

    def tables(self, key: str, in_words: str) -> list["Table"]:
        entries = self.get(key, list, in_words) or []
        if not all(isinstance(entry, dict) for entry in entries):
            self.refuse(key, f"must be {in_words}")
        outlines = self._outline.get(key, entries)
        return [
            evolve(
                self,
                where=f"{self.place(key)}[{number}]",
                values=entry,
                outline=outlines[number - 1],
            )
            for number, entry in enumerate(entries, 1)
        ]

    def flag(self, key: str) -> bool:
        return self.get(key, bool, "true or false, without quotes") or False

    def text(self, key: str) -> str | None:
        text = self.get(key, str, "text in quotes")
        if text is not None and not text.strip():
            self.refuse(key, "must not be empty")
        return text

    def words(self, key: str, default_locale: str) -> dict[str, str]:
        """One line of text, by locale."""
        found = self.translations(key, default_locale)
        return {locale: TITLE.clean(text) for locale, (text, _) in found.items()}

    def translations(self, key: str, default_locale: str) -> dict[str, tuple[str, Origin]]:
        if not isinstance(self.values.get(key), dict):
            text = self.text(key)
            return {default_locale: (text, self.origin(key))} if text else {}
        table, words = self.table(key), {}
        for given in table.values:
            locale = table.locale(given)
            words[locale] = table.text(given) or "", table.origin(given)
        table.require_fallback(words, default_locale)
        return words

    def locale(self, key: str) -> str:
        """The locale that a key names."""
        if (locale := locales.canonical(key)) is None:
            self.refuse(key, "is not a locale; write one like en or fr-CA")
        return locale

    def require_fallback(self, offered: Collection[str], default_locale: str) -> None:
        if locales.choose(offered, None, default_locale) is None:
            raise CatalogError(
                f"{self.where}: has nothing to fall back on; "
                f"add {default_locale!r}, which is the default_locale"
            )

    def field(self, key: str) -> str | None:
        in_words = 'the name of a payload field, such as "user_id"'
        name = self.get(key, str, in_words)
        if name is not None and (not name.strip() or "{" in name):
            self.refuse(key, f"must be {in_words}, without braces")
        if name:
            self.check_field(key, name.strip())
        return name and name.strip()

    def check_field(self, key: str, name: str) -> None:
        """Refuses the name of a payload field, if the kind declares its fields and not that one."""
        if self.payload:
            type_at(path_of(name, self.payload), self.payload, f"{self.place(key)}: ")

    def seconds(self, key: str, *, at_most: float, in_words: str) -> float | None:
        seconds = self.values.get(key)
        if seconds is None:
            return None
        if type(seconds) not in (int, float) or not 0 < seconds <= at_most:
            problem = f"must be an unquoted number of seconds, above 0 and at most {in_words}"
            self.refuse(key, problem)
        return float(seconds)

    def inline(self, key: str, example: str) -> "Table | None":
        values = self.get(key, dict, f"a table, such as {key} = {example}")
        return None if values is None else self.table(key)
