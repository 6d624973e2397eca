"""`tocsin send`: enqueues an event by hand, or shows what it would do."""

import json
import math
import sys
from datetime import datetime

import click
import trio

from actors.rules.errors import PlanError
from commands.cli.options import with_config
from commands.cli.running import run_with_database
from commands.cli.terminal import Progress, printable
from commands.config.settings import Config
from storage.connection.database import Database
from storage.fanout import events
from storage.records import Json

POLL_INTERVAL = 0.05


def _moment(text: str) -> datetime:
    moment = datetime.fromisoformat(text)
    if moment.tzinfo is None:
        raise ValueError("give its offset from UTC too, as in 2030-01-31T08:00Z")
    return moment


@click.command("send")
@click.argument("kind")
@click.argument("payload", metavar="JSON")
@click.option("--dedup-key", metavar="KEY", help="In place of the key that the kind gives.")
@click.option(
    "--run-at", type=_moment, metavar="TIME", help="Schedule it, as in 2030-01-31T08:00Z."
)
@click.option("--replace", is_flag=True, help="Cancel the unsent work of that key, and send anew.")
@click.option("--wait", is_flag=True, help="Print the summary once fan-out has ended.")
@click.option(
    "--timeout", type=click.FloatRange(min=0), metavar="S", help="Stop waiting, and exit 1."
)
@click.option("--dry-run", is_flag=True, help="Show who would get what, and write nothing.")
@click.option("--json", "as_json", is_flag=True, help="Print a dry run as JSON.")
@with_config
def command(
    config: Config,
    kind: str,
    payload: str,
    dedup_key: str | None,
    run_at: datetime | None,
    replace: bool,
    wait: bool,
    timeout: float | None,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Enqueue an event, and print its id. With - for JSON, read it from standard input."""
    payload = _read_json(payload)

    async def send(database: Database) -> None:
        event_id = await events.enqueue(database, kind, payload, dedup_key, run_at, replace=replace)
        if not wait:
            click.echo(event_id)
            return
        summary = await _summary_after_fanout(database, event_id, timeout)
        click.echo(json.dumps(summary, indent=2))
        if summary["status"] != "done":
            cause = f": {printable(summary['error'])}" if summary["error"] else ""
            raise click.ClickException(f"event {event_id} is {summary['status']}{cause}")

    async def foresee(database: Database) -> None:
        from commands.cli.dry_run import show_dry_run  # It imports every sender.

        is_new = replace and not await events.is_repeat(database, kind, payload, dedup_key, run_at)
        await show_dry_run(config, kind, payload, dedup_key, as_json, database, frees_key=is_new)

    try:
        run_with_database(config, foresee if dry_run else send)
    except events.Refused as error:
        raise click.ClickException(printable(error)) from None
    except PlanError as error:
        raise click.ClickException(f"the event would fail: {printable(error)}") from None


def _read_json(argument: str) -> str:
    """Returns the text itself, so that its numbers reach the database as they were written."""
    try:
        raw = sys.stdin.buffer.read() if argument == "-" else argument.encode()
        text = raw.decode("utf-8-sig")
        json.loads(text)
    except (ValueError, RecursionError) as error:
        raise click.BadParameter(f"not valid JSON: {error}", param_hint="JSON") from None
    return text


async def _summary_after_fanout(database: Database, event_id: int, patience: float | None) -> Json:
    deadline = trio.current_time() + (math.inf if patience is None else patience)
    progress = Progress()
    while True:
        summary = await events.summary(database, event_id)
        if summary is None:
            raise click.ClickException(f"event {event_id} has been pruned")
        if summary["status"] not in ("pending", "processing") or trio.current_time() >= deadline:
            progress.clear()
            return summary
        reached = summary["in_app"]["recipients"] + summary["email"]["requested"]
        state = f"{reached:,} recipients so far" if reached else "waiting for the daemon"
        progress.show(f"Event {event_id}: {state}")
        await trio.sleep(POLL_INTERVAL * (10 if reached else 1))
