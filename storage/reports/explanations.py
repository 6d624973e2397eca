"""Reads what became of events and their recipients. Every value is ready to print as JSON."""

import json
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from typing import Any
from uuid import UUID

from attrs import evolve, frozen

from storage.connection.database import Connection, Database
from storage.sql import columns, load_queries

# With one broadcast in the statistics, the planner expects every event and user to be everywhere,
# and would read a whole index in order to fill a LIMIT. OFFSET 0 and BETWEEN keep it to the range.
SQL = load_queries(
    *(f"reports/{subject}" for subject in ("events", "recipients", "deliveries", "people"))
)

Entry = dict[str, Any]

LONGEST_ID = 18  # Digits. Any more may not fit a bigint.
# Of each sort that is listed about one user: devices, channels, unfinished events and so on.
MOST_PARTICULARS = 50
UNFINISHED_EVENTS_SEARCHED = 200
# Of one event, for its line in a list.
MOST_SENDS_COUNTED = 1000


@frozen(kw_only=True)
class Question:
    """`event` is an id or a dedup key, and `user` an id, an address or a handle.

    With neither, it asks of recent events.
    """

    event: str | None = None
    user: str | None = None
    since: timedelta | None = None
    limit: int = 50


@frozen
class Hints:
    """What only the media and the catalog know. `user_fields` is by kind."""

    hashes_of: Callable[[str], list[UUID]]
    user_fields: Mapping[str, Sequence[str]]
    without_name: Callable[[str], str]


@frozen
class _Someone:
    """A user, or whoever has an address."""

    id: str
    addresses: Sequence[str]
    hashes: Sequence[UUID]


async def gather(database: Database, question: Question, hints: Hints) -> Entry:
    return await database.transact(_gather, question, hints)


async def read_events(connection: Connection, ids: Sequence[int]) -> list[Entry]:
    return await _entries(connection, "events", ids, MOST_SENDS_COUNTED)


async def read_deliveries(connection: Connection, ids: Sequence[int]) -> list[Entry]:
    return await _entries(connection, "deliveries", ids)


async def _gather(connection: Connection, question: Question, hints: Hints) -> Entry:
    # One snapshot, so that a delivery cannot end between two parts of the answer.
    await connection.execute(
        "set transaction isolation level repeatable read, read only; set local enable_seqscan = off"
    )
    matches, someone = [], None
    if typed := question.user:
        bare = hints.without_name(typed.strip())
        matches = await _entries(connection, "find_users", typed, bare, MOST_PARTICULARS)
        named = matches[0]["id"] if len(matches) == 1 else bare or typed
        someone = await _someone(connection, named, hints)
        question = evolve(question, user=named)
    user, since, limit = question.user, question.since, question.limit
    ask = limit + 1  # One too many shows that there are more.
    event_ids, pairs = await _choose(connection, question, ask)
    recipients = await _users(connection, pairs, someone if question.event else None)
    calls = []
    if user is None:
        recipients = await _addresses(connection, event_ids, ask) + recipients
        recipients.sort(key=lambda each: -each["event_id"])
        call_ids = await _ids(connection, "deliveries_to_others", event_ids, True, ask)
        calls = await _entries(connection, "deliveries", call_ids)

    is_about_one_event = question.event is not None and len(event_ids) == 1 and user is None
    listed = set(event_ids[:limit])
    return {
        "events": await read_events(connection, event_ids[:limit]),
        "outcomes": await _entries(connection, "outcomes", *event_ids)
        if is_about_one_event
        else [],
        "user": await _person(connection, someone, since, hints)
        if someone and not question.event
        else None,
        "matches": matches,
        "recipients": [each for each in recipients[:limit] if each["event_id"] in listed],
        "webhooks": calls[-limit:],
        "limit": limit,
        "truncated": max(len(recipients), len(calls), len(event_ids)) > limit,
    }


async def _someone(connection: Connection, user: str, hints: Hints) -> _Someone:
    stored, past = await connection.fetchrow(SQL["addresses_of"], user) or ([user], [])
    addresses = [each.strip().lower() for each in stored if each]
    hashes = [found for each in addresses for found in hints.hashes_of(each)]
    return _Someone(user, addresses, hashes + past)


async def _choose(
    connection: Connection, question: Question, limit: int
) -> tuple[list[int], Sequence[Sequence[Any]]]:
    """The events that the answer covers, and its pairs of an event and a user."""
    event, user, since = question.event, question.user, question.since
    if user is not None and event is None:
        pairs = await connection.fetch(SQL["history"], user, since, limit)
        return [event_id for event_id, _ in pairs], [tuple(pair) for pair in pairs]

    ids, trimmed = [], event and event.strip()
    if trimmed and trimmed.isascii() and trimmed.isdigit() and len(trimmed) <= LONGEST_ID:
        ids = await _ids(connection, "find_events", int(trimmed), None, since, limit)
    for key in dict.fromkeys([event, trimmed]):
        ids = ids or await _ids(connection, "find_events", None, key, since, limit)
    if user is not None:
        return ids, [(event_id, user) for event_id in ids]
    return ids, [tuple(pair) for pair in await connection.fetch(SQL["audience"], ids, limit)]


async def _users(
    connection: Connection, pairs: Sequence[Sequence[Any]], someone: _Someone | None
) -> list[Entry]:
    """If they are all `someone`, what an event sent to their address counts as theirs."""
    event_ids, user_ids = columns(pairs, 2)
    recipients = await _entries(connection, "recipients", event_ids, user_ids)
    events_in = defaultdict(list)
    for each in recipients:
        for batch_id in each.pop("batch_ids"):
            events_in[batch_id].append(each["event_id"])
    asked = set(user_ids), set(event_ids), list(events_in)
    ids = await _ids(connection, "deliveries_to_users", *asked)
    sends = defaultdict(list)
    for delivery in await _entries(connection, "deliveries", ids):
        for event_id in events_in.get(delivery["batch_id"]) or [delivery["event_id"]]:
            sends[event_id, delivery["user_id"]].append(delivery)

    stopped = [each for each in recipients if any(map(_is_a_choice, each["stopped"]))]
    pairs = [(each["event_id"], each["user_id"]) for each in stopped]
    choices = await _entries(connection, "choices", *columns(pairs, 2))
    for each, chosen in zip(stopped, choices, strict=True):
        each["choices"] = chosen

    for each in recipients:
        pair = each["event_id"], each["user_id"]
        each |= {"address": None, "deliveries": sends[pair]}
        if someone:
            await _add_what_named(connection, someone, each)
        if not (each["inbox"] or each["stopped"] or each["held"] or each["deliveries"]):
            [each["standing"]] = await _entries(connection, "standing", *pair)
    return recipients


async def _add_what_named(connection: Connection, someone: _Someone, who: Entry) -> None:
    event = [who["event_id"]]
    asked = someone.hashes, None, MOST_PARTICULARS, event
    ids = await _ids(connection, "deliveries_to_address", *asked)
    who["deliveries"] = who["deliveries"] + await read_deliveries(connection, ids)
    for unsent in await _unsent_to_addresses(connection, event, MOST_PARTICULARS, someone.hashes):
        who["stopped"] += unsent["stopped"]
        who["held"] += unsent["held"]


def _is_a_choice(stop: Entry) -> bool:
    return bool(stop["reason"].endswith(("_off", "_digest")))


async def _addresses(connection: Connection, event_ids: list[int], limit: int) -> list[Entry]:
    """Recipients that are only an address."""
    sent = await connection.fetch(SQL["deliveries_to_others"], event_ids, False, limit)
    details = await read_deliveries(connection, [send_id for send_id, _ in sent])
    sends = {each["id"]: each for each in details}
    return await _unsent_to_addresses(connection, event_ids, limit, None) + [
        _addressee(event_id, send["address"], deliveries=[send])
        for send_id, event_id in reversed(sent)
        if (send := sends.get(send_id))
    ]


async def _unsent_to_addresses(
    connection: Connection, event_ids: list[int], limit: int, hashes: Sequence[UUID] | None
) -> list[Entry]:
    waiting = await _entries(connection, "waiting_addresses", event_ids, limit, hashes)
    skipped = await connection.fetch(SQL["skipped_addresses"], event_ids, limit, hashes)
    return [
        _addressee(each["event_id"], each["address"], held=[each["held"]]) for each in waiting
    ] + [
        _addressee(event_id, address, stopped=[{"medium": medium, "reason": reason}])
        for event_id, medium, reason, address in skipped
    ]


def _addressee(event_id: int, address: str | None, **known: list[Entry]) -> Entry:
    blank: Entry = {"inbox": None, "stopped": [], "held": [], "deliveries": []}
    return {"event_id": event_id, "user_id": None, "address": address} | blank | known


async def _person(
    connection: Connection, someone: _Someone, since: timedelta | None, hints: Hints
) -> Entry:
    found = await _entries(connection, "person", someone.id, MOST_PARTICULARS)
    limits = UNFINISHED_EVENTS_SEARCHED, MOST_PARTICULARS
    named = json.dumps(hints.user_fields), someone.addresses
    unfinished = await _ids(connection, "unfinished", someone.id, since, *limits, *named)
    asked = someone.hashes, since, MOST_PARTICULARS, None
    mail = await _ids(connection, "deliveries_to_address", *asked)
    unsent = await _ids(connection, "events_for_address", *asked)
    return {
        "id": someone.id,
        "is_known": bool(found),
        **(found[0] if found else {}),
        "unfinished_events": await read_events(connection, unfinished),
        "mail_to_address": await read_deliveries(connection, mail),
        "events_for_address": await read_events(connection, unsent),
    }


async def _ids(connection: Connection, query: str, *args: object) -> list[int]:
    return [row[0] for row in await connection.fetch(SQL[query], *args)]


async def _entries(connection: Connection, query: str, *args: object) -> list[Entry]:
    as_json = f"select to_json(entry) from ({SQL[query].strip().rstrip(';')}) entry"
    return [json.loads(row[0]) for row in await connection.fetch(as_json, *args)]
