"""A position in the order of commits, which ids cannot give since they commit out of order."""

import re
from typing import Self

from attrs import frozen

# Keeps a cursor short. Past this many open transactions, resuming may repeat a few rows.
MOST_OPEN_IN_CURSOR = 32
_CURSOR = re.compile(rf"[0-9a-f]{{1,15}}(?:\.[0-9a-f]{{1,15}}){{1,{MOST_OPEN_IN_CURSOR + 1}}}")


@frozen
class Snapshot:
    """Sees every transaction below `xmax`, but those that were still `open`."""

    xmax: int
    open: frozenset[int]
    taken_at: int  # Unix time, by the database's clock.

    @classmethod
    def from_postgres(cls, text: str, taken_at: int) -> Self:
        _, xmax, listed = text.split(":")
        return cls(int(xmax), frozenset(int(xid) for xid in listed.split(",") if xid), taken_at)

    @classmethod
    def from_cursor(cls, cursor: str) -> Self | None:
        if not _CURSOR.fullmatch(cursor):
            return None
        taken_at, xmax, *gaps = (int(part, 16) for part in cursor.split("."))
        if not all(0 < gap <= xmax for gap in gaps):
            return None
        return cls(xmax, frozenset(xmax - gap for gap in gaps), taken_at)

    @property
    def cursor(self) -> str:
        """Read back, it never sees more than this snapshot does."""
        ordered = [*sorted(self.open), self.xmax]
        *listed, xmax = ordered[: MOST_OPEN_IN_CURSOR + 1]
        return ".".join(f"{n:x}" for n in (self.taken_at, xmax, *(xmax - xid for xid in listed)))

    def sees(self, xid: int) -> bool:
        return xid < self.xmax and xid not in self.open

    def towards(self, later: "Snapshot", through: int) -> "Snapshot":
        """Part of the way to `later`: this one, plus what `later` sees up to the xid `through`."""
        still_open = {xid for xid in later.open if xid <= through}
        not_reached = {xid for xid in self.open if xid > through}
        xmax = max(self.xmax, through + 1)
        return Snapshot(xmax, frozenset(still_open | not_reached), self.taken_at)
