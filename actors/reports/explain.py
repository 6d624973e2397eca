"""The answer to "why was I not notified?", for `explain` and the console."""

from typing import Any
from uuid import UUID

from actors.media import MEDIA
from actors.reports.events import worded_event
from actors.reports.holdups import Holdups
from actors.reports.people import notes
from actors.reports.reasons import LABELS, in_words, with_words
from actors.reports.recipients import worded_recipient
from actors.reports.sends import worded_send
from actors.rules.catalog.kinds import Catalog, FieldTarget
from actors.rules.parsing.named_addresses import NamedAddress
from actors.rules.policy.preferences import Defaults
from storage.connection.database import Database
from storage.records import Json
from storage.reports import explanations
from storage.reports.explanations import Hints, Question


async def explain(
    database: Database, question: Question, catalog: Catalog | None
) -> dict[str, Any]:
    """The stored facts, with each recipient's `reason` and an `explanation` for every part."""
    hints = Hints(_hashes, _user_fields(catalog), _without_name)
    facts = await explanations.gather(database, question, hints)
    holdups = await Holdups.read(database)
    defaults = catalog.defaults if catalog else Defaults()
    events = {event["id"]: event for event in facts["events"]}
    outcomes = sorted(facts["outcomes"], key=lambda each: list(LABELS).index(each["medium"]))
    return {
        **facts,
        "events": [worded_event(event, holdups) for event in facts["events"]],
        "outcomes": [
            with_words(each, in_words(each["reason"] or "", each["medium"])) for each in outcomes
        ],
        "user": facts["user"] and _person(facts["user"], holdups),
        "recipients": [
            worded_recipient(each, events[each["event_id"]], defaults, holdups)
            for each in facts["recipients"]
        ],
        "webhooks": [worded_send(call, holdups) for call in facts["webhooks"]],
    }


def _person(user: Json, holdups: Holdups) -> dict[str, Any]:
    unfinished, unsent = user["unfinished_events"], user["events_for_address"]
    return {
        **user,
        "notes": [{"is_obstacle": blocks, "explanation": text} for blocks, text in notes(user)],
        "unfinished_events": [worded_event(event, holdups) for event in unfinished],
        "events_for_address": [worded_event(event, holdups) for event in unsent],
        "mail_to_address": [worded_send(mail, holdups) for mail in user["mail_to_address"]],
    }


def _without_name(text: str) -> str:
    """An address as a mail program copies it: `Name <address>`."""
    named = NamedAddress.parse(text) if text.endswith(">") else None
    return named.address if named else text


def _hashes(address: str) -> list[UUID]:
    return [found for medium in MEDIA if (found := medium.known_as(address))]


def _user_fields(catalog: Catalog | None) -> dict[str, list[str]]:
    """The fields of each kind's payload that say whom it is for."""
    return {
        name: [each.target.field for each in kind.rules if isinstance(each.target, FieldTarget)]
        for name, kind in (catalog.kinds if catalog else {}).items()
    }
