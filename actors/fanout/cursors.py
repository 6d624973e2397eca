"""Where a walk stands, as it is stored between pages.

A cursor means something only for the rounds that it has passed through. Another catalog may give
others, after a reload or on another daemon. The walk then starts again, and passes over everyone
whom the event has already dealt with.
"""

import hashlib
import json
from collections.abc import Sequence

from attrs import define, field

from actors.rules.routes import Round


@define
class Cursor:
    """`rounds` is None for a chat event, whose rounds no catalog decides."""

    _rounds: Sequence[Round] | None
    round: int = 0
    after: str = ""
    has_started_again: bool = False
    _marks: dict[int, str] = field(factory=dict, init=False)

    @classmethod
    def load(cls, stored: str | None, rounds: Sequence[Round] | None) -> "Cursor":
        if stored is None:
            return cls(rounds)
        number, after, *rest = json.loads(stored)
        if not rest:  # It has no mark, as a chat event's never does.
            return cls(rounds, number, after)
        mark, has_started_again = rest
        cursor = cls(rounds, number, after, has_started_again)
        return cursor if cursor._mark() == mark else cls(rounds, has_started_again=True)

    def stored(self) -> str:
        proof = () if self._rounds is None else (self._mark(), self.has_started_again)
        return json.dumps([self.round, self.after, *proof])

    def _mark(self) -> str:
        """Stands for the audiences of the rounds that have begun."""
        begun = self.round + bool(self.after)
        if begun not in self._marks:
            rounds = (self._rounds or ())[:begun]
            whom = repr([(each.medium, each.audience, sorted(each.excluded)) for each in rounds])
            self._marks[begun] = hashlib.sha256(whom.encode()).hexdigest()[:16]
        return self._marks[begun]
