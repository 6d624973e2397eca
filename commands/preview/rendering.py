"""Renders each envelope of one event for a made-up reader, and asks each medium how it looks."""

import json
from collections.abc import Iterator

from attrs import evolve, frozen

from actors.media import MEDIA
from actors.media.links import web_link
from actors.media.previews import Rendered, Scene, Shown
from actors.rules.catalog.envelopes import (
    SAMPLE_READER,
    Addresses,
    ComputedGroup,
    Envelope,
    GivenAddress,
    Target,
    Users,
)
from actors.rules.catalog.kinds import CHAT_KINDS, Catalog
from actors.rules.displays import Display
from actors.rules.errors import PlanError
from actors.rules.parsing.payloads import parse_payload
from actors.rules.planning.batches import batch_envelope
from actors.rules.planning.plans import build_plan
from actors.rules.policy.timing import Pacing
from actors.rules.text.phrasing import counted, duration
from commands.config.settings import in_section
from commands.preview.payloads import as_stored
from commands.preview.setup import Setup
from storage.batches.records import EVENTS_SHOWN
from storage.records import INBOX, Json, Recipient

NOTIFY_SAMPLE = {
    "user": "ada",
    "title": "Your export is ready",
    "body": "It will be kept for seven days.",
    "url": "/exports/42",
    "email": True,
}
IDS_SHOWN = 5


@frozen(kw_only=True)
class Asked:
    """`count` is how many such events each batch has gathered."""

    kind: str
    payload: str
    locale: str | None = None
    timezone: str | None = None
    count: int = 1


@frozen(kw_only=True)
class Preview:
    kind: str
    category: str
    dedup_key: str | None
    messages: list[Shown]


def sample_of(catalog: Catalog, kind: str) -> str | None:
    declared = catalog.kinds.get(kind)
    sample: Json | None = declared.sample if declared else None
    sample = NOTIFY_SAMPLE if kind == "notify" else sample
    return None if sample is None else json.dumps(sample, indent=2, ensure_ascii=False)


def locales_of(catalog: Catalog) -> list[str]:
    """All that it has words in, with the default first."""
    written = {
        locale for kind in catalog.kinds.values() for rule in kind.rules for locale in rule.texts
    }
    others = (written | set(catalog.wording.given)) - {catalog.default_locale}
    return [catalog.default_locale, *sorted(others)]


def render(setup: Setup, catalog: Catalog, asked: Asked) -> Preview:
    """Raises `PlanError` if the event would fail, `NotJson` and `ConfigError`."""
    if asked.kind in CHAT_KINDS:
        raise PlanError(f"{asked.kind} is worded from the database; use tocsin send --dry-run")
    asked = evolve(asked, payload=as_stored(asked.payload))
    payload = parse_payload(asked.payload)
    plan = build_plan(catalog, asked.kind, payload)
    reader = SAMPLE_READER._replace(locale=asked.locale, timezone=asked.timezone)
    rendered = {
        medium: [_rendered(catalog, asked, medium, each, reader) for each in envelopes]
        for medium, envelopes in plan.envelopes.items()
    }
    scene = Scene(
        catalog=catalog, public_url=setup.public_url, plan=plan, reader=reader, rendered=rendered
    )
    messages = [each.shown for each in rendered[INBOX]]
    for medium in MEDIA:
        with in_section(medium.section):
            messages += medium.preview(getattr(setup.config, medium.section), scene)
    return Preview(
        kind=asked.kind,
        category=plan.category,
        dedup_key=catalog.dedup_key(asked.kind, payload),
        messages=[*messages, *_passed_over(catalog, asked.kind, messages)],
    )


def _rendered(
    catalog: Catalog, asked: Asked, medium: str, envelope: Envelope, reader: Recipient
) -> Rendered:
    waiting, wording = envelope.waiting, envelope
    if waiting.pacing.window and asked.count > 1:
        payloads = [asked.payload] * min(asked.count, EVENTS_SHOWN)
        wording = batch_envelope(catalog, waiting.batch_key(medium, None), payloads, asked.count)
    address = None
    if isinstance(envelope.target, Addresses):
        first = next(iter(envelope.target.given), GivenAddress(""))
        address, reader = first.address, first.described(reader)
        # What is asked for goes before what the payload says.
        reader = reader._replace(
            locale=asked.locale or reader.locale, timezone=asked.timezone or reader.timezone
        )
    content, rule = wording.render(reader), catalog.rule(waiting.kind, waiting.envelope)
    shown = Shown(
        medium=medium,
        envelope=rule.name if rule else None,
        to=_in_words(envelope.target),
        locale=content.locale,
        title=content.title,
        body=content.body,
        html=content.html,
        url=content.url,
        notes=list(_waits(waiting.pacing)),
    )
    if medium == INBOX:
        shown = _with_display(shown, Display.of(content), catalog.brand.app_url)
    return Rendered(envelope, content, shown, address)


def _with_display(shown: Shown, display: Display, app_url: str | None) -> Shown:
    """A relative image is the application's, and this page is served from elsewhere."""
    return evolve(
        shown,
        image=display.image and (web_link(display.image, app_url) or display.image),
        actions=[each._asdict() for each in display.actions],
    )


def _passed_over(catalog: Catalog, kind: str, messages: list[Shown]) -> Iterator[Shown]:
    used = {each.envelope for each in messages}
    for medium, rules in catalog.kinds[kind].envelopes.items() if kind in catalog.kinds else ():
        for rule in rules:
            if rule.name not in used:
                yield Shown(medium=medium, envelope=rule.name, left_out="its condition is false")


def _in_words(target: Target) -> str:
    if isinstance(target, Addresses):
        first = (target.given and target.given[0].address) or "no address"
        return f"{first} and {len(target.given) - 1:,} more" if target.given[1:] else first
    if isinstance(target, Users):
        if not 0 < len(target.ids) <= IDS_SHOWN:
            return counted(len(target.ids), "user")
        return f"{'user' if len(target.ids) == 1 else 'users'} {', '.join(target.ids)}"
    if isinstance(target, ComputedGroup):
        return f"group {':'.join(filter(None, [target.name, target.argument]))}"
    return f"group {target.id}"


def _waits(pacing: Pacing) -> Iterator[str]:
    if pacing.window:
        yield f"batched for {duration(pacing.window)}"
    if pacing.delay:
        yield f"delayed by {duration(pacing.delay)}"
    if pacing.unless_read:
        yield "unless read"
