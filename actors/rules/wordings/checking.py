"""Finds the mistakes in a workspace's wording before it is stored, and tries it on the sample."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from actors.rules import effort
from actors.rules.catalog.envelopes import SAMPLE_READER
from actors.rules.catalog.kinds import Catalog, Kind
from actors.rules.errors import PlanError, quoted
from actors.rules.localization import locales
from actors.rules.planning.plans import build_plan, declared_kind
from actors.rules.templates.layouts import Frame, blocks_in
from actors.rules.wordings.overlay import WorkspaceWording
from storage.records import Content


class Sample(NamedTuple):
    """For an email, `title` is the subject and `body` the text part."""

    medium: str
    envelope: str
    locale: str
    title: str
    body: str
    html: str | None


def editable_kind(catalog: Catalog, name: str) -> Kind:
    """Raises `PlanError`."""
    if name in catalog.kinds and catalog.kinds[name].editable is None:
        raise PlanError(f"{quoted(name)} cannot be reworded: the catalog gives it no `editable`")
    return declared_kind(catalog, name)


def check_texts(wording: WorkspaceWording) -> None:
    """Raises `PlanError` for what would fail whatever the payload."""
    rules = wording.kind.rules
    for name in wording.envelopes:
        if not any(name in (rule.name, rule.medium) for rule in rules):
            raise PlanError(f"{name}: the kind has no such envelope; set it to null")
    for rule in rules:
        for text in wording.texts(rule):
            effort.check()
            wording.template(text, rule)


def check(wording: WorkspaceWording) -> None:
    """Raises `PlanError`, for a text that fails on the kind's sample too."""
    check_texts(wording)
    with suppress(PlanError):  # A sample that is missing or broken is no fault of the workspace's.
        list(_samples(wording))
    if wording.error:
        raise PlanError(wording.error)


def preview(wording: WorkspaceWording) -> list[Sample]:
    """Each envelope of the sample, in the workspace's locale and then in the wording's others."""
    check_texts(wording)
    samples = list(_samples(wording))
    if wording.error:
        raise PlanError(wording.error)
    return samples


def _samples(wording: WorkspaceWording) -> Iterator[Sample]:
    catalog, kind, workspace = wording.catalog, wording.kind, wording.workspace
    if kind.sample is None:
        raise PlanError(
            f"{quoted(kind.name)} cannot be previewed: the catalog gives it no `sample`"
        )
    plan = build_plan(catalog, kind.name, kind.sample, workspace, wording)
    first = locales.canonical(workspace.locale or "") or catalog.default_locale
    for envelopes in plan.envelopes.values():
        for envelope in envelopes:
            rule = kind.identities[envelope.waiting.envelope or ""]
            others = (text.locale for text in wording.texts(rule) if text.locale)
            for locale in dict.fromkeys([first, *others]):
                effort.check()
                reader = SAMPLE_READER._replace(locale=locale, timezone=workspace.timezone)
                shown = envelope.render(reader)
                html = _in_layout(shown, wording)
                yield Sample(rule.medium, rule.name, locale, shown.title, shown.body, html)


def _in_layout(content: Content, wording: WorkspaceWording) -> str | None:
    if (blocks := blocks_in(content.html or "")) is None:
        return content.html
    catalog = wording.catalog
    brand = wording.workspace.brand.over(catalog.brand)
    frame = Frame(content.title, "", brand, None, content.locale or catalog.default_locale)
    return catalog.layout.render(blocks, frame)
