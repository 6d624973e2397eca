"""Reads an envelope's texts: the template of each part, in each locale that it is written in."""

from collections.abc import Mapping

from attrs import evolve, frozen

from actors.rules.catalog.forms import EnvelopeForm
from actors.rules.catalog.tables import Table
from actors.rules.localization import locales
from actors.rules.templates.library import Library
from actors.rules.templates.template import Template, compile_template
from actors.rules.text.parts import TITLE, Part


@frozen
class TextReader:
    default_locale: str
    library: Library

    def texts(self, envelope: Table, form: EnvelopeForm) -> dict[str, tuple[Template, ...]]:
        """For each locale that any part is written in, the template of every part."""
        required = _required(envelope, form)
        plain, translated = [], []
        for key, part in form.parts.items():
            if isinstance(envelope.values.get(key), dict):
                translated.append(self._translations(envelope.table(key), part))
            elif key in envelope.values:
                plain.append(self.template(envelope, key, part, is_required=key in required))
        offered = [locale for templates in translated for locale in templates]
        return {
            locale: (*plain, *(self._best(templates, locale) for templates in translated))
            for locale in offered or [self.default_locale]
        }

    def template(self, table: Table, key: str, part: Part, *, is_required: bool) -> Template:
        source = table.text(key) if is_required else table.get(key, str, "text in quotes")
        template = compile_template(
            source or "", part, table.place(key), self.library, table.origin(key)
        )
        return evolve(template, written_in=self.default_locale)

    def _best(self, templates: Mapping[str, Template], locale: str) -> Template:
        chosen = locales.choose(templates, locale, self.default_locale)
        assert chosen is not None
        return templates[chosen]

    def _translations(self, table: Table, part: Part) -> dict[str, Template]:
        templates: dict[str, Template] = {}
        for key in table.values:
            if (locale := table.locale(key)) in templates:
                table.refuse(key, f"{locale} is given twice; keep one")
            template = self.template(table, key, part, is_required=part is TITLE)
            templates[locale] = evolve(template, written_in=locale, is_translation=True)
        table.require_fallback(templates, self.default_locale)
        return templates


def _required(envelope: Table, form: EnvelopeForm) -> list[str]:
    """Refuses an envelope that lacks one of them, or says the same thing in two ways."""
    required = list(form.required)
    for key, replaced in form.makes.items():
        if key in envelope.values:
            required = [each for each in (*required, key) if each not in replaced]
            for other in replaced:
                if other in envelope.values:
                    envelope.refuse(other, f"is made from {key}; remove one of them")
    for key in required:
        if key not in envelope.values:
            makers = [maker for maker, made in form.makes.items() if key in made]
            envelope.refuse(key, ", or else ".join(["is required", *makers]))
    return required
