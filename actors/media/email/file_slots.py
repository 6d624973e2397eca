"""Keeps most of the pipeline's slots from email with files, which may be slow to come."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from actors.media.email.envelope.extras import WITH_FILES

# Of one concurrency key's emails with files, whose host may hang.
MOST_OF_ONE_KEY = 4


class FileSlots:
    def __init__(self, concurrency: int) -> None:
        self._most = max(1, concurrency * 2 // 5)
        self._taken: Counter[str] = Counter()

    def allowance(self, key: str) -> int | None:
        if not key.endswith(WITH_FILES):
            return None
        return min(MOST_OF_ONE_KEY, self._taken[key] + self._most - self._taken.total())

    @property
    def is_full(self) -> bool:
        return self._taken.total() >= self._most

    @contextmanager
    def take(self, key: str) -> Iterator[None]:
        self._taken[key] += 1
        try:
            yield
        finally:
            self._taken -= Counter([key])
