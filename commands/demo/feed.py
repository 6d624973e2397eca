"""What came of each act: what `explain` says, beside what the stand-ins received."""

import itertools
import time
from collections import deque

import trio
from attrs import define, field

from actors.reports.explain import explain
from actors.rules.catalog.kinds import CHAT_KINDS
from commands.demo.cast import PEOPLE
from commands.demo.chat import BURST, Act
from commands.demo.fates import NOT_IN_AUDIENCE, Fate, fates_of, retracted, way_of
from commands.demo.receipts import Receipt, Receipts
from storage.connection.database import Database
from storage.records import INBOX, Json
from storage.reports.explanations import Question

KEPT = 40
# No act has more events or recipients than a burst. A few may have no entry yet.
NEWEST_EVENTS = Question(limit=(KEPT + 5) * BURST)
DIGESTS = {"unread": "Still unread, so it is mailed", "digest": "It is time for a digest"}

EVENT_OF = """
    select id, null from tocsin.event_status where id = $1 or created_at = $3
    union all
    select d.event_id, b.purpose
    from tocsin.deliveries d left join tocsin.batches b on b.id = d.batch_id
    where d.provider_id = $2
"""


def _place(medium: str) -> tuple[bool, str]:
    return way_of(medium) != "push", medium


@define
class Entry:
    """`inbox` has each user's notification type."""

    number: int
    act: Act
    at: float = field(factory=time.time)
    inbox: dict[str, str] = field(factory=dict)
    fates: list[Fate] = field(factory=list)
    receipts: list[Receipt] = field(factory=list)

    @property
    def receipts_in_order(self) -> list[Receipt]:
        """By user, with a push first and the webhook last."""
        return sorted(self.receipts, key=lambda r: (not r.user_id, r.user_id, _place(r.medium)))

    @property
    def fates_in_order(self) -> list[Fate]:
        """With the skipped last, and without the sends whose receipts are here."""
        here = {(each.user_id, way_of(each.medium)) for each in self.receipts}
        fates = [f for f in self.fates if f.state != "sent" or (f.user_id, f.medium) not in here]
        return sorted(fates, key=lambda f: (f.state == "skipped", f.user_id, f.medium == "email"))

    def update(self, event: Json, recipients: list[Json]) -> None:
        if event["status"] == "cancelled":  # Its recipients are being erased.
            self.fates = [retracted(fate) for fate in self.fates]
        elif event["status"] == "done":
            self.inbox = {
                who["user_id"]: who["inbox"]["type"] for who in recipients if who["inbox"]
            }
            self.fates = [fate for who in recipients for fate in fates_of(who, self.fates)]
            if event["kind"] in CHAT_KINDS:
                self.fates += [
                    Fate(user, INBOX, "skipped", "self" if user == self.act.by else NOT_IN_AUDIENCE)
                    for user in PEOPLE.keys() - {who["user_id"] for who in recipients}
                ]


class Feed:
    def __init__(self, database: Database, receipts: Receipts) -> None:
        self._database = database
        self._receipts = receipts
        self._entries: deque[Entry] = deque(maxlen=KEPT)
        self._numbers = itertools.count(1)
        self._reading = trio.Lock()

    def add(self, act: Act) -> Entry:
        fates = [Fate(user, INBOX, "dropped", "retracted") for user in act.taken_from]
        self._entries.append(Entry(next(self._numbers), act, fates=fates))
        return self._entries[-1]

    async def read(self) -> list[Entry]:
        """Brings the entries up to date. Oldest first."""
        async with self._reading:
            # In this order, so that whatever is said to be sent has its receipt in place.
            self._update(await explain(self._database, NEWEST_EVENTS, catalog=None))
            await self._sort_receipts()
        return list(self._entries)

    def _update(self, report: Json) -> None:
        events = {event["id"]: event for event in report["events"]}
        for entry in self._entries:
            if event := events.get(entry.act.event_id):
                recipients = [who for who in report["recipients"] if who["event_id"] == event["id"]]
                entry.update(event, recipients)

    async def _sort_receipts(self) -> None:
        for receipt in list(self._receipts.unsorted):
            if await self._place(receipt):
                self._receipts.unsorted.remove(receipt)

    async def _place(self, receipt: Receipt) -> bool:
        """False if it has overtaken the record of its sending, or of its act."""
        found = receipt.event_id, receipt.provider_id, receipt.event_at
        if not (rows := await self._database.fetch(EVENT_OF, *found)):
            return False
        event_id, purpose = rows[0]
        entries = {entry.act.event_id: entry for entry in self._entries if entry.act.event_id}
        if receipt.is_summary:
            self._add_alone(Act("summary", "Held pushes leave as one"), receipt)
        elif receipt.is_revision:
            self._add_alone(Act("revision", "A message that was sent stays true"), receipt)
        elif purpose in DIGESTS:
            self._add_alone(Act("digest", DIGESTS[purpose]), receipt)
        elif event_id in entries:
            entries[event_id].receipts.append(receipt)
        else:
            return bool(event_id < max(entries, default=0))  # Its entry has scrolled away.
        return True

    def _add_alone(self, act: Act, receipt: Receipt) -> None:
        entry = self.add(act)
        entry.at, entry.receipts = receipt.at, [receipt]
