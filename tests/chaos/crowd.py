"""Broadcasts, which bring a run to its number of notifications."""

import itertools
import math
import time
from collections import namedtuple

from tests.chaos.model import Person, Series
from tests.chaos.stage import PUSHES_IN_FLIGHT
from tests.chaos.tenant import Author

Scale = namedtuple("Scale", "people browsers page_size pushes_in_flight cheer_every web_calm")
# Small pages and frequent faults give more places to strike, but a million rows would take hours.
SMALL = Scale(300, 50, 4, PUSHES_IN_FLIGHT, 5, 100)
LARGE = Scale(2000, 200, 200, 4 * PUSHES_IN_FLIGHT, 25, 1500)
# Broadcasts wait while this many of their pushes are owed, so a slow machine only takes longer.
MOST_OWED = 5000
SIGN_UP = (
    "select tocsin.set_user(id, '{}'), tocsin.add_to_group('crowd', id) from unnest($1::text[]) id"
)


class Crowd(Author):
    """Spreads `rows` inbox rows that stand over `seconds`, with batches and retractions between.

    Setting `is_hurried` brings the next broadcast at once.
    """

    platforms = ("web",)

    def __init__(self, *common, rows, seconds):
        super().__init__("crowd", *common)
        self.wanted, self.sent = rows, 0
        self.has_batches = self.is_hurried = False
        self._seconds = seconds
        self.scale = SMALL if rows < 100_000 else LARGE
        self._people = [Person(f"crowd-{n:04}") for n in range(self.scale.people)]
        self._rows = frozenset((person, "notify") for person in self._people)
        self._inboxes = {person.id: True for person in self._people}
        self._numbers = itertools.count()
        self._series = None

    @property
    def progress(self):
        return self.sent / self.wanted if self.wanted else math.inf

    @property
    def owed(self):
        """Roughly, since the stand-in also counts repeats and other tenants' pushes."""
        wanted = self.sent // len(self._people) * self.scale.browsers
        return max(0, wanted - self._sandbox.web_push.accepted_count)

    def set_up(self):
        self._model.people |= {person.id: person for person in self._people}
        yield SIGN_UP, [person.id for person in self._people]
        for person in self._people[: self.scale.browsers]:
            yield from self._sign_up(person, devices=1)
        self._began = time.monotonic()

    def next_calls(self):
        is_ahead = self.progress * self._seconds > time.monotonic() - self._began
        if not self.is_hurried and (is_ahead or self.progress >= 1 or self.owed > MOST_OWED):
            return []
        self.is_hurried = False
        number = next(self._numbers)
        self.sent += len(self._people)
        calls = []
        if number % 12 == 4:  # The last was a broadcast, or now and then one of a batch.
            calls += self._retract(self._notes[-1])
        calls += self._broadcast()
        if self.has_batches and number % self.scale.cheer_every == 3:
            calls += self._cheer()
        return calls

    def _broadcast(self):
        note = self._keyed("notify")
        note.payload |= {"group": "crowd", "title": note.url}
        note.rows = self._rows
        yield "enqueue", note.kind, note.payload, note.key

    def _cheer(self):
        if self._series is None or len(self._series.notes) == 6:
            url = f"/crowd/{next(self._clock)}/"
            self._series = self._model.series[url] = Series(url, inboxes=self._inboxes)
        note = self._keyed("crowd.cheered")
        note.payload["issue"] = self._series.url
        self._series.notes.append(note)
        yield "enqueue", note.kind, note.payload, note.key

    def _retract(self, note):
        note.is_withdrawn = True
        self.sent -= len(note.rows)
        yield "retract", note.key
