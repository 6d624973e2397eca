"""`tocsin drain`, `resume` and `reload`, which ask the running daemon, as `status` does."""

import time
from pathlib import Path
from typing import Any, NoReturn

import click

from commands.cli.options import with_control_socket
from commands.cli.terminal import Progress, printable
from supervision.control import ControlError, ask
from supervision.version import VERSION

# Seconds. The largest catalog takes a busy daemon some tens of them to compile.
RELOAD_TIMEOUT = 300


class _Reply(dict[str, Any]):
    def __missing__(self, key: str) -> NoReturn:
        raise click.ClickException(
            f"the daemon is not of release {VERSION}, so this command cannot read its answer; "
            "use its own release's command, or finish the upgrade"
        )


def ask_daemon(control_socket: Path, request: str, timeout: float = 10) -> dict[str, Any]:
    try:
        return _Reply(ask(control_socket, request, timeout=timeout))
    except ControlError as error:
        raise click.ClickException(str(error)) from None


@click.command
@click.option(
    "--timeout",
    type=click.FloatRange(min=0),
    metavar="S",
    help="Exit 1 after this many seconds. The daemon goes on draining.",
)
@with_control_socket
def drain(control_socket: Path, timeout: float | None) -> None:
    """Take no new work, and return once all that is in flight has been recorded."""
    started, progress = time.monotonic(), Progress()
    reply = ask_daemon(control_socket, "drain")
    while reply["state"] == "draining" and (
        timeout is None or time.monotonic() - started < timeout
    ):
        progress.show(f"Draining: {reply['in_flight']:,} in flight")
        reply = ask_daemon(control_socket, "progress")
    progress.clear()

    if reply["state"] == "draining":
        raise click.ClickException(f"still draining, with {reply['in_flight']:,} in flight")
    if reply["state"] == "running":
        raise click.ClickException("the daemon was resumed before it had drained")
    click.echo("Drained. `tocsin resume` takes work again.")


@click.command
@with_control_socket
def resume(control_socket: Path) -> None:
    """Take work again after a drain."""
    if ask_daemon(control_socket, "resume")["state"] != "running":
        raise click.ClickException("the daemon is shutting down")
    click.echo("Running.")


@click.command
@click.option("--force", is_flag=True, help="Go on even if scheduled events or batches would fail.")
@click.option("--check", is_flag=True, help="Only ask whether it would be taken up.")
@with_control_socket
def reload(control_socket: Path, force: bool, check: bool) -> None:
    """Have the daemon read its catalog and templates again. Exits 1 if it keeps the old ones."""
    if force and check:
        raise click.UsageError("--check changes nothing, so it cannot go with --force")
    request = "check-reload" if check else "force-reload" if force else "reload"
    reply = ask_daemon(control_socket, request, timeout=RELOAD_TIMEOUT)
    if problem := reply.get("refused"):
        raise click.ClickException(f"{printable(problem)}\nThe daemon goes on as it was.")
    kinds = f"{reply['kinds']:,} {'kind' if reply['kinds'] == 1 else 'kinds'}"
    outcome = "Unchanged" if not reply["changed"] else "Would reload" if check else "Reloaded"
    click.echo(f"{outcome}: catalog {reply['fingerprint']}, {kinds}.")
    for change in "added", "removed":
        if reply[change]:
            click.echo(f"{change.capitalize()}: {printable(', '.join(reply[change]))}")
    for warning in *reply["doubts"], *reply["conflicts"]:
        click.secho(f"warning: {printable(warning)}", fg="yellow", err=True)
