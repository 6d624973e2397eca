"""The one cache for pure functions. It counts bytes, since users choose how long their text is."""

import gc
import sys
import threading
from collections.abc import Callable
from functools import cache, wraps
from types import FunctionType, ModuleType
from typing import Any, TypeVar, cast
from weakref import WeakSet

F = TypeVar("F", bound=Callable[..., Any])

MEGABYTE = 1 << 20
_TABLE_SLOT = 100  # Bytes that a dictionary spends on an entry.
_CACHES = WeakSet[Any]()
_CACHES_LOCK = threading.Lock()  # Layouts make their caches on threads.


def cached(most_bytes: int) -> Callable[[F], F]:
    """Like `functools.cache`, but it starts afresh when its arguments and results pass the limit.

    Keeping no order of use leaves a hit as quick as a dictionary's. A hit in cachetools, with the
    lock that threads need, takes about ten times as long.
    """

    def decorate(function: F) -> F:
        held = 0

        @cache
        @wraps(function)
        def remembering(*args: Any, **kwargs: Any) -> Any:
            nonlocal held
            result = function(*args, **kwargs)
            size = _TABLE_SLOT + _bytes_in(args, kwargs, result)
            if held + size > most_bytes or not remembering.cache_info().currsize:
                remembering.cache_clear()
                held = 0
            held += size
            return result

        with _CACHES_LOCK:
            _CACHES.add(remembering)
        return cast(F, remembering)

    return decorate


def forget_all() -> None:
    with _CACHES_LOCK:
        for each in _CACHES:
            each.cache_clear()


def _bytes_in(*values: object) -> int:
    """The memory that the values keep alive, leaving out code, which everything shares."""
    seen, waiting, total = set(), list(values), 0
    while waiting:
        value = waiting.pop()
        if id(value) not in seen and not isinstance(value, type | ModuleType | FunctionType):
            seen.add(id(value))
            total += sys.getsizeof(value)
            waiting += gc.get_referents(value)
            if isinstance(value, dict):  # The collector passes over keys that are text.
                waiting += value
    return total
