"""The pipeline's pure rules: backoff, and the sharing of slots."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from actors.delivery.limits import PipelineLimits, share_out
from actors.delivery.recorder import retry_delay
from actors.media.push.settings import PushSettings
from actors.media.webhooks.medium import WebhookSettings
from storage.records import DeliveryQueue, Priority

SECONDS = st.floats(0.001, 100_000)


def limits(concurrency, key_concurrency, batch_size=200):
    return PipelineLimits(
        concurrency=concurrency,
        key_concurrency=key_concurrency,
        batch_size=batch_size,
        max_attempts=1,
        retry_base=1,
        retry_cap=1,
    )


def queue(concurrency_key, priority=Priority.DIRECT):
    return DeliveryQueue("web", concurrency_key, priority)


def saturate(ready, within, held=None, allowance=lambda _: None):
    """Claims until there is no room, as when nothing is ever answered."""
    held = Counter(held)
    while quotas := share_out(ready, held, within, allowance):
        assert sum(quotas.values()) <= within.batch_size
        held.update(quotas)
    return held


@given(st.integers(1, 10_000), SECONDS, SECONDS, st.floats(0, 100_000))
def test_a_delay_keeps_to_its_base_its_cap_and_retry_after(attempts, base, cap, retry_after):
    delay = retry_delay(attempts, base=base, cap=cap, at_least=retry_after)
    assert max(min(base, cap), retry_after) <= delay <= max(cap, retry_after)


def test_delays_double_and_are_spread_even_at_the_cap():
    for attempts, least, most in (1, 60, 75), (2, 120, 150), (8, 7680, 9600), (20, 17_280, 21_600):
        delays = {retry_delay(attempts, base=60, cap=21_600) for _ in range(20)}
        assert len(delays) > 1
        assert least <= min(delays) <= max(delays) <= most


@given(
    st.integers(1, 600),
    st.integers(1, 600),
    st.integers(1, 300),
    st.lists(st.builds(queue, st.sampled_from("abcde"), st.sampled_from(Priority)), unique=True),
)
def test_no_limit_is_passed_and_something_is_always_sent(concurrency, per_key, batch_size, ready):
    held = saturate(ready, limits(concurrency, min(per_key, concurrency), batch_size))

    assert held.total() <= concurrency
    assert bool(held) == bool(ready)
    for concurrency_key in "abcde":
        assert (
            sum(count for each, count in held.items() if each.concurrency_key == concurrency_key)
            <= per_key
        )


def test_each_priority_finds_room_beside_those_below_it():
    within, held = limits(100, 100, 20), Counter()
    for priority in reversed(Priority):
        held = saturate([queue("email", priority)], within, held)
        assert held[queue("email", priority)] > 0


def test_many_keys_that_hang_leave_room_for_another():
    within = limits(128, 8)
    held = saturate([queue(f"stuck-{number}") for number in range(40)], within)
    assert share_out([queue("fine")], held, within, lambda _: None)


def test_a_paused_key_gets_only_its_probe():
    allowances = {"paused": 0, "probing": 1, "fine": None}
    ready = [
        queue(concurrency_key, priority) for concurrency_key in allowances for priority in Priority
    ]

    held = saturate(ready, limits(64, 32), allowance=lambda each: allowances[each.concurrency_key])

    assert {each: count for each, count in held.items() if each.concurrency_key != "fine"} == {
        queue("probing", Priority.CRITICAL): 1
    }


@pytest.mark.parametrize("settings", [PushSettings, WebhookSettings])
@pytest.mark.parametrize("concurrency", [4, 8, 16, 128])
def test_a_key_of_a_small_pool_sends_several_at_once_and_leaves_room(settings, concurrency):
    within = settings(concurrency=concurrency).limits
    held = saturate([queue("stuck")], within)
    assert 1 < held.total() < concurrency
    assert share_out([queue("fine")], held, within, lambda _: None)


def test_of_many_queues_only_the_proven_take_several_sends_at_a_turn():
    ready, within = [queue(f"w{n}") for n in range(1000)], limits(100, 100).for_tenants
    unproven = share_out(ready, {}, within, lambda _: None)
    proven = share_out(ready, {}, within, lambda _: None, lambda _: True)
    assert set(unproven.values()) == {1}
    assert proven[ready[0]] == 16
