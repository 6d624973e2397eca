import pytest
from hypothesis import given
from hypothesis import strategies as st

from actors.rules.errors import PlanError
from actors.rules.parsing.ids import as_id, as_ids


@given(st.integers())
def test_an_integer_and_its_text_are_one_id(number):
    assert as_ids([number, str(number)]) == (str(number),)


def test_ids_keep_their_order_and_spelling():
    assert as_ids(["b", 7, "B", "07", "b", 0]) == ("b", "7", "B", "07", "0")


def test_the_limit_counts_bytes():
    assert as_id("é" * 256) == "é" * 256
    with pytest.raises(PlanError, match="at most 512 bytes"):
        as_id("é" * 256 + "a")


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (True, "not a boolean"),
        (4.5, "not a decimal number"),
        (4.0, "not a decimal number"),
        (None, "not null"),
        ({}, "not an object"),
        ([1], "not a list"),
        ("", "not empty text"),
        ("a\0", "NUL"),
        ("\ud800", "surrogate"),
        pytest.param(-(10**5000), "512 bytes", id="huge"),
    ],
)
def test_what_is_no_id_is_refused_by_name(value, cause):
    with pytest.raises(PlanError, match=f"^sender .*{cause}"):
        as_id(value, "sender")


def test_a_bad_list_is_refused_by_position():
    with pytest.raises(PlanError, match="item 2 of mentions"):
        as_ids([1, None], "mentions")
    with pytest.raises(PlanError, match="mentions must be a list, not text"):
        as_ids("12", "mentions")
