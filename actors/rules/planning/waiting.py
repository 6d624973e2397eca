"""Renders, for one event, the keys that make its notifications fewer or later."""

import hashlib
import re
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple
from uuid import UUID

from actors.rules.catalog.envelopes import Waiting
from actors.rules.catalog.kinds import EnvelopeRule, Kind
from storage.records import Json

LONGEST_KEY_SHOWN = 200
# Ways to read a field without naming it.
_READS_ANY_FIELD = re.compile(r"\b(payload|items|dictsort|tojson)\b|\[\s*[^\W\d]")


class Throttling(NamedTuple):
    key_hash: UUID
    limit: int
    per: float


def throttling_of(kind: Kind, variables: Json) -> Throttling | None:
    if (throttle := kind.throttle) is None:
        return None
    key = f"{kind.name} {throttle.key.render(variables)}"
    return Throttling(UUID(bytes=_hash(key)), throttle.limit, throttle.per)


def waiting_of(kind: Kind, rule: EnvelopeRule, payload: Json, variables: Json) -> Waiting:
    key = rule.batch_key.render(variables) if rule.batch_key else None
    if key and len(key) > LONGEST_KEY_SHOWN:
        key = f"{key[:LONGEST_KEY_SHOWN]}…{_hash(key).hex()}"
    return Waiting(
        pacing=rule.pacing,
        pushes=rule.pushes,
        kind=kind.name,
        envelope=kind.identity_of(rule),
        key=key,
        fields_read=_fields_read(kind, rule, payload) if rule.batch_key else (),
    )


def with_batch(events: Sequence[Json], count: int) -> Json:
    """What a batch's templates see, given the variables of its newest events, oldest first."""
    return {**events[-1], "batch": {"count": count, "events": [each["payload"] for each in events]}}


def _hash(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()[:16]


def _fields_read(kind: Kind, rule: EnvelopeRule, payload: Json) -> list[str]:
    """The payload's fields that the envelope's text may depend on. It errs towards too many."""
    templates = chain(*rule.texts.values(), rule.extras.templates if rule.extras else ())
    source = " ".join(template.source for template in templates)
    if _READS_ANY_FIELD.search(source):
        return list(payload)
    words = {*re.findall(r"\w+", source), *(kind.editable or ())}
    return [
        name for name in payload if name in words or (not name.isidentifier() and name in source)
    ]
