"""`tocsin explain`: what happened to each recipient, and why."""

import json
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import Any

import click

from actors.reports import explain as reports
from actors.reports.reasons import LABELS
from actors.rules.text.phrasing import moment
from commands.cli.filters import TEXT
from commands.cli.options import AGE, with_config
from commands.cli.running import run_with_database
from commands.cli.terminal import printable, table
from commands.config.settings import Config, ConfigError, load_catalog
from storage.connection.database import Database
from storage.records import Json
from storage.reports.explanations import Question

TEXT_LIMIT = 50
JSON_LIMIT = 1000
LARGEST_LIMIT = 1_000_000
COLOURS = {
    "done": "green",
    "sent": "green",
    "notified": "green",
    "failed": "red",
    "partly failed": "red",
}


@click.command("explain")
@click.argument("event", required=False, type=TEXT)
@click.option(
    "--user", metavar="WHO", type=TEXT, help="An id, email address, phone number or handle."
)
@click.option("--since", type=AGE, help="Only events this recent: 90s, 15m, 2h, 7d.")
@click.option(
    "--limit",
    type=click.IntRange(1, LARGEST_LIMIT),
    metavar="N",
    help=f"The most recipients to list.  [default: {TEXT_LIMIT}; as JSON {JSON_LIMIT}, or all of "
    "one EVENT's]",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@with_config
def command(
    config: Config,
    event: str | None,
    user: str | None,
    since: timedelta | None,
    limit: int | None,
    as_json: bool,
) -> None:
    """Show what happened to each recipient, and why.

    EVENT is an id or a dedup key. With neither it nor --user, this shows the newest events.
    """
    limit = limit or (TEXT_LIMIT if not as_json else LARGEST_LIMIT if event else JSON_LIMIT)
    question = Question(event=event, user=user, since=since, limit=limit)
    report = run_with_database(config, partial(explain, question=question, config=config))
    if event is not None and not report["events"]:
        why = "within --since" if since else "(events are pruned after sweeper.retention_days)"
        raise click.ClickException(f"there is no event {printable(event)} {why}")
    click.echo(json.dumps(report, indent=2) if as_json else as_text(report))


async def explain(database: Database, question: Question, config: Config) -> dict[str, Any]:
    catalog = None
    with suppress(ConfigError):  # A broken catalog is no reason to explain nothing.
        catalog = load_catalog(config)
    return await reports.explain(database, question, catalog)


def as_text(report: Json) -> str:
    return "\n\n".join("\n".join(lines) for lines in _sections(report))


def _sections(report: Json) -> Iterator[list[str]]:
    if len(matches := report["matches"]) > 1:
        rows = [[printable(each[key] or "") for key in ("id", "name", "email")] for each in matches]
        yield [f"Several users have this {matches[0]['found_by']}. Ask by id:"]
        yield [table(["Id", "Name", "Email"], rows)]
        return
    if report["user"]:
        yield from _user(report["user"])
    parts: dict[int, list[str]] = {event["id"]: [] for event in report["events"]}
    for who in report["recipients"]:
        parts[who["event_id"]] += _recipient(who)
    for call in report["webhooks"]:
        parts.get(call["event_id"], []).extend(_delivery(call, "  "))
    for event in report["events"]:
        if report["outcomes"]:
            yield from ([_event(event)], [_outcomes(report["outcomes"])], parts[event["id"]])
        else:
            yield [_event(event), *parts[event["id"]]]
    if not report["events"]:
        yield ["No event reached or skipped them." if report["user"] else "There are no events."]
    if report["truncated"]:
        yield [f"Only the first {report['limit']:,} are listed. Raise --limit, or narrow it down."]


def _user(user: Json) -> Iterator[list[str]]:
    name = f" ({printable(user['name'])})" if user.get("name") else ""
    yield [click.style(f"User {printable(user['id'])}{name}, as things stand", bold=True)] + [
        f"  {click.style('!', fg='yellow') if note['is_obstacle'] else '-'} {_words(note)}"
        for note in user["notes"]
    ]
    if events := user["unfinished_events"]:
        yield ["Failed or unfinished, and possibly for them:", *map(_event, events)]
    if mail := user["mail_to_address"]:
        yield ["Sent to their address by events that named no user:"] + [
            line for each in mail for line in _delivery(each, f"  event {each['event_id']}: ")
        ]
    if events := user["events_for_address"]:
        yield ["Named their address, and sent nothing to it:", *map(_event, events)]


def _event(event: Json) -> str:
    title = click.style(f"Event {event['id']} {printable(event['kind'])}", bold=True)
    place = f" in {printable(event['channel'])}" if event["channel"] else ""
    status = click.style(event["outcome"], fg=COLOURS.get(event["outcome"], "yellow"))
    lines = [f"{title}{place}, {moment(event['created_at'])}", f"  {status}: {_words(event)}"]
    return "\n".join([*lines, *_remedy(event, "  ")])


def _outcomes(outcomes: list[Json]) -> str:
    rows = [
        [
            LABELS[each["medium"]],
            click.style(each["outcome"], fg=COLOURS.get(each["outcome"], "yellow")),
            f"{each['count']:,}",
            _words(each),
        ]
        for each in outcomes
    ]
    return table(["Medium", "Outcome", "Count", "Why"], rows)


def _recipient(who: Json) -> Iterator[str]:
    name = printable(who["user_id"] or who["address"] or "(an address)")
    name = click.style(name, bold=True, fg="yellow" if who["reason"] else "green")
    yield f"  {name}: {_words(who)}{_code(who)}"
    if who["remedy"] not in (each["remedy"] for each in who["stopped"]):
        yield from _remedy(who, "    ")
    for each in who["stopped"] + who["held"]:
        yield f"    {LABELS[each['medium']]} {_words(each)}{_code(each)}"
        yield from _remedy(each, "      ")
    for delivery in who["deliveries"]:
        yield from _delivery(delivery, "    ")


def _delivery(delivery: Json, lead: str) -> Iterator[str]:
    colour = "red" if delivery["status"] == "failed" else None
    yield lead + click.style(f"{LABELS[delivery['medium']]} {_words(delivery)}", fg=colour)
    for attempt in delivery["attempt_log"]:
        yield f"      {click.style(moment(attempt['at']), dim=True)}  {_words(attempt)}"
    if delivery["status"] == "failed":
        yield from _remedy(delivery, "      ")


def _remedy(entry: Json, lead: str) -> list[str]:
    return [f"{lead}to put it right: {printable(entry['remedy'])}"] if entry.get("remedy") else []


def _words(entry: Json) -> str:
    return printable(entry["explanation"])


def _code(entry: Json) -> str:
    return click.style(f" [{printable(entry['reason'])}]", dim=True) if entry.get("reason") else ""
