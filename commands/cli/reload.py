"""`tocsin reload`: has the daemon take up a changed catalog."""

from pathlib import Path

import click

from commands.cli.control import ask_daemon
from commands.cli.options import with_control_socket
from commands.cli.terminal import printable

# Seconds. The largest catalog takes a busy daemon some tens of them to compile.
PATIENCE = 300


@click.command("reload")
@click.option("--force", is_flag=True, help="Go on even if scheduled events or batches would fail.")
@click.option("--check", is_flag=True, help="Only ask whether it would be taken up.")
@with_control_socket
def command(control_socket: Path, force: bool, check: bool) -> None:
    """Have the daemon read its catalog and templates again. Exits 1 if it keeps the old ones."""
    if force and check:
        raise click.UsageError("--check changes nothing, so it cannot go with --force")
    request = "check-reload" if check else "force-reload" if force else "reload"
    reply = ask_daemon(control_socket, request, timeout=PATIENCE)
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
