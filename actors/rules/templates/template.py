"""One template of the catalog: checked when it is loaded, bounded when it is rendered."""

from collections.abc import Mapping
from datetime import tzinfo
from itertools import chain
from typing import Any

import jinja2
from attrs import field, frozen
from jinja2.sandbox import safe_range
from jinja2.utils import Namespace

from actors.rules.catalog.tables import Table
from actors.rules.effort import TimeLimit
from actors.rules.errors import CatalogError, PlanError, suggestion
from actors.rules.localization import locales
from actors.rules.templates import dialect, failures, formats
from actors.rules.templates.bounds import Watch
from actors.rules.templates.library import Library, Program
from actors.rules.templates.markdown.dialect import FOR_MARKDOWN
from actors.rules.templates.origins import Origin
from actors.rules.templates.paths import Path
from actors.rules.text.parts import HTML, KEY, MARKDOWN, Part
from storage.records import Json

# Seconds of processor time for one rendering. The usual one takes a few microseconds.
TIME_LIMIT = 1

_FUNCTIONS = {"range": safe_range, "dict": dict, "namespace": Namespace}
_DIALECTS = {
    HTML.field: dialect.FOR_HTML,
    KEY.field: dialect.FOR_KEYS,
    MARKDOWN.field: FOR_MARKDOWN,
}
_NO_FILES = Library({})
_ONE_LINE = Origin()


def variables_of(payload: Json) -> Json:
    """What templates see of a payload: each field by name, and the whole as `payload`."""
    fields = dialect.for_templates(dict(payload))
    return {**fields, "payload": fields}


@frozen
class Template:
    """`where` is its place in the catalog, and `names` are the variables that it reads.

    Some of those may be `assigned` by one of its files for another. `first_read` has the file and
    line of each, and `paths` has those of what it surely reads from the payload.

    `source` is followed by that of the files it loads. It is `is_regional` if it depends on the
    reader's locale, and `is_zoned` if on their zone as well.
    """

    where: str
    source: str
    part: Part
    names: frozenset[str]
    assigned: frozenset[str]
    blocks: frozenset[str]
    is_regional: bool
    is_zoned: bool
    first_read: Mapping[str, str] = field(eq=False)
    paths: Mapping[Path, str] = field(eq=False)
    _origins: Mapping[str, Origin] = field(eq=False)
    _compiled: jinja2.Template
    _may_be_slow: bool
    written_in: str = "en"
    is_translation: bool = False

    @property
    def is_personal(self) -> bool:
        return "recipient" in self.names

    def render(
        self,
        variables: Json,
        recipient: Json | None = None,
        locale: str | None = None,
        zone: tzinfo | None = None,
    ) -> str:
        """Raises only `PlanError`. The cost does not grow with the fields that it leaves unread."""
        context: dict[str, Any] = {
            name: variables[name] for name in self.names if name in variables
        }
        context["recipient"] = recipient
        if not self._may_be_slow:  # Watching would be most of its cost.
            return self._run(context, variables)
        region = formats.Region(self._locale_for(locale), zone, self.written_in)
        with formats.for_region(region), TimeLimit(TIME_LIMIT), Watch():
            return self._run(context, variables)
        raise PlanError(f"{self.where} takes more than {TIME_LIMIT} s to render")

    def _locale_for(self, wanted: str | None) -> str:
        """A translation keeps to its language, so a French sentence has no German month."""
        if wanted and (not self.is_translation or locales.are_akin(wanted, self.written_in)):
            return wanted
        return self.written_in

    def _run(self, context: Json, variables: Json) -> str:
        pieces, length = [], 0
        try:
            for piece in self._compiled.generate(context):
                pieces.append(piece)
                length += len(piece)
                if length > self.part.limit:
                    break
        except Exception as error:  # A filter may raise anything, given the wrong value.
            # The cause is dropped because its message may quote the payload.
            raise PlanError(self._explain(error, variables)) from None
        self.part.check_length(length, self.where)
        text = "".join(pieces)
        return text if self.part is MARKDOWN else self.part.clean(text)  # It still has its marks.

    def _explain(self, error: Exception, variables: Json) -> str:
        names = chain(self.assigned, ["recipient"], variables)
        cause = failures.cause_of(error, self.source, names)
        place = failures.place_of(error, self._origins).removeprefix(f"{self.where}: ")
        return f"{self.where}: {place}{cause}" if place else f"{self.where} {cause}"


def dialect_of(part: Part) -> dialect.Sandbox:
    return _DIALECTS.get(part.field, dialect.FOR_TEXT)


def compile_template(
    source: str, part: Part, where: str, library: Library = _NO_FILES, origin: Origin = _ONE_LINE
) -> Template:
    """Raises `CatalogError` for every mistake that can be seen without a payload."""
    try:
        program = library.compile(source, dialect_of(part), origin)
        functions = _functions_called(program)
    except CatalogError as error:
        raise CatalogError(f"{where}: {error}") from None
    program.compiled.globals = functions  # Jinja's own ChainMap is slow to copy for every reader.
    its_own = {*program.assigned, *program.calls}
    template = Template(
        where=where,
        source=program.source,
        part=part,
        names=frozenset(program.names.keys() - program.calls.keys()),
        first_read=program.names,
        paths={path: place for path, place in program.paths.items() if path[0] not in its_own},
        origins=program.origins,
        assigned=program.assigned,
        blocks=program.blocks,
        is_regional=not program.filters.isdisjoint(formats.FILTERS),
        is_zoned=not program.filters.isdisjoint(formats.ZONED),
        compiled=program.compiled,
        may_be_slow=program.may_be_slow,
    )
    if template.is_regional:
        locales.conventions("en")  # The slow import is better spent now than on an event.
    if part is KEY and template.is_personal:
        raise CatalogError(
            f"{where}: this is decided once for the event, so it cannot use `recipient`; "
            "for a payload field of that name, write payload.recipient"
        )
    return template


def template_at(table: Table, key: str, part: Part, source: str) -> Template:
    """`source` is the text of that key, or a piece of it."""
    return compile_template(source, part, table.place(key), origin=table.origin(key, source))


def compile_condition(source: str, where: str, origin: Origin) -> Template:
    """A template that gives some text when the expression holds, and none otherwise."""
    try:
        dialect.FOR_KEYS.compile_expression(source)
    except jinja2.TemplateAssertionError:
        pass  # An unknown filter, which is explained better below.
    except (jinja2.TemplateSyntaxError, RecursionError, SyntaxError) as error:
        problem = getattr(error, "message", error)  # Without its line, which is not the file's.
        raise CatalogError(
            f"{where}: {problem}; write a condition without braces, such as \"status == 'won'\""
        ) from None
    return compile_template(f"{{% if ({source}) %}}yes{{% endif %}}", KEY, where, origin=origin)


def _functions_called(program: Program) -> dict[str, Any]:
    for name, place in program.calls.items():
        if name not in _FUNCTIONS and name not in program.macros:
            hint = suggestion(name, [*_FUNCTIONS, *sorted(program.macros)])
            raise CatalogError(f"{place}unknown function {name!r}; {hint}")
    return {name: function for name, function in _FUNCTIONS.items() if name in program.calls}
