"""Lets long computations give way to small work, at little cost while there is none."""

import trio

# Long enough for a small job's few queries.
DURATION = 0.03
# A query needs a few turns of the event loop to start, and a few to end.
TURNS = 4
# Seconds for which a long computation may keep the event loop: in a yielding, and otherwise.
URGENT_SLICE = 0.0003
SLICE = 0.002


class Yielding:
    def __init__(self) -> None:
        self._until = self._gave_way_at = float("-inf")

    def begin(self) -> None:
        self._until = trio.current_time() + DURATION

    @property
    def is_due(self) -> bool:
        """Whether it is time to give way."""
        now = trio.current_time()
        return now - self._gave_way_at > (URGENT_SLICE if now < self._until else SLICE)

    async def give_way(self) -> None:
        for _ in range(TURNS):
            await trio.lowlevel.checkpoint()
        self._gave_way_at = trio.current_time()
