"""Reads a TOML catalog, and refuses every mistake that can be seen before an event arrives."""

import re
from collections.abc import Mapping, Sequence

from attrs import evolve

from actors.rules.catalog.categories import parse_categories
from actors.rules.catalog.declarations import parse_fields, parse_sample
from actors.rules.catalog.forms import IN_APP, EnvelopeForm
from actors.rules.catalog.kinds import (
    BUILT_IN_KINDS,
    DEFAULT_CATEGORY,
    Catalog,
    EnvelopeRule,
    FieldTarget,
    GroupQuery,
    Kind,
)
from actors.rules.catalog.pacing import PACING_KEYS, parse_batch_key, parse_pacing, parse_throttle
from actors.rules.catalog.posts import parse_disclosure, parse_post
from actors.rules.catalog.rewording import parse_wording
from actors.rules.catalog.sources import Document, Sources, in_file, sections
from actors.rules.catalog.tables import DAY, Table
from actors.rules.catalog.texts import TextReader
from actors.rules.catalog.usage import with_fields
from actors.rules.errors import CatalogError, nearest, quoted
from actors.rules.localization import locales
from actors.rules.policy.preferences import Cell
from actors.rules.templates.layouts import Layout
from actors.rules.templates.library import Library
from actors.rules.templates.template import Template, compile_condition, template_at
from actors.rules.text.parts import KEY

__all__ = ["Catalog", "CatalogError", "parse_catalog"]

DEFAULT_MAX_RECIPIENTS = 40

# A kind is its notifications' type, so the types that only chat produces are taken as well.
_RESERVED_NAMES = (*BUILT_IN_KINDS, "mention", "keyword")
_NAME = re.compile(r"[^\s\0-\x1f\x7f]{1,200}")
_KIND_KEYS = (
    "category",
    "dedup_key",
    "critical",
    "sensitive",
    "workspace_account",
    "expires_after",
    "targeted",
    "max_recipients",
    "sender",
    "channel",
    "throttle",
    "still",
    "post",
    "webhook",
    "sample",
    "editable",
    "fields",
)


def parse_catalog(
    sources: Sources,
    default_locale: str,
    media: Sequence[EnvelopeForm],
    grid: Mapping[str, Sequence[Cell]],
) -> Catalog:
    """Raises `CatalogError`. No text is the catalog of no kinds.

    `grid` has the media that a category may give a default for, and the values that each takes.
    """
    locale = locales.canonical(default_locale)
    if locale is None:
        raise CatalogError(f"default_locale: {quoted(default_locale)} is not like en or fr-CA")
    documents = [Document.parse(name, text) for name, text in sources.documents.items()]
    wording = parse_wording(documents, locale)
    built_in = {name: text for form in media for name, text in form.files.items()}
    files = {**built_in, **sources.templates}
    layout = Layout(files, wording, is_built_in=built_in.keys().isdisjoint(sources.templates))
    if sources.templates:
        layout.check()
    reader = TextReader(locale, Library(files, layout.stand_in))
    groups, kinds, categories = {}, {}, {}
    for file, table in sections(documents, "groups"):
        with in_file(file):
            groups.update(_groups(table))
    for file, table in sections(documents, "kinds"):
        with in_file(file):
            for name in table.values:
                kinds[name] = _kind(table, name, (IN_APP, *media), reader)
                for rule in kinds[name].rules:
                    if isinstance(rule.target, Template):
                        _check_group(rule.target, groups)
    for file, table in sections(documents, "categories"):
        with in_file(file):
            categories.update(parse_categories(table, grid, locale))
    names = tuple(form.name for form in media if form.takes_notify)
    return Catalog(kinds, groups, locale, names, categories, wording, layout, sources)


def _groups(table: Table) -> dict[str, GroupQuery]:
    groups = {}
    for name in table.values:
        if name == "everyone":
            table.refuse(name, "this group is built in; choose another name")
        if ":" in name or not _NAME.fullmatch(name):
            table.refuse(name, "a group's name is 1 to 200 characters, with no colon or space")
        groups[name] = GroupQuery(table.text(name) or "")
        if groups[name].parameters - {"1", "2"}:
            table.refuse(
                name, "a group's query can use only $1, its argument, and $2, the workspace"
            )
    return groups


def _check_group(template: Template, groups: Mapping[str, GroupQuery]) -> None:
    name, colon, _ = template.source.strip().partition(":")
    if "{" in name or name == "everyone":
        return  # The payload chooses the group, or it is built in.
    if name not in groups:
        # Any other name is a stored group, so a typo would quietly notify nobody.
        if meant := nearest(name, [*groups, "everyone"], cutoff=0.9):
            raise CatalogError(
                f"{template.where}: did you mean {meant!r}? "
                f"If {name!r} is a stored group, give it a more distinct name"
            )
    elif groups[name].takes_argument and not colon:
        raise CatalogError(
            f'{template.where}: the query of {name} has a $1; write "{name}:{{{{ field }}}}"'
        )
    elif colon and not groups[name].takes_argument:
        raise CatalogError(f'{template.where}: the query of {name} has no $1; write "{name}"')


def _kind(kinds: Table, name: str, forms: Sequence[EnvelopeForm], reader: TextReader) -> Kind:
    table = kinds.table(name)
    _check_name_is_whole(name, table, forms)
    if name in _RESERVED_NAMES:
        kinds.refuse(name, f'this name is built in; choose another, such as "app.{name}"')
    if not _NAME.fullmatch(name):
        kinds.refuse(name, "a kind's name is 1 to 200 characters, with no space")
    table.allow((*_KIND_KEYS, *(form.name for form in forms)))
    table = evolve(table, payload=parse_fields(table))
    post = parse_post(table, reader)
    kind = Kind(
        name=name,
        category=_category(table),
        dedup_key=_key_template(table, "dedup_key"),
        sender=table.field("sender"),
        channel=_key_template(table, "channel"),
        throttle=parse_throttle(table),
        critical=table.flag("critical"),
        sensitive=table.flag("sensitive"),
        workspace_account=table.flag("workspace_account"),
        expires_after=table.seconds("expires_after", at_most=365 * DAY, in_words="a year"),
        targeted=table.field("targeted"),
        max_recipients=_max_recipients(table),
        sample=parse_sample(table),
        still=_still(table),
        post=post,
        editable=_editable(table),
        disclosure=parse_disclosure(table, post),
        envelopes={form.name: _rules(table, form, reader) for form in forms},
    )
    _check_pacing(kind)
    if kind.targeted:
        if (count := len(kind.envelopes[IN_APP.name])) != 1:
            table.refuse("targeted", f"needs exactly one in_app envelope, not {count}")
        for rule in kind.rules:
            if isinstance(rule.target, Template):
                raise CatalogError(
                    f"{rule.target.where}: a targeted kind cannot notify a group; "
                    f'write users = "{kind.targeted}"'
                )
    return with_fields(kind, table.payload, table) if table.payload else kind


def _still(table: Table) -> str | None:
    query = table.text("still")
    if query and GroupQuery(query).parameters - {"1"}:
        table.refuse("still", "can use only $1, the payload; the workspace is $1->>'workspace'")
    return query


def _key_template(table: Table, key: str) -> Template | None:
    source = table.text(key)
    return template_at(table, key, KEY, source) if source else None


def _check_pacing(kind: Kind) -> None:
    for rule in kind.rules:
        if rule.batch_key and kind.sensitive:
            raise CatalogError(
                f"{rule.where}.batch: a batch keeps payloads, which a sensitive kind may not; "
                "remove batch or sensitive"
            )
        if rule.pacing.unless_read and not kind.envelopes[IN_APP.name]:
            raise CatalogError(
                f"{rule.where}.unless_read: the kind has no inbox row to be read; "
                "add an in_app envelope, or remove unless_read"
            )


def _check_name_is_whole(name: str, table: Table, forms: Sequence[EnvelopeForm]) -> None:
    """TOML reads [kinds.user.banned] as the kind `user` holding a table `banned`."""
    path, values = [name], table.values
    while nested := [key for key in values if _continues_a_name(key, values[key], forms)]:
        path.append(nested[0])
        values = values[nested[0]]
    if len(path) > 1:
        dotted = ".".join(path)
        raise CatalogError(f'kinds.{dotted}: a name with dots needs quotes: [kinds."{dotted}"]')


def _continues_a_name(key: str, value: object, forms: Sequence[EnvelopeForm]) -> bool:
    if (
        not isinstance(value, dict)
        or key in ("sample", "fields")
        or (key == "throttle" and not value)
    ):
        return False
    names = [*(form.name for form in forms), "post"]
    is_envelope = any(inner in value for form in forms for inner in form.targets + form.required)
    is_kind = any(
        inner in (*_KIND_KEYS, *names) or isinstance(value[inner], dict) for inner in value
    )
    return not (is_envelope and nearest(key, names)) and (is_kind or not value)


def _category(table: Table) -> str:
    category = (table.text("category") or DEFAULT_CATEGORY).strip()
    if len(category) > 200 or not category.isprintable():
        table.refuse("category", "must be one line of at most 200 characters")
    return category


def _editable(table: Table) -> tuple[str, ...] | None:
    in_words = 'a list of top-level fields, as in ["attendee", "start"]'
    names = table.get("editable", list, in_words)
    for name in names or ():
        if not (isinstance(name, str) and name.isidentifier()):
            table.refuse("editable", f"must be {in_words}")
        if name in ("payload", "recipient"):
            table.refuse("editable", f"cannot list {name!r}, which is not a field in a template")
        table.check_field("editable", name)
    if names and table.flag("sensitive") and not table.flag("workspace_account"):
        table.refuse(
            "editable",
            "a tenant could read a sensitive kind's fields by putting them in a link; "
            "write editable = [], or allow it with workspace_account = true",
        )
    return None if names is None else tuple(names)


def _max_recipients(table: Table) -> int:
    count = table.get("max_recipients", int, "a whole number")
    if count is None:
        return DEFAULT_MAX_RECIPIENTS
    if count < 1:
        table.refuse("max_recipients", "must be at least 1")
    if "targeted" not in table.values:
        table.refuse("max_recipients", 'has no effect without targeted = "<payload field>"')
    return count


def _rules(kind: Table, form: EnvelopeForm, reader: TextReader) -> tuple[EnvelopeRule, ...]:
    in_words = f"a list of envelopes, each headed [[{kind.place(form.name)}]] with double brackets"
    return tuple(
        _rule(table, form, number, reader)
        for number, table in enumerate(kind.tables(form.name, in_words), 1)
    )


def _rule(table: Table, form: EnvelopeForm, number: int, reader: TextReader) -> EnvelopeRule:
    for key in table.values:
        if key in form.in_place_of:
            table.refuse(key, f"not for {form.name} envelopes; use {form.in_place_of[key]!r}")
        if key in _KIND_KEYS:
            table.refuse(key, "belongs to the kind; move it above the kind's first envelope")
    own_keys = *form.targets, *form.parts, *form.flags, *form.extra_keys
    table.allow((*own_keys, *PACING_KEYS, "when", "except", "locale"))
    target = _target(table, form.targets)
    address = form.address_key or "address"
    if "locale" in table.values and address not in table.values:
        problem = f"only goes with {address}; users are written to in their own locale"
        table.refuse("locale", problem)
    if "except" in table.values and address in table.values:
        table.refuse("except", f"leaves out users, so it cannot go with {address}; use when")
    when = table.text("when")
    return EnvelopeRule(
        where=table.where,
        name=f"{form.name}[{number}]",
        pacing=parse_pacing(table, is_inbox=form is IN_APP),
        batch_key=parse_batch_key(table),
        pushes=table.values.get("push") is None or table.flag("push"),
        target=target,
        address_hash=form.address_hash,
        when=compile_condition(when, table.place("when"), table.origin("when")) if when else None,
        except_field=table.field("except"),
        locale_field=table.field("locale"),
        extras=form.read_extras(table, reader.default_locale) if form.read_extras else None,
        texts=reader.texts(table, form),
    )


def _target(table: Table, choices: tuple[str, ...]) -> FieldTarget | Template:
    given = [key for key in choices if key in table.values]
    if not given:
        raise CatalogError(f"{table.where}: has no target; add one of {', '.join(choices)}")
    if len(given) > 1:
        raise CatalogError(
            f"{table.where}: has more than one target ({', '.join(given)}); "
            "give each an envelope of its own"
        )
    if group := table.text("group"):
        return template_at(table, "group", KEY, group.strip())
    return FieldTarget(given[0], table.field(given[0]) or "", is_declared=bool(table.payload))
