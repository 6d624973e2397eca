"""Puts a workspace's words in place of the catalog's, which stay if those fail."""

import json
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cached_property, partial
from typing import NamedTuple, TypeVar

from attrs import define, evolve, field

from actors.rules.caching import MEGABYTE, cached
from actors.rules.catalog.envelopes import Draft
from actors.rules.catalog.kinds import Catalog, EnvelopeRule, Kind
from actors.rules.effort import TimeLimit
from actors.rules.errors import CatalogError, PlanError
from actors.rules.localization import locales
from actors.rules.planning.waiting import with_batch
from actors.rules.templates.bounds import values_up_to
from actors.rules.templates.brands import with_brand
from actors.rules.templates.template import TIME_LIMIT, Template
from actors.rules.text.parts import BODY, MARKDOWN, TITLE
from actors.rules.wordings.language import compile_restricted
from storage.records import Content, Json, Recipient, Workspace

T = TypeVar("T")

# `set_wording` says which of these each medium has.
PARTS = {"title": TITLE, "subject": TITLE, "body": BODY, "text": BODY, "markdown": MARKDOWN}
# Seconds of processor time that a workspace's texts may take on average. A long email takes 5 ms.
AVERAGE_TIME = 0.02
# Characters that a filter may make. Work on one value cannot be interrupted.
LARGEST_VALUE = 2 * BODY.limit
MOST_MESSAGES_KEPT = 64


class Text(NamedTuple):
    """One key of a wording, in one locale. A text that is for everyone has no `locale`."""

    where: str
    key: str
    locale: str | None
    source: str


@define(slots=False)
class WorkspaceWording:
    """For one event or batch. `stored` is JSON, and `error` says why a text of it first failed.

    The wordings of one `owner` share a budget of processor time.
    """

    catalog: Catalog
    kind: Kind
    workspace: Workspace
    stored: str
    owner: Hashable
    error: str | None = None

    @cached_property
    def envelopes(self) -> Json:
        by_name: Json = json.loads(self.stored)
        return by_name

    def texts(self, rule: EnvelopeRule) -> Iterator[Text]:
        """Those for this one envelope, such as `email[2]`, or else those for its whole medium."""
        name = rule.name if rule.name in self.envelopes else rule.medium
        for key, given in self.envelopes.get(name, {}).items():
            if isinstance(given, str):
                yield Text(f"{name}.{key}", key, None, given)
            else:
                for locale, source in given.items():
                    yield Text(f"{name}.{key}.{locale}", key, locales.canonical(locale), source)

    def reads_attributes(self, rule: EnvelopeRule) -> bool:
        return any("attributes" in text.source for text in self.texts(rule))

    def template(self, text: Text, rule: EnvelopeRule) -> Template:
        """Raises `PlanError`."""
        batch = ("batch",) if rule.batch_key else ()
        found = _compiled(text, (*(self.kind.editable or ()), "recipient", "brand", *batch))
        if isinstance(found, str):
            raise PlanError(found)
        own = locales.canonical(self.workspace.locale or "") or self.catalog.default_locale
        return evolve(found, written_in=text.locale or own, is_translation=bool(text.locale))

    def overlay(self, rule: EnvelopeRule, events: Sequence[Json], count: int) -> "Overlay | None":
        """`events` has the variables of one event, or of a batch's newest, oldest first."""
        if not (texts := list(self.texts(rule))):
            return None
        # The other fields are not only refused in a text, but are not there to be read.
        editable = self.kind.editable or ()
        shown = [{name: each[name] for name in editable if name in each} for each in events]
        variables: Json = shown[-1]
        if rule.batch_key:
            variables = with_batch([{**each, "payload": each} for each in shown], count)
        brand = self.workspace.brand.over(self.catalog.brand)
        return Overlay(self, rule, texts, with_brand(variables, brand))


@define
class Overlay:
    """A wording's texts for one envelope."""

    _wording: WorkspaceWording
    _rule: EnvelopeRule
    _texts: Sequence[Text]
    _variables: Json = field(repr=False)
    # By the texts that were chosen for a reader. None is for those that have failed.
    _drafts: dict[tuple[Text, ...], Draft | None] = field(factory=dict, init=False)
    _messages: dict[tuple[Content, Content], Content] = field(factory=dict, init=False)

    @property
    def reads_attributes(self) -> bool:
        return self._wording.reads_attributes(self._rule)

    def apply(self, usual: Content, reader: Recipient) -> Content:
        """Takes the catalog's message, and returns it with all of the texts or with none."""
        texts = self._chosen(reader.locale)
        try:
            if texts and texts not in self._drafts:
                self._drafts[texts] = self._prepared(texts)
            if (draft := self._drafts.get(texts)) is None:
                return usual
            own = draft.shared
            if draft.varies:
                own = self._within_budget(partial(draft.finish, reader, reader.locale))
            if (usual, own) not in self._messages:
                if len(self._messages) >= MOST_MESSAGES_KEPT:
                    self._messages.clear()
                self._messages[usual, own] = _overlaid(usual, own, texts)
            return self._messages[usual, own]
        except PlanError as error:
            self._drafts.setdefault(texts, None)
            self._wording.error = self._wording.error or str(error)
            return usual

    def _chosen(self, wanted: str | None) -> tuple[Text, ...]:
        """A table that lacks the reader's language gives way to the catalog's text in it."""
        default = self._wording.catalog.default_locale
        usual = locales.choose(self._rule.texts, wanted, default) or default
        by_key: dict[str, dict[str, Text]] = {}
        for text in self._texts:
            by_key.setdefault(text.key, {})[text.locale or ""] = text
        chosen = (
            offered.get("") or offered.get(locales.choose(offered, wanted, usual) or "")
            for offered in by_key.values()
        )
        return tuple(filter(None, chosen))

    def _prepared(self, texts: Sequence[Text]) -> Draft:
        def prepare() -> Draft:
            templates = tuple(self._wording.template(text, self._rule) for text in texts)
            locale = next((text.locale for text in texts if text.locale), None)
            return Draft.prepare(Content("", None, "", locale=locale), templates, self._variables)

        return self._within_budget(prepare)

    def _within_budget(self, work: Callable[[], T]) -> T:
        """Batches of many workspaces are worded in one transaction, so none may often be slow."""
        budget = _budget_of(self._wording.owner)
        budget.seconds = min(budget.seconds + AVERAGE_TIME, TIME_LIMIT)
        started = time.thread_time()
        try:
            if budget.seconds > 0:
                with values_up_to(LARGEST_VALUE), TimeLimit(budget.seconds):
                    return work()
        finally:
            budget.seconds -= time.thread_time() - started
        raise PlanError(f"{self._rule.medium} takes too long to render")


def _overlaid(usual: Content, own: Content, texts: Sequence[Text]) -> Content:
    content = usual
    for text in texts:
        if PARTS[text.key] is TITLE:
            content, said = evolve(content, title=own.title), own.title
        else:  # The catalog's HTML goes too, or most readers would never see the new text.
            content, said = evolve(content, body=own.body, html=own.html), own.body
        if not said.strip() and text.key != "body":
            raise PlanError(f"{text.where} comes out empty")
    if own.locale and not locales.are_akin(own.locale, usual.locale or own.locale):
        return evolve(content, locale=own.locale)
    return content


@define
class _Budget:
    seconds: float = TIME_LIMIT


@cached(MEGABYTE)
def _budget_of(owner: Hashable) -> _Budget:
    return _Budget()


@cached(16 * MEGABYTE)
def _compiled(text: Text, names: tuple[str, ...]) -> Template | str:
    """A mistake is returned, so that it is cached too."""
    try:
        return compile_restricted(text.source, PARTS[text.key], text.where, names)
    except CatalogError as error:
        return str(error)
