import json
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from actors.media.push.medium import Push
from actors.rules.policy.gate import Gate
from actors.rules.policy.preferences import preferences_of
from storage.records import AddressStatus, Content, Recipient

NOON = datetime(2030, 6, 1, 12, tzinfo=UTC)
MESSAGE = Content("channel_message", "messages", "Hi")
MENTION = Content("mention", "mentions", "Hi")
KEYWORD = Content("keyword", "mentions", "Hi")
LUNCH = {"start": "11:00", "end": "13:00", "mode": "suppress"}
GATE = Gate(now=NOON, sender="ana", in_channel=True)


def member(wants=None, in_workspace=None, **facts):
    stored = {
        "preferences": json.dumps(wants) if wants else None,
        "workspace_preferences": json.dumps(in_workspace) if in_workspace else None,
    }
    return Recipient(**{"id": "bo", "level": "all", "timezone": "UTC"} | stored | facts)


def refusal(who, content=MESSAGE, gate=GATE):
    return gate.refusal(who, preferences_of(who), content)


# Each reason, in the gate's order, with the facts and the preferences that bring it about.
CAUSES = [
    ("unknown_user", {"is_known": False}, {}),
    ("not_member", {"level": None}, {}),
    ("self", {"id": "ana"}, {}),
    ("bot", {"is_bot": True}, {}),
    ("category_off", {}, {"categories": {"messages": False}}),
    ("channel_off", {"level": "none"}, {}),
    ("mentions_only", {"level": "mentions"}, {}),
    ("muted", {"is_muted": True}, {}),
    ("quiet_hours", {}, {"quiet_hours": LUNCH}),
]


@given(st.sets(st.sampled_from(range(len(CAUSES)))))
def test_the_first_reason_that_applies_is_given(chosen):
    facts, wants = {}, {}
    for index in sorted(chosen, reverse=True):
        facts |= CAUSES[index][1]
        wants |= CAUSES[index][2]
    assert refusal(member(wants, **facts)) == (CAUSES[min(chosen)][0] if chosen else None)


@pytest.mark.parametrize(("reason", "facts", "wants"), CAUSES)
def test_a_critical_event_skips_preferences_but_not_who_someone_is(reason, facts, wants):
    critical = Gate(now=NOON, sender="ana", in_channel=True, critical=True)
    still_applies = reason in ("unknown_user", "not_member", "self", "bot")
    assert refusal(member(wants, **facts), gate=critical) == (reason if still_applies else None)


@pytest.mark.parametrize("content", [MENTION, KEYWORD])
def test_mentions_pass_a_mentions_only_channel_but_not_a_mute(content):
    assert refusal(member(level="mentions"), content) is None
    assert refusal(member(level="mentions", is_muted=True), content) == "muted"
    assert refusal(member({"categories": {"mentions": False}}), content) == "category_off"
    assert refusal(member({"categories": {"messages": False}}), content) is None


def test_a_mute_ends_at_its_time():
    assert refusal(member(muted_until=NOON + timedelta(seconds=1))) == "muted"
    assert refusal(member(muted_until=NOON)) is None


def test_a_workspace_overrides_only_what_it_names():
    general = {"categories": {"messages": False, "mentions": False}, "push": False}
    who = member(general, {"categories": {"messages": True}})
    assert refusal(who) is None
    assert refusal(who, MENTION) == "category_off"
    assert GATE.switched_off(preferences_of(who), "push", "messages") == "push_off"


def test_quiet_hours_that_hold_let_the_row_through_and_say_until_when():
    who = member({"quiet_hours": LUNCH | {"mode": "hold"}})
    assert refusal(who) is None
    assert GATE.held(who, preferences_of(who)).until == NOON + timedelta(hours=1)


@pytest.mark.parametrize(
    ("wants", "platforms", "reason"),
    [
        ({"push": False}, ["web"], "push_off"),
        ({}, [], "no_device"),
        ({}, ["ios"], "provider_unconfigured"),
        ({}, ["ios", "web"], None),
    ],
)
def test_what_stops_a_push(wants, platforms, reason):
    who = member(wants, platforms=platforms)
    push = Push.__new__(Push)  # Its rule needs no dispatcher.
    push.configured = frozenset({"web"})
    is_off = GATE.switched_off(preferences_of(who), push.name, "messages")
    assert (is_off or push.unreachable(who)) == reason


@pytest.mark.parametrize(
    ("wants", "status", "reason", "when_critical"),
    [
        ({"email": False}, AddressStatus(), "email_off", None),
        ({}, None, "invalid_address", "invalid_address"),
        ({}, AddressStatus(is_unsubscribed=True), "unsubscribed", None),
        ({}, AddressStatus(is_suppressed=True), "suppressed", "suppressed"),
        ({}, AddressStatus(), None, None),
    ],
)
def test_what_stops_an_email(wants, status, reason, when_critical):
    who = member(wants)
    asked = "email", who, preferences_of(who), Content("notify", "billing", ""), status
    assert GATE.refusal_by(*asked) == reason
    assert Gate(now=NOON, critical=True).refusal_by(*asked) == when_critical
