"""Reads the catalog's `[wording.<locale>]`, which replaces and translates Tocsin's own words."""

from collections.abc import Sequence
from string import Formatter

from actors.rules.catalog.sources import Document, in_file
from actors.rules.catalog.tables import Table
from actors.rules.errors import suggestion
from actors.rules.localization import locales
from actors.rules.localization.wording import BUILT_IN, Phrase, Wording
from actors.rules.text.parts import TITLE

LONGEST_PHRASE = 500


def parse_wording(documents: Sequence[Document], default_locale: str) -> Wording:
    given: dict[str, dict[str, Phrase]] = {}
    for document in documents:
        with in_file(document.name):
            section = document.table.table("wording")
            for name in section.values:
                if name in BUILT_IN["en"]:
                    section.refuse(
                        name, f"belongs under a locale, as in [wording.{default_locale}]"
                    )
                locale = section.locale(name)
                table, phrases = section.table(name), given.setdefault(locale, {})
                table.allow(BUILT_IN["en"])
                for key in table.values:
                    if key in phrases:
                        table.refuse(key, f"is given twice for {locale}; keep one")
                    phrases[key] = _phrase(table, key)
    return Wording(default_locale, given)


def _phrase(table: Table, key: str) -> Phrase:
    placeholders = [name for _, name, _, _ in Formatter().parse(BUILT_IN["en"][key]) if name]
    if "count" not in placeholders or not isinstance(table.values[key], dict):
        return _text(table, key, placeholders)
    forms = table.table(key)
    forms.allow(locales.PLURAL_FORMS)
    if "other" not in forms.values:
        forms.refuse("other", "is required, for the counts that no other form covers")
    return {form: _text(forms, form, placeholders) for form in forms.values}


def _text(table: Table, key: str, placeholders: Sequence[str]) -> str:
    text = TITLE.clean(table.text(key) or "")
    if len(text) > LONGEST_PHRASE:
        table.refuse(key, f"must be at most {LONGEST_PHRASE} characters")
    offered = ", ".join(f"{{{name}}}" for name in placeholders)
    fix = f"its placeholders are {offered}" if offered else "it takes no placeholder"
    if "{{" in text or "{%" in text:
        table.refuse(key, f"is not a template; {fix}")
    try:
        pieces = list(Formatter().parse(text))
    except ValueError:
        table.refuse(key, f"has a brace without its pair; {fix}")
    for _, name, style, conversion in pieces:
        if name is not None and name not in placeholders:
            table.refuse(key, f"has no {{{name}}}; {suggestion(name, placeholders, fix)}")
        if style or conversion:
            table.refuse(key, f"takes no format after a name; write {{{name}}}")
    return text
