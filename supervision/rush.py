"""Lets long computations give way to small work, at little cost while there is none."""

import trio

# Long enough for a small job's few queries.
DURATION = 0.03
# A query needs a few turns of the event loop to start, and a few to end.
TURNS = 4


class Rush:
    def __init__(self) -> None:
        self._until = float("-inf")

    def begin(self) -> None:
        self._until = trio.current_time() + DURATION

    @property
    def is_on(self) -> bool:
        return trio.current_time() < self._until

    async def give_way(self) -> None:
        for _ in range(TURNS):
            await trio.lowlevel.checkpoint()
