import json
import tracemalloc

from actors.rules.caching import MEGABYTE, cached
from actors.rules.policy.preferences import preferences_of
from storage.records import Recipient


def bytes_kept_by(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()


def test_a_repeated_call_is_answered_from_the_cache():
    fresh = cached(MEGABYTE)(lambda _key: object())
    assert fresh("a") is fresh("a") is not fresh("b")


def test_arguments_and_nested_results_count_towards_the_limit():
    for function, size in (len, 50_000), (lambda key: {key * 25_000: [key * 25_000]}, 1):
        remembering = cached(MEGABYTE)(function)
        keys = (chr(65 + number) * size for number in range(150))
        assert bytes_kept_by(lambda: all(map(remembering, keys))) < MEGABYTE  # noqa: B023


def test_ever_new_highlight_words_do_not_grow_the_process():
    def notify_after_each_change():
        for round_ in range(100):
            words = [f"{round_} {number} " + "😀" * 190 for number in range(200)]
            preferences_of(Recipient("ana", preferences=json.dumps({"highlight_words": words})))

    assert bytes_kept_by(notify_after_each_change) < 10 * MEGABYTE
