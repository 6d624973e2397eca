"""The text of a batch: an envelope's templates, run over the payloads of its newest events."""

import json
import re
from collections.abc import Callable, Sequence
from itertools import chain

from actors.rules.catalog.envelopes import Envelope, Users
from actors.rules.catalog.kinds import Catalog, EnvelopeRule
from actors.rules.errors import PlanError
from actors.rules.parsing.payloads import parse_payload
from actors.rules.planning.addresses import finder_of
from actors.rules.planning.plans import drafts_of, extras_of
from actors.rules.planning.waiting import with_batch
from actors.rules.templates.brands import with_brand
from actors.rules.wordings.overlay import WorkspaceWording
from storage.batches.records import BatchKey
from storage.records import INBOX, NO_BRAND, Brand, Recipient

_EVENTS = re.compile(r"\bevents\b")


def batch_envelope(
    catalog: Catalog,
    key: BatchKey,
    payloads: Sequence[str],
    count: int,
    brand: Brand = NO_BRAND,
    wording: WorkspaceWording | None = None,
) -> Envelope:
    """`payloads` are oldest first. Raises `PlanError`.

    `brand` and `wording` are the workspace's own.
    """
    rule = catalog.rule(key.kind, key.envelope)
    if rule is None or key.kind is None:
        raise PlanError(f"the catalog has lost {key.kind}'s envelope {key.envelope}")
    if not payloads:
        raise PlanError("the batch's payloads have been erased")
    kind = catalog.kinds[key.kind]
    events = [parse_payload(payload) for payload in payloads]
    fields = [kind.variables(event) for event in events]
    variables = with_brand(with_batch(fields, count), brand.over(catalog.brand))
    drafts = drafts_of(kind, rule, variables)
    envelope = Envelope(Users(()), frozenset(), drafts, catalog.default_locale)
    envelope = envelope.with_extras(extras_of(rule, kind.completed(events[-1]), variables))
    envelope = envelope.with_overlay(wording.overlay(rule, fields, count) if wording else None)
    return (
        envelope
        if key.medium == INBOX
        else envelope.in_readers_languages(catalog.wording.languages)
    )


def describer_of(rule: EnvelopeRule, newest: str) -> Callable[[Recipient], Recipient]:
    """Someone who is no user has the name, locale and zone that the newest payload gives them."""
    find = finder_of(rule, parse_payload(newest))

    def described(who: Recipient) -> Recipient:
        address = who.email or who.phone or "".join(json.loads(who.contacts or "{}").values())
        return find(address).described(who)

    return described


def lists_events(rule: EnvelopeRule) -> bool:
    """Whether its text reads `batch.events`, as opposed to only the count and the newest event."""
    templates = chain(*rule.texts.values())
    return any("batch" in each.names and _EVENTS.search(each.source) for each in templates)
