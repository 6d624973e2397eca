"""Puts arrivals into their batches. It runs inside a transaction, and locks those batches."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from actors.rules.policy.timing import gather
from storage.batches import joining
from storage.batches.joining import Joining, Open, Opening
from storage.batches.records import Arrival, BatchKey, Member, State
from storage.connection.database import Connection

Arrivals = Iterable[tuple[Arrival, Sequence[str]]]


class Cohort(NamedTuple):
    """Recipients for whom the same events arrive under one key, oldest first."""

    arrivals: Sequence[Arrival]
    recipients: Sequence[str]

    @property
    def key(self) -> BatchKey:
        return self.arrivals[0].key

    @property
    def members(self) -> list[Member]:
        return [arrival.member for arrival in self.arrivals]


def cohorts_of(arrivals: Arrivals) -> list[Cohort]:
    """A broadcast is one cohort, so the rules are asked once for all of its recipients."""
    by_key: dict[BatchKey, list[tuple[Arrival, Sequence[str]]]] = defaultdict(list)
    for arrival, recipients in sorted(arrivals, key=lambda each: each[0].member.event_id):
        by_key[arrival.key].append((arrival, recipients))

    cohorts = []
    for listed in by_key.values():
        if len(listed) == 1:
            cohorts.append(Cohort([listed[0][0]], listed[0][1]))
            continue
        places = defaultdict(list)
        for place, (_, recipients) in enumerate(listed):
            for recipient in recipients:
                places[recipient].append(place)
        alike = defaultdict(list)
        for recipient, own in places.items():
            alike[tuple(own)].append(recipient)
        cohorts += [Cohort([listed[p][0] for p in own], them) for own, them in alike.items()]
    return cohorts


async def join(connection: Connection, arrivals: Arrivals) -> bool:
    """Returns whether any of them leads a batch, and so may be due at once."""
    cohorts = cohorts_of(arrivals)
    gathering = [cohort for cohort in cohorts if cohort.arrivals[0].terms.gathers]
    found = await joining.lock_open(connection, [(each.key, each.recipients) for each in gathering])
    openings: list[Opening] = []
    joinings: list[Joining] = []
    for cohort, batches in zip(gathering, found, strict=True):
        for each in batches:
            gathered = gather(each.state, cohort.arrivals)
            assert gathered.state is not None
            grown = each._replace(state=gathered.state)
            joinings.append(Joining(grown, cohort.key.medium, gathered.members))
        openings += _openings(cohort.arrivals, without_batch(cohort, batches))
    for cohort in cohorts:
        if not cohort.arrivals[0].terms.gathers:
            openings += _openings(cohort.arrivals, cohort.recipients)
    await joining.write(connection, openings, joinings)
    return any(not each.is_open and each.terms.gathers for each in openings)


def without_batch(cohort: Cohort, batches: Iterable[Open]) -> Sequence[str]:
    with_one = {recipient for each in batches for recipient in each.recipients}
    return [recipient for recipient in cohort.recipients if recipient not in with_one]


def _openings(arrivals: Sequence[Arrival], recipients: Sequence[str]) -> list[Opening]:
    if not recipients:
        return []
    gathered = gather(None, arrivals)
    openings = [
        Opening(
            recipients,
            key,
            terms,
            State(terms.alone_at, terms.alone_at, size=1),
            [member],
            is_open=False,
            address=address,
        )
        for key, terms, member, address in gathered.alone
    ]
    if gathered.state is not None:
        key, terms, _, address = arrivals[0]
        openings.append(
            Opening(recipients, key, terms, gathered.state, gathered.members, address=address)
        )
    return openings
