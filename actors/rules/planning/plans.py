"""Turns a domain event into a plan: its envelopes, with every template already tried."""

from collections.abc import Mapping
from contextlib import suppress

from attrs import evolve, field, frozen

from actors.rules.catalog.envelopes import (
    Draft,
    Envelope,
    Waiting,
)
from actors.rules.catalog.forms import EventExtras
from actors.rules.catalog.kinds import BUILT_IN_KINDS, DEFAULT_CATEGORY, Catalog, EnvelopeRule, Kind
from actors.rules.displays import Display
from actors.rules.errors import PlanError, describe, quoted, suggestion
from actors.rules.fields.built_in import notify_payload
from actors.rules.parsing.ids import as_id
from actors.rules.parsing.times import as_time
from actors.rules.planning.fields import as_text, id_set, optional_field
from actors.rules.planning.targets import (
    check_targeted,
    notify_target,
    target_of,
)
from actors.rules.planning.waiting import Throttling, throttling_of, waiting_of, with_batch
from actors.rules.templates.brands import with_brand
from actors.rules.text.parts import BODY, TITLE, URL, Part
from actors.rules.wordings.overlay import WorkspaceWording
from storage.records import INBOX, NO_WORKSPACE, Content, Disclosure, Json, Recipient, Workspace

_HISTORY = ("created_at", "read_at")
_CATEGORY = Part("category", 200, is_one_line=True)


@frozen(kw_only=True)
class Plan:
    """Within a medium, the first envelope that reaches a user wins."""

    envelopes: Mapping[str, tuple[Envelope, ...]]  # The inbox's first, then each medium's.
    category: str
    workspace: str | None
    critical: bool = False
    sensitive: bool = False
    expires_after: float | None = None
    sender: str | None = None
    channel: str | None = None
    throttle: Throttling | None = None
    post: Content | None = None
    disclosure: Disclosure = field(factory=Disclosure)
    history: tuple[tuple[str, str], ...] = ()  # When an old inbox's row was made and read.


def build_plan(
    catalog: Catalog,
    kind: str,
    payload: Json,
    settings: Workspace = NO_WORKSPACE,
    wording: WorkspaceWording | None = None,
) -> Plan:
    """`settings` and `wording` are its workspace's. Raises `PlanError` if nothing is to go."""
    declared = None if kind == "notify" else declared_kind(catalog, kind)
    if declared:
        declared.validate(payload)
    data = payload.get("data")
    if data is not None and not isinstance(data, dict):
        raise PlanError(f"'data' must be an object, not {describe(data)}")
    workspace = workspace_of(payload)
    if declared is None:
        plan = _plan_notify(catalog, payload, workspace)
    else:
        plan = _plan_declared(catalog, declared, payload, workspace, settings, wording)
    framed = {
        medium: tuple(each.in_readers_languages(catalog.wording.languages) for each in envelopes)
        for medium, envelopes in plan.envelopes.items()
        if medium != INBOX  # It puts none of Tocsin's own words around the text.
    }
    return evolve(plan, envelopes={**plan.envelopes, **framed})


def declared_kind(catalog: Catalog, name: str) -> Kind:
    if name not in catalog.kinds:
        hint = suggestion(
            name,
            [*catalog.kinds, *BUILT_IN_KINDS],
            "declare it in the catalog, and run `tocsin reload`",
        )
        raise PlanError(f"unknown kind {quoted(name)}; {hint}")
    return catalog.kinds[name]


def workspace_of(payload: Json) -> str | None:
    workspace = payload.get("workspace")
    return None if workspace is None else as_id(workspace, "'workspace'")


def _plan_notify(catalog: Catalog, payload: Json, workspace: str | None) -> Plan:
    keys = notify_payload(catalog.media).fields or {}
    for key in payload:
        if key not in keys:
            hint = suggestion(key, keys, "put your own fields in 'data'")
            raise PlanError(f"notify has no key {quoted(key)}; {hint}")
    for medium in (*catalog.media, "push"):
        if not isinstance(flag := payload.get(medium), bool | None):
            raise PlanError(f"{medium!r} must be true or false, not {describe(flag)}")
    category = _notify_text(payload, _CATEGORY) or DEFAULT_CATEGORY
    content = Content(
        type="notify",
        category=category,
        title=_notify_text(payload, TITLE),
        body=_notify_text(payload, BODY),
        url=_notify_text(payload, URL) or None,
        locale=catalog.default_locale,
    )
    if not content.title:
        raise PlanError("notify needs a 'title' that is not empty")
    drafts = {catalog.default_locale: Draft(content)}
    envelope = Envelope(
        notify_target(catalog, payload), frozenset(), drafts, catalog.default_locale
    )
    also = {medium: (envelope,) if payload.get(medium) else () for medium in catalog.media}
    history = tuple(
        (key, as_time(payload[key], repr(key)).isoformat())
        for key in _HISTORY
        if payload.get(key) is not None
    )
    row = evolve(
        envelope,
        drafts={catalog.default_locale: Draft(evolve(content, extras=_notify_display(payload)))},
        waiting=Waiting(pushes=not history if payload.get("push") is None else payload["push"]),
    )
    return Plan(
        envelopes={INBOX: (row,), **also},
        category=category,
        workspace=workspace,
        sender=_notify_id(payload, "sender"),
        channel=_notify_id(payload, "channel"),
        history=history,
    )


def _notify_id(payload: Json, key: str) -> str | None:
    return None if payload.get(key) is None else as_id(payload[key], repr(key))


def _notify_display(payload: Json) -> str | None:
    return Display.given(payload.get("image"), payload.get("actions")).as_json()


def _notify_text(payload: Json, part: Part) -> str:
    text = as_text(payload.get(part.field), repr(part.field))
    part.check_length(len(text), repr(part.field))
    return part.clean(text)


def _plan_declared(
    catalog: Catalog,
    kind: Kind,
    payload: Json,
    workspace: str | None,
    settings: Workspace,
    wording: WorkspaceWording | None,
) -> Plan:
    fields, payload = kind.variables(payload), kind.completed(payload)
    variables = with_brand(fields, settings.brand.over(catalog.brand))

    def envelope(rule: EnvelopeRule) -> Envelope:
        seen = with_batch([variables], 1) if rule.batch_key else variables
        usual = Envelope(
            target_of(catalog, rule, payload, variables),
            id_set(payload, rule.except_field),
            drafts_of(kind, rule, seen),
            catalog.default_locale,
            waiting_of(kind, rule, payload, variables),
            reads_attributes=rule.reads_attributes,
        ).with_extras(extras_of(rule, payload, seen))
        return usual.with_overlay(wording.overlay(rule, [fields], 1) if wording else None)

    def envelopes(rules: tuple[EnvelopeRule, ...]) -> tuple[Envelope, ...]:
        return tuple(
            envelope(rule) for rule in rules if rule.when is None or rule.when.render(variables)
        )

    by_medium = {medium: envelopes(rules) for medium, rules in kind.envelopes.items()}
    if kind.targeted:
        check_targeted(kind, kind.targeted, by_medium[INBOX], payload)
    return Plan(
        envelopes=by_medium,
        category=kind.category,
        workspace=workspace,
        critical=kind.critical,
        sensitive=kind.sensitive,
        expires_after=kind.expires_after,
        sender=_sender(kind, payload),
        channel=_channel(kind, fields),
        throttle=throttling_of(kind, variables),
        post=_post(kind, variables, catalog.default_locale, settings) if kind.post else None,
        disclosure=kind.disclosure,
    )


def _post(kind: Kind, variables: Json, locale: str, settings: Workspace) -> Content:
    """Its title is never empty: the kind's name stands in for one that is."""
    blank = Content(kind.name, kind.category, kind.name, locale=locale)
    room = settings.reader(Recipient(""))
    return Draft.prepare(blank, kind.post, variables).finish(room, room.locale or locale)


def drafts_of(kind: Kind, rule: EnvelopeRule, variables: Json) -> dict[str, Draft]:
    return {
        locale: Draft.prepare(Content(kind.name, kind.category, "", locale=locale), each, variables)
        for locale, each in rule.texts.items()
    }


def extras_of(rule: EnvelopeRule, payload: Json, variables: Json) -> EventExtras | None:
    return rule.extras.prepare(payload, variables) if rule.extras else None


def origin(catalog: Catalog, kind: str, payload: Json) -> tuple[str | None, str | None]:
    """A domain event's sender and channel, by which it can be erased before it has run."""
    declared, sender, channel = catalog.kinds.get(kind), None, None
    if declared is not None:
        with suppress(PlanError):  # Fan-out reports it.
            sender = _sender(declared, payload)
        with suppress(PlanError):
            channel = _channel(declared, declared.variables(payload)) if declared.channel else None
    return sender, channel


def _sender(kind: Kind, payload: Json) -> str | None:
    """An event that no person caused may leave the field out."""
    value = optional_field(payload, kind.sender)
    return None if value is None else as_id(value, repr(kind.sender))


def _channel(kind: Kind, variables: Json) -> str | None:
    channel = kind.channel.render(variables) if kind.channel else ""
    return as_id(channel, f"{kind.name}'s channel") if channel else None
