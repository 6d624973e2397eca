"""What `outbound.only` matches."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from actors.rules.policy.fence import Fence
from commands.config.settings import ConfigError, load_config

ONLY = (" *@OurCo.example", "+1 (415) 555-0100", "user:qa-*", "user:[x]?", "*.Bücher.example")
FENCE = Fence.of("staging", (*ONLY, "hooks.ourco.example", "10.0.0.7", "::1"))


@pytest.mark.parametrize(
    ("sort", "allowed", "refused"),
    [
        ("address", "Ana@ourco.example", "ana@ourco.example.org"),
        ("address", "a+b@ourco.example", "ana@notourco.example"),
        ("address", "+14155550100", "+141555501001"),
        ("address", "qa-1@ourco.example", "qa-1@shop.xn--bcher-kva.example"),
        ("user", "qa-1", "QA-1"),
        ("user", "[x]?", "xy"),
        ("user", "qa-", "ana@ourco.example"),
        (
            "host",
            "https://HOOKS.ourco.example.:8443/a",
            "https://hooks.ourco.example@other.example/",
        ),
        ("host", "hooks.ourco.example", "https://other.example/hooks.ourco.example"),
        ("host", "https://a.xn--bcher-kva.example", "https://ourco.example"),
        ("host", "http://10.0.0.7/", "http://10.0.0.70/"),
        ("host", "http://[::1]:80/", "http://[::1"),
    ],
)
def test_each_sort_of_destination_has_its_own_patterns(sort, allowed, refused):
    allows = getattr(FENCE, f"allows_{sort}")
    assert (allows(allowed), allows(refused), allows(None)) == (True, False, False)


@given(st.none() | st.text())
def test_production_allows_everything_and_no_patterns_allow_nothing(text):
    for fence, is_allowed in (Fence.of("production", ONLY), True), (Fence.of("qa", ()), False):
        answers = {fence.allows_address(text), fence.allows_user(text), fence.allows_host(text)}
        assert answers == {is_allowed}


@pytest.mark.parametrize(
    "pattern", ["@ourco.example", "https://a.example/x", "a.example:80", "4155550100", "user:"]
)
def test_a_pattern_that_could_match_nothing_is_refused(pattern):
    with pytest.raises(ConfigError, match=r"(?i)outbound.*only.* is not like"):
        load_config(None, {"TOCSIN_OUTBOUND__ONLY": pattern})
