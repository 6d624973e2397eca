"""The example catalog, and the catalogs in the manual."""

import json
import re
import tomllib
from pathlib import Path

import pytest

from actors.rules.catalog.envelopes import Addresses, GivenAddress, StoredGroup, Users
from actors.rules.errors import PlanError
from actors.rules.planning.plans import build_plan
from tests.support.catalog import Person, parse_catalog

DOCS = Path(__file__).parents[2] / "docs"
MANUAL = (DOCS / "catalog.md").read_text(encoding="utf-8")
BLOCKS = re.findall(r"```toml\n(.*?)```", MANUAL, re.DOTALL)
SOURCE = (DOCS / "examples/catalog.toml").read_text(encoding="utf-8")
PAYLOADS = {name: kind["sample"] for name, kind in tomllib.loads(SOURCE)["kinds"].items()}

# All that must exist for every sample payload to be sent.
USERS = {"1", "2", "3", "4", "5", "6"}
STORED_GROUPS = {"admins", "managers:10", "squad:10", "squad:20"}


@pytest.fixture(scope="module")
def catalog():
    return parse_catalog(SOURCE, "en")


def envelopes(catalog, kind):
    plan = build_plan(catalog, kind, PAYLOADS[kind])
    return plan.envelopes["in_app"] + plan.envelopes["email"]


def test_each_of_the_53_kinds_has_a_sample_and_a_dedup_key_of_its_own(catalog):
    assert catalog.kinds.keys() == PAYLOADS.keys()
    assert all(kind.fields for kind in catalog.kinds.values())
    keys = {catalog.dedup_key(kind, payload) for kind, payload in PAYLOADS.items()}
    assert len(keys - {None}) == len(PAYLOADS) == 53


@pytest.mark.parametrize("kind", PAYLOADS)
def test_each_sample_is_written_in_english_and_french(catalog, kind):
    assert envelopes(catalog, kind)
    for envelope in envelopes(catalog, kind):
        french = envelope.render(Person(locale="fr"))
        english = envelope.render(Person(locale="en"))
        if isinstance(envelope.target, Addresses):
            [given] = envelope.target.given
            assert envelope.render(Person(locale=given.locale)).locale == PAYLOADS[kind]["locale"]
        else:
            assert (english.locale, french.locale) == ("en", "fr")
            assert english.title != french.title
        assert not re.search(r"None|[{}]| [,.]|  ", f"{english.title} {english.body} {french.body}")


def test_the_samples_need_only_the_listed_users_and_groups(catalog):
    users, groups = set(), set()
    for kind in PAYLOADS:
        for envelope in envelopes(catalog, kind):
            match envelope.target:
                case Users(ids):
                    users.update(ids)
                case StoredGroup(group):
                    groups.add(group)
                case other:
                    assert other.given[0].address.endswith("@example.org")
    assert (users, groups) == (USERS, STORED_GROUPS | {"everyone"})


@pytest.mark.parametrize("step", ["activated", "ended"])
def test_a_ban_goes_to_the_banned_user_under_the_sanctions_key(catalog, step):
    kind = f"competition_ban.{step}"
    assert catalog.dedup_key(kind, PAYLOADS[kind]) == f"competition_ban:311:{step}"
    assert [envelope.target for envelope in envelopes(catalog, kind)] == [Users(("4",))] * 2


def test_arranging_a_match_never_reaches_more_than_40(catalog):
    prefixes = ("match.scheduling.", "match.postponement.", "league.calendar.deleted")
    kinds = [kind for name, kind in catalog.kinds.items() if name.startswith(prefixes)]
    assert len(kinds) == 9
    for kind in kinds:
        with pytest.raises(PlanError, match="max_recipients is 40"):
            build_plan(catalog, kind.name, PAYLOADS[kind.name] | {kind.targeted: list(range(41))})


@pytest.mark.parametrize(
    "kind", ["auth.password_reset_requested", "auth.email_verification_requested", "user.deleted"]
)
def test_private_mail_is_critical_sensitive_and_not_in_the_inbox(catalog, kind):
    plan = build_plan(catalog, kind, PAYLOADS[kind])
    assert (
        plan.critical,
        plan.sensitive,
        plan.envelopes["in_app"],
        len(plan.envelopes["email"]),
    ) == (True, True, (), 1)


def test_a_deleted_user_is_mailed_by_address(catalog):
    (envelope,) = envelopes(catalog, "user.deleted")
    assert envelope.target == Addresses((GivenAddress("former.player@example.org", "en"),))


def test_windows_line_endings_change_nothing(catalog):
    saved_on_windows = parse_catalog(SOURCE.replace("\n", "\r\n"), "en")
    for kind in PAYLOADS:
        assert [each.render(Person()) for each in envelopes(saved_on_windows, kind)] == [
            each.render(Person()) for each in envelopes(catalog, kind)
        ]


@pytest.mark.parametrize("block", BLOCKS, ids=range(len(BLOCKS)))
def test_each_catalog_in_the_manual_loads(block):
    assert parse_catalog(block, "en").kinds


def test_the_manuals_events_reach_their_user():
    catalog = parse_catalog(BLOCKS[0], "en")
    titles = []
    for kind, payload in re.findall(r"tocsin\.enqueue\('(.*?)', '(.*?)'\)", MANUAL):
        (envelope,) = build_plan(catalog, kind, json.loads(payload)).envelopes["in_app"]
        assert envelope.target == Users(("42",))
        titles.append(envelope.render(Person()).title)
    assert titles == ["Your export is ready", "Order 1042 is on its way"]
