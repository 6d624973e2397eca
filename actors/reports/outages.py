"""Corrects what a daemon's breakers remember with what the database shows.

A breaker counts a call of a hundred emails as one failure, forgets all at a restart, and does not
hear that another daemon has got through.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from attrs import asdict

from actors.delivery.attempts import INTERRUPTED
from actors.delivery.breaker import FEWEST_SETBACKS_TO_FAIL, failure_in_words
from actors.delivery.last_check import TOO_SLOW
from actors.media import MEDIA, all_providers
from actors.runtime.faults import INTERNAL_ERROR
from storage.connection.database import Database
from storage.records import Json
from storage.reports import outages
from storage.reports.outages import Unanswered, Watched

# An attempt that fails for one of these says nothing about its provider.
OWN_ERRORS = (
    INTERNAL_ERROR,
    str(INTERRUPTED.reason),
    str(TOO_SLOW.reason),
    "attachment_unavailable",
)
MOST_ACCOUNTS_NAMED = 5


async def read_outages(
    database: Database, backlog: Json, daemons: Iterable[Mapping[str, Json]]
) -> list[Unanswered]:
    """Of the operator's providers. `daemons` has each one's reports on its providers."""
    reports = list(daemons)
    watched = [
        Watched(name, each.platform, _last_answer(name, reports))
        for name, each in all_providers().items()
        if backlog[each.platform]["retrying"]
    ]
    found = await outages.unanswered(database, watched, OWN_ERRORS) if watched else []
    return [each for each in found if each.attempts >= FEWEST_SETBACKS_TO_FAIL]


async def read_accounts(database: Database) -> dict[str, Any]:
    """The entry `accounts` of `status`, which stays short however many workspaces have one."""
    states = await outages.account_states(database)
    held = []
    if states.keys() & {"failing", "paused"}:
        platforms = [
            (each.account_name, medium.name)
            for medium in MEDIA
            for each in medium.providers
            if each.account_name
        ]
        held = await outages.held_by_accounts(database, platforms)
    waiting = Counter[str]()
    for each in held:
        waiting[each.medium] += each.waiting
    return {
        "states": states,
        "waiting": dict(waiting),
        "holding": [asdict(each) for each in held[:MOST_ACCOUNTS_NAMED]],
    }


def held_by_accounts(status: Json, platform: str) -> int:
    return int(status["accounts"]["waiting"].get(platform, 0)) if status["accounts"] else 0


def with_outages(providers: Mapping[str, Json], found: Iterable[Unanswered]) -> dict[str, Json]:
    """A daemon's reports on its providers, with the failures that its breakers do not show."""
    reports = dict(providers)
    for each in found:
        report = reports[each.provider]
        if report["state"] == "ok" and not report["failing_since"]:
            reports[each.provider] = {
                **report,
                "warning": failure_in_words(each.since, each.last_reply),
                "failing_since": each.since.isoformat(timespec="seconds"),
                "failed_at": each.until.isoformat(),
                "last_reply": each.last_reply,
            }
    return reports


def without_past_outages(status: Json) -> dict[str, Any]:
    """Forgets the failures of a provider that has answered since, and has nothing left to retry."""
    if not status["daemons"]:
        return dict(status)

    def settled(daemon: Json) -> dict[str, Any]:
        providers = {
            name: _recovered(report) if _is_over(name, report, status) else report
            for name, report in daemon["providers"].items()
        }
        return {**daemon, "providers": providers}

    return settled(status) | {"daemons": [settled(each) for each in status["daemons"]]}


def _is_over(name: str, report: Json, status: Json) -> bool:
    is_failing = report["state"] == "ok" and report.get("failed_at") and name in all_providers()
    if not is_failing or report["finds_dead_addresses"]:
        return False
    platform = all_providers()[name].platform
    if status["backlog"][platform]["retrying"] > held_by_accounts(status, platform):
        return False
    answered_at = _last_answer(name, [each["providers"] for each in (status, *status["daemons"])])
    return bool(answered_at and answered_at > datetime.fromisoformat(report["failed_at"]))


def _last_answer(name: str, daemons: Iterable[Mapping[str, Json]]) -> datetime | None:
    answers = (each.get(name, {}).get("answered_at") for each in daemons)
    return max((datetime.fromisoformat(at) for at in answers if at), default=None)


def _recovered(report: Json) -> dict[str, Any]:
    cleared = dict.fromkeys(("failing_since", "failed_at", "last_reply"))
    return {**report, **cleared, "warning": "; ".join(report["advice"]) or None}
