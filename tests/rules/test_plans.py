import contextlib
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from actors.rules.catalog.envelopes import (
    Addresses,
    ComputedGroup,
    GivenAddress,
    StoredGroup,
    Users,
)
from actors.rules.errors import PlanError
from actors.rules.planning.plans import build_plan
from actors.rules.planning.targets import sole_addressee
from storage.records import Content, Recipient
from tests.support.catalog import Person, parse_catalog, plan

CATALOG = parse_catalog(
    """
    [groups]
    managers = "select id from roles where club = $1"
    staff = "select id from staff"

    [kinds."order.shipped"]
    category = "orders"
    critical = true
    sensitive = true
    expires_after = 1.5

    [[kinds."order.shipped".in_app]]
    user = "order.customer"
    title = "Order {{ order.id }}"
    url = "/orders/{{ order.id }}"

    [[kinds."order.shipped".in_app]]
    when = "order.id > 100"
    group = "{{ group }}"
    except = "actors"
    title = "Big order"

    [[kinds."order.shipped".email]]
    address = "email"
    locale = "locale"
    subject = { en = "Shipped", fr = "Expédiée" }
    text = "Order {{ order.id }}"
    """,
    "en",
)
SMALL = {"order": {"id": 7, "customer": 42}, "email": "a@example.org"}
BIG = SMALL | {"order": {"id": 101, "customer": 42}, "group": "vip", "actors": None}

TARGETED = """
[kinds.k]
targeted = "expected"
[[kinds.k.in_app]]
users = "to"
when = "send | default(true)"
except = "but"
title = "t"
"""


def shipped(payload):
    return build_plan(CATALOG, "order.shipped", payload)


def notify(**payload):
    return build_plan(CATALOG, "notify", payload)


def test_a_plan_carries_the_kinds_settings_and_text():
    result = shipped(SMALL | {"workspace": 3, "data": {"a": 1}})
    assert (result.category, result.workspace, result.expires_after) == ("orders", "3", 1.5)
    assert (result.critical, result.sensitive) == (True, True)
    # The second's `when` is false, so its fields are not needed.
    (envelope,) = result.envelopes["in_app"]
    assert (envelope.target, envelope.excluded) == (Users(("42",)), frozenset())
    assert envelope.render(Person()) == Content(
        "order.shipped", "orders", "Order 7", "", "/orders/7", None, "en"
    )


def test_a_bare_kind_has_the_defaults():
    result = plan("[kinds.k]", {})
    assert (result.envelopes["in_app"], result.envelopes["email"], result.category) == (
        (),
        (),
        "general",
    )
    assert (result.critical, result.sensitive) == (False, False)
    assert (result.workspace, result.expires_after) == (None, None)


@pytest.mark.parametrize(
    ("group", "target"),
    [
        ("everyone", StoredGroup("everyone")),
        (12, StoredGroup("12")),
        ("fans:12", StoredGroup("fans:12")),
        ("staff", ComputedGroup("staff", "select id from staff", None)),
        (
            "managers:a:'b",
            ComputedGroup("managers", "select id from roles where club = $1", "a:'b"),
        ),
    ],
)
def test_a_group_is_computed_if_declared_and_stored_otherwise(group, target):
    assert shipped(BIG | {"group": group}).envelopes["in_app"][1].target == target
    assert notify(group=group, title="t").envelopes["in_app"][0].target == target


@pytest.mark.parametrize(("actors", "ids"), [(None, set()), (1, {"1"}), ([1, "2"], {"1", "2"})])
def test_except_takes_null_an_id_or_a_list(actors, ids):
    assert shipped(BIG | {"actors": actors}).envelopes["in_app"][1].excluded == ids


def test_an_absent_except_field_leaves_out_nobody():
    assert (
        not shipped({key: BIG[key] for key in BIG if key != "actors"})
        .envelopes["in_app"][1]
        .excluded
    )


@pytest.mark.parametrize(("given", "kept"), [(" Not one ", " Not one "), ("", ""), (None, "")])
def test_an_unusable_address_does_not_fail_the_event(given, kept):
    assert shipped(SMALL | {"email": given}).envelopes["email"][0].target == Addresses(
        (GivenAddress(kept),)
    )


def test_an_address_is_written_to_in_the_payloads_locale():
    (envelope,) = shipped(SMALL | {"locale": "fr_FR"}).envelopes["email"]
    assert envelope.target == Addresses((GivenAddress("a@example.org", "fr_FR"),))
    assert envelope.render(envelope.target.given[0].described(Recipient(""))).title == "Expédiée"


@pytest.mark.parametrize(
    ("payload", "cause"),
    [
        (SMALL | {"order": {"id": 7}}, "in_app[1].user needs 'order.customer'"),
        (SMALL | {"order": {"id": 7, "customer": None}}, "'order.customer' must be text or an"),
        ({"order": SMALL["order"]}, "email[1].address needs 'email'"),
        (SMALL | {"email": [7]}, "'email[1]' must be an address or an object, not an integer"),
        (SMALL | {"locale": 1}, "'locale' must be text"),
        (SMALL | {"data": []}, "'data' must be an object, not a list"),
        (SMALL | {"workspace": True}, "'workspace' must be text or an integer"),
        (BIG | {"group": None}, "group prints a null"),
        (BIG | {"group": ""}, "not empty text"),
        (BIG | {"group": "managers:"}, "needs an argument"),
        (BIG | {"group": "staff:1"}, "takes no argument"),
        (BIG | {"actors": [1.5]}, "item 1 of 'actors'"),
    ],
)
def test_a_bad_payload_is_refused_by_field(payload, cause):
    with pytest.raises(PlanError, match=re.escape(cause)):
        shipped(payload)


@pytest.mark.parametrize(
    ("kind", "hint"),
    [
        ("order.shiped", "did you mean 'order.shipped'?"),
        ("DM_MESSAGE", "did you mean 'dm_message'?"),
        pytest.param("z" * 100_000, "declare it in the catalog", id="long"),
    ],
)
def test_an_unknown_kind_suggests_the_nearest(kind, hint):
    with pytest.raises(PlanError, match=r"^unknown kind .{1,90}; " + re.escape(hint)):
        build_plan(CATALOG, kind, {})


def test_targeted_compares_ids_whatever_their_type_order_or_repeats():
    result = plan(TARGETED, {"to": [2, "1", 2, 3], "but": 3, "expected": [1, "2"]})
    assert result.envelopes["in_app"][0].target == Users(("2", "1", "3"))


@pytest.mark.parametrize(("setting", "limit"), [("", 40), ("max_recipients = 2", 2)])
def test_targeted_has_a_cap(setting, limit):
    catalog = TARGETED.replace("[kinds.k]", f"[kinds.k]\n{setting}")
    ids = list(range(limit))
    (envelope,) = plan(catalog, {"to": ids * 2, "but": None, "expected": ids}).envelopes["in_app"]
    assert len(envelope.target.ids) == limit
    with pytest.raises(PlanError, match=f"{limit + 1} recipients, and max_recipients is {limit}"):
        plan(catalog, {"to": [*ids, "x"], "but": None, "expected": [*ids, "x"]})


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"expected": [1]}, "1 extra, 0 missing"),
        ({"expected": [1, 2, 3]}, "0 extra, 1 missing"),
        ({"expected": [1, 2], "but": 2}, "0 extra, 1 missing"),
        ({"expected": [1, 2], "send": False}, "exactly one in-app envelope"),
        ({}, "needs 'expected'"),
    ],
)
def test_a_breach_of_targeted_says_why(fields, cause):
    with pytest.raises(PlanError, match=f"^k is targeted, so nothing was sent: .*{cause}"):
        plan(TARGETED, {"to": [1, 2], "but": None} | fields)


def test_notify_sends_its_text_as_it_is():
    result = notify(users=[1, "1", 2], title="{{ a }}\n<b>", body="{% x %}\0\n", url="/a", data={})
    (envelope,) = result.envelopes["in_app"]
    assert (envelope.target, result.envelopes["email"]) == (Users(("1", "2")), ())
    assert envelope.render(Person(locale="fr")) == Content(
        "notify", "general", "{{ a }} <b>", "{% x %}\n", "/a", None, "en"
    )


def test_notify_can_be_mailed_too():
    result = notify(user=0, group=None, title="t", body="b", url="/a", category="c", email=True)
    (envelope,) = result.envelopes["email"]
    assert (envelope.target, result.category) == (Users(("0",)), "c")
    assert envelope.render(Person()) == Content("notify", "c", "t", "b", "/a", None, "en")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"bdy": "x"}, "no key 'bdy'; did you mean 'body'?"),
        ({"invoice": 1}, "put your own fields in 'data'"),
        ({"user": None}, "and has none"),
        ({"group": "g"}, "and has user and group"),
        ({"user": [1]}, "'user' must be text or an integer, not a list"),
        ({"user": None, "users": "12"}, "'users' must be a list"),
        ({"title": " \n"}, "'title' that is not empty"),
        ({"title": "x" * 2001}, "'title' is over the limit of 2,000"),
        ({"body": 1}, "'body' must be text, not an integer"),
        ({"category": False}, "'category' must be text"),
        ({"email": "a@example.org"}, "'email' must be true or false"),
        ({"data": "x"}, "'data' must be an object"),
    ],
)
def test_notify_refuses_by_name(fields, cause):
    with pytest.raises(PlanError, match=re.escape(cause)):
        notify(**{"user": 1, "title": "t"} | fields)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["id", "customer"]), inner),
    max_leaves=5,
)


@given(st.sampled_from([*BIG, "locale", "workspace", "data"]), JSON)
def test_any_payload_gives_storable_text_or_a_plan_error(field, value):
    with contextlib.suppress(PlanError):
        result = shipped(BIG | {field: value})
        for envelope in result.envelopes["in_app"] + result.envelopes["email"]:
            content = envelope.render(Person())
            assert b"\0" not in (content.title + content.body).encode()


@pytest.mark.parametrize(("manager", "sole"), [({}, "1"), ({"boss": 1}, "1"), ({"boss": 2}, None)])
def test_the_sole_addressee_counts_only_envelopes_that_apply(manager, sole):
    catalog = parse_catalog(
        """[[kinds.late.in_app]]
        user = "who"
        title = "{{ missing }}"
        [[kinds.late.in_app]]
        when = "boss is defined"
        user = "boss"
        title = "Late"
        """,
        "en",
    )
    assert sole_addressee(catalog, "late", json.dumps({"who": 1} | manager)) == sole
