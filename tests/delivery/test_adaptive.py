"""The limit on a webhook's calls, against simulated receivers."""

import heapq
import random
from statistics import mean

from hypothesis import given, settings
from hypothesis import strategies as st

from actors.delivery.adaptive import FIRST_SIZE, AdaptiveLimit

MOST = 128
FEW = settings(max_examples=25)
SECONDS = st.floats(0.05, 5)


class Caller:
    """Keeps as many calls in flight as it may. A receiver says how each ends, and how soon."""

    def __init__(self):
        self.limit, self.now, self.flying = AdaptiveLimit(MOST), 0.0, []
        self.sizes, self.endings = [], []

    def call(self, receiver, count, *, at_most=MOST, slots=1):
        for _ in range(count):
            while len(self.flying) * slots < min(self.limit.size, at_most):
                ending, seconds = receiver(self)
                self.limit.take(slots)
                heapq.heappush(self.flying, (self.now + seconds, self.now, ending))
            self.now, began, ending = heapq.heappop(self.flying)
            self.limit.give_back(slots)
            if ending == "success":
                self.limit.note_success(began, self.now, slots)
            else:
                getattr(self.limit, f"note_{ending}")(began, self.now)
            self.sizes.append(self.limit.size)
            self.endings.append(ending)
        return self


def always(ending, seconds=0.05):
    return lambda _: (ending, seconds)


def queueing(workers, seconds):
    free_at = [0.0] * workers

    def receiver(caller):
        done = max(caller.now, free_at[0]) + seconds
        heapq.heapreplace(free_at, done)
        return "success", done - caller.now

    return receiver


def refusing(workers, seconds, refusal):
    def receiver(caller):
        is_full = sum(ending == "success" for *_, ending in caller.flying) >= workers
        return (refusal, seconds / 10) if is_full else ("success", seconds)

    return receiver


@FEW
@given(SECONDS, st.integers(1, 9))
def test_a_healthy_receiver_soon_gets_all_that_it_may(seconds, slots):
    assert Caller().call(always("success", seconds), 300, slots=slots).limit.size == MOST


@FEW
@given(st.integers(0, 1000), st.floats(0, 0.01))
def test_uneven_answers_and_a_rare_failure_do_not_hold_it_back(seed, failing):
    chance = random.Random(seed)

    def receiver(_):
        ending = "failure" if chance.random() < failing else "success"
        return ending, chance.uniform(0.05, 0.25)

    assert mean(Caller().call(receiver, 3000).sizes[2000:]) > MOST / 4


@FEW
@given(st.integers(1, 16), SECONDS)
def test_a_receiver_that_queues_is_kept_busy_and_its_queue_short(workers, seconds):
    sizes = Caller().call(queueing(workers, seconds), 1500).sizes
    assert max(sizes) <= 5 * max(workers, FIRST_SIZE)  # One doubling too many finds the queue.
    assert workers <= mean(sizes[500:]) <= 2.25 * max(workers, FIRST_SIZE)


@FEW
@given(st.integers(2, 16), SECONDS, st.sampled_from(["failure", "overload"]))
def test_a_receiver_that_refuses_is_kept_busy_and_seldom_has_to(workers, seconds, refusal):
    caller = Caller().call(refusing(workers, seconds, refusal), 1500)
    assert caller.endings[500:].count(refusal) < 100
    assert mean(caller.sizes[500:]) >= workers / 2


@FEW
@given(st.sampled_from(["failure", "overload"]), SECONDS)
def test_an_outage_leaves_one_call_and_is_made_up_for(ending, seconds):
    caller = Caller().call(always("success"), 500)
    assert caller.call(always(ending, seconds), 500).limit.size == 1
    assert caller.call(always("success"), 2500).limit.size == MOST


def test_a_receiver_that_becomes_slower_for_good_wins_its_slots_back():
    caller = Caller().call(always("success"), 500).call(always("success", 1), 5000)
    assert min(caller.sizes[500:]) == FIRST_SIZE
    assert caller.limit.size == MOST


@FEW
@given(st.integers(1, 16))
def test_a_limit_that_is_not_used_does_not_grow(used):
    assert Caller().call(always("success"), 500, at_most=used).limit.size <= 4 * used


@FEW
@given(st.lists(st.tuples(st.sampled_from(["success", "failure", "overload"]), SECONDS)))
def test_it_stays_in_bounds_and_only_a_success_raises_it(answers):
    caller = Caller()
    for answer in answers:
        caller.call(always(*answer), 20)
    sizes = [FIRST_SIZE, *caller.sizes]
    for before, after, ending in zip(sizes, caller.sizes, caller.endings, strict=False):
        assert 1 <= after <= (min(2 * before, MOST) if ending == "success" else before)
