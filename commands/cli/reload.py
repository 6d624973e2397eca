"""`tocsin reload`: has the daemon take up a changed catalog."""

from pathlib import Path

import click

from commands.cli.control import ask_daemon
from commands.cli.options import with_control_socket
from commands.cli.terminal import printable

# Seconds. The largest catalog takes a busy daemon some tens of them to compile.
PATIENCE = 300


@click.command("reload")
@click.option("--force", is_flag=True, help="Go on even if that drops what waits in batches.")
@with_control_socket
def command(control_socket: Path, force: bool) -> None:
    """Have the daemon read its catalog and templates again. Exits 1 if it keeps the old ones."""
    reply = ask_daemon(control_socket, "force-reload" if force else "reload", timeout=PATIENCE)
    if problem := reply.get("refused"):
        raise click.ClickException(f"{printable(problem)}\nThe daemon goes on as it was.")
    kinds = f"{reply['kinds']:,} {'kind' if reply['kinds'] == 1 else 'kinds'}"
    outcome = "Reloaded" if reply["changed"] else "Unchanged"
    click.echo(f"{outcome}: catalog {reply['fingerprint']}, {kinds}.")
    for change in "added", "removed":
        if reply[change]:
            click.echo(f"{change.capitalize()}: {printable(', '.join(reply[change]))}")
    for doubt in reply["doubts"]:
        click.secho(f"warning: {printable(doubt)}", fg="yellow", err=True)
