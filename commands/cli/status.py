"""`tocsin status`: the daemon's actors, backlog and providers."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click

from actors.rules.text.phrasing import duration, moment
from commands.cli.control import ask_daemon
from commands.cli.options import with_control_socket
from commands.cli.terminal import printable, table

COLOURS = {
    "running": "green",
    "ok": "green",
    "paused": "red",
    "restarting": "red",
    "failing": "red",
}


@click.command("status")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@with_control_socket
def command(control_socket: Path, as_json: bool) -> None:
    """Show the daemon's actors, backlog and providers. Exits 1 if no daemon answers."""
    status = ask_daemon(control_socket, "status")
    click.echo(json.dumps(status, indent=2) if as_json else "\n\n".join(_sections(status)))


def _sections(status: dict[str, Any]) -> Iterator[str]:
    yield (
        f"Tocsin {status['version']} is {_state(status['state'])}: pid {status['pid']}, "
        f"up {duration(status['uptime'])}, {status['in_flight']:,} in flight"
        + (f", serving {status['http_url']}" if status["http_url"] else "")
    )
    if status["fence"]:
        yield click.style(printable(status["fence"]), fg="yellow", bold=True)
    yield "\n".join(_verdict(status["verdict"]))
    if status["backlog"] is None:
        yield click.style("The database does not answer, so the backlog is unknown.", fg="red")
    else:
        yield table(
            ["Backlog", "Due", "Oldest", "Later", "Retrying", "Scheduled"],
            [
                [
                    name,
                    f"{queue['due']:,}",
                    _age(queue["oldest_age"]),
                    f"{queue['later']:,}",
                    f"{queue['retrying']:,}",
                    f"{queue['scheduled']:,}",
                ]
                for name, queue in status["backlog"].items()
            ],
        )
    if held := status["held"]:
        yield table(
            ["Held for workspace", "Medium", "Waiting", "Oldest", "Why"],
            [
                [
                    printable(each["workspace"] or "(none)"),
                    each["medium"],
                    f"{each['waiting']:,}",
                    _age(each["oldest_age"]),
                    printable(each["reason"]),
                ]
                for each in held
            ],
        )
    if slow := status["slow"]:
        yield table(
            ["Slow work", "State", "Step", "Timeouts", "Last"],
            [
                [
                    each["work"],
                    _state(each["state"]),
                    f"{each['step']:,} of {each['full_step']:,}",
                    f"{each['timeouts']:,}",
                    f"{duration(each['last_timeout_age'])} ago",
                ]
                for each in slow
            ],
        )
    yield from _daemons(status)
    yield table(
        ["Provider", "State", "Why"],
        [_provider(name, each) for name, each in status["providers"].items()],
    )
    yield table(
        ["Actor", "State", "Restarts", "Last error"],
        [
            [
                each["name"],
                _state(each["state"]),
                str(each["restarts"]),
                printable(each["last_error"] or ""),
            ]
            for each in status["actors"]
        ],
    )


def _state(state: str) -> str:
    return click.style(state, fg=COLOURS.get(state, "yellow"))


def _age(seconds: float | None) -> str:
    return "-" if seconds is None else duration(seconds)


def _verdict(verdict: dict[str, Any]) -> Iterator[str]:
    colour = COLOURS.get(verdict["state"], "yellow")
    yield click.style(printable(verdict["summary"]), fg=colour, bold=True)
    for each in verdict["troubles"]:
        summary = each["summary"] != verdict["summary"] and each["summary"]
        if words := " ".join(filter(None, [summary, each["detail"]])):
            yield f"  {printable(words)}"
        if each["remedy"]:
            yield f"    {printable(each['remedy'])}"


def _provider(name: str, provider: dict[str, Any]) -> list[str]:
    state, since, why = provider["state"], provider.get("failing_since"), provider["reason"]
    if since and state == "paused":
        why = f"since {moment(since)}: {provider['last_reply']}; check {provider['check']}"
    warning = provider["warning"] and f"warning: {printable(provider['warning'])}"
    words = [printable(why or ""), warning and click.style(warning, fg="yellow")]
    return [
        name,
        _state("failing" if since and state == "ok" else state),
        "; ".join(filter(None, words)),
    ]


def _daemons(status: dict[str, Any]) -> Iterator[str]:
    if daemons := status["daemons"]:
        own = status["catalog"]["fingerprint"]
        yield table(
            ["Daemon", "State", "Version", "Catalog", "Kinds", "Loaded"],
            [_daemon(each, own) for each in daemons],
        )
    if refusal := status["catalog"]["refusal"]:
        yield click.style(f"The last reload was refused: {printable(refusal)}", fg="red")


def _daemon(daemon: dict[str, Any], own_catalog: str) -> list[str]:
    name = f"{printable(daemon['host'])}, pid {daemon['pid']}"
    catalog = daemon["catalog"]
    age = datetime.now(UTC) - datetime.fromisoformat(daemon["loaded_at"])
    return [
        f"{name} (this one)" if daemon["is_this_one"] else name,
        click.style(daemon["state"], fg="green" if daemon["state"] == "running" else "yellow"),
        daemon["version"],
        catalog if catalog == own_catalog else click.style(f"{catalog} (differs)", fg="yellow"),
        f"{len(daemon['kinds']):,}",
        f"{duration(max(age.total_seconds(), 0))} ago",
    ]
