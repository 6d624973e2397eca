"""`/console`: read-only pages. The query says which, so that every link is relative."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from itertools import groupby
from typing import Any

import trio
from starlette.requests import Request
from starlette.responses import Response

from actors.api.console import charts
from actors.api.console.census import PERIODS, KindCounts
from actors.api.console.lists import VIEWS, listing
from actors.api.console.monitor import Monitor
from actors.api.console.pages import page
from actors.api.problems import Problem
from actors.reports.events import worded_event
from actors.reports.explain import explain
from actors.reports.holdups import Holdups
from actors.reports.troubles import troubled_providers
from actors.rules.catalog.current import CurrentCatalog
from actors.rules.catalog.kinds import CHAT_KINDS, DEFAULT_CATEGORY, Catalog
from actors.rules.chat.routing import categories_of
from storage.connection.database import DatabaseFailure, QueryTooSlow
from storage.reports import lists
from storage.reports.explanations import Question

RECENT_EVENTS = 12
FIRST_ACCOUNTS = 5
RECIPIENTS = 50
QUERY_TIMEOUT = 3


async def console(catalog: CurrentCatalog, monitor: Monitor, request: Request) -> Response:
    asked = request.query_params
    if any("\0" in each for each in asked.values()):
        raise Problem(400, "a search cannot hold a NUL character")
    try:
        return await _answer(catalog.value, monitor, asked)
    except DatabaseFailure as failure:
        is_slow = isinstance(failure, QueryTooSlow)
        detail = "the database took too long" if is_slow else "the database does not answer"
        title = "Try again in a moment"
        return page(
            "error.html", 503, title=title, detail=detail, console="console", fence=monitor.fence
        )


async def _answer(catalog: Catalog, monitor: Monitor, asked: Mapping[str, str]) -> Response:
    view, show = asked.get("view"), partial(page, fence=monitor.fence)
    if view in VIEWS:
        shown = await listing(monitor.database, view, asked)
        return show("list.html", 400 if shown["mistake"] else 200, kinds=catalog.kinds, **shown)
    if view == "kinds":
        return show("kinds.html", **await _kinds(catalog, monitor, asked.get("since", "1d")))
    if view:
        raise Problem(404, f"the console has no view {view!r}")

    # Not trimmed, since an id may begin or end with a space.
    user, event = (asked.get(name) or None for name in ("user", "event"))
    if not (user or event):
        return show("overview.html", is_live="live" in asked, **await _overview(monitor))
    question = Question(event=event, user=user, limit=RECIPIENTS)
    report = await explain(monitor.database, question, catalog)
    is_missing = event and not report["events"]
    return show("report.html", 404 if is_missing else 200, question=question, report=report)


async def _overview(monitor: Monitor) -> dict[str, Any]:
    """It is needed most during an outage, so it shows what it can without the database."""
    status = await monitor.status()
    events = accounts = None
    if status["backlog"]:
        with trio.move_on_after(QUERY_TIMEOUT), suppress(DatabaseFailure):
            recent = await lists.read(
                monitor.database, "events", lists.Filter(), None, RECENT_EVENTS
            )
            holdups = await Holdups.read(monitor.database)
            events = [worded_event(each, holdups) for each in recent.rows]
            if status["accounts"] and status["accounts"]["states"]:
                accounts = await lists.read(
                    monitor.database, "accounts", lists.Filter(), None, FIRST_ACCOUNTS
                )
    samples = list(monitor.samples)
    pipelines = groupby(status["actors"], lambda actor: actor["name"].rpartition(".")[0])
    return {
        "status": status,
        "providers": status["providers"] | troubled_providers(status),
        "events": events,
        "accounts": accounts and accounts.rows,
        "tree": [(name, list(actors)) for name, actors in pipelines],
        "throughput": charts.throughput(samples),
        "backlog": charts.backlog(samples),
    }


async def _kinds(catalog: Catalog, monitor: Monitor, period: str) -> dict[str, Any]:
    if period not in PERIODS:
        raise Problem(400, f"since must be one of {', '.join(PERIODS)}")
    count = await monitor.census.latest(period)
    turned_off = {
        kind: max(count.turned_off[each] for each in _categories(catalog, kind))
        for kind in count.kinds
    }

    def annoyance(entry: tuple[str, KindCounts]) -> tuple[int, int, str]:
        name, counts = entry
        return -counts.measures["unsubscribed"] - turned_off[name], -counts.measures["events"], name

    return {
        "count": count,
        "is_live": monitor.census.is_counting(period),
        "periods": PERIODS,
        "turned_off": turned_off,
        "kinds": sorted(count.kinds.items(), key=annoyance),
        "unused": sorted(catalog.kinds.keys() - count.kinds.keys()),
        "categories": {name: kind.category for name, kind in catalog.kinds.items()},
    }


def _categories(catalog: Catalog, kind: str) -> list[str]:
    if kind in CHAT_KINDS:
        return categories_of(kind)
    return [catalog.kinds[kind].category if kind in catalog.kinds else DEFAULT_CATEGORY]
