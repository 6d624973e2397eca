"""The arithmetic that turns samples into a verdict."""

import pytest

from tests.benchmarks.report import Figure, Result, peak_memory, rate


def test_rates_are_compared_by_their_medians():
    ours, theirs = rate("ours", 1000, [0.5, 10, 1]), rate("theirs", 500, [1, 1, 0.1])
    text = Result("title", ours, theirs, at_least=1.5, aim=4).render()
    assert "1,000 a second  (100 to 2,000)" in text
    assert text.endswith("ratio 2; target at least 1.5: met; aim 4: not met")


@pytest.mark.parametrize(
    ("target", "missed"),
    [
        ({}, False),
        ({"at_least": 2}, False),
        ({"at_least": 2.001}, True),
        ({"at_most": 2}, False),
        ({"at_most": 1.999}, True),
    ],
)
def test_a_target_is_judged_unrounded_and_from_its_own_side(target, missed):
    result = Result("title", Figure("ours", [6], "ms"), Figure("theirs", [3], "ms"), **target)
    assert result.missed == ("MISSED" in result.render()) == missed


def test_memory_is_judged_by_the_worst_trial():
    assert peak_memory([90e6, 201e6, 90e6]).missed
