"""`tocsin demo`: the real daemon, with a throwaway database and stand-in providers."""

import secrets
import signal
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial

import click
import trio

from commands.cli.running import run_async
from commands.demo import script
from commands.demo.site import Site
from commands.demo.stage import (
    Stage,
    configure,
    forget_environment,
    open_stage,
    running_daemon,
    throwaway_database,
)
from commands.demo.story import tell_story
from commands.loopback import HOST, if_free
from commands.wiring.logs import configure_logging
from storage.connection.cluster import ClusterError

USUAL_PORT = 8730
# Time enough to open a bell and read a mention before it is mailed.
UNREAD_AFTER = 30


@click.command("demo")
@click.option("--once", is_flag=True, help="Print what came of the sample traffic, and exit.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=USUAL_PORT,
    show_default=True,
    help="The page's port. If it is taken, any free one is used.",
)
def command(once: bool, port: int) -> None:
    """Run the daemon with a throwaway database and sample traffic.

    Serves a chat page on loopback, beside what stand-ins for the providers received. It ignores
    your configuration, sends nothing out, and leaves nothing behind.
    """
    configure_logging(default="error")
    forget_environment()
    try:
        has_finished = run_async(partial(_run, tell_story if once else partial(_serve, port)))
    except ClusterError as error:
        raise click.ClickException(str(error)) from None
    if once and not has_finished:
        raise click.Abort


async def _run(show: Callable[[Stage], Awaitable[None]]) -> bool:
    """False if a signal cut the show short."""

    async def stop_at_first(signals: AsyncIterator[int]) -> None:
        await anext(signals)
        nursery.cancel_scope.cancel()

    has_finished = False
    # Outermost, so that no signal can interrupt the making or the removal of the database.
    with (
        trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as signals,
        throwaway_database() as (directory, url),
    ):
        async with trio.open_nursery() as nursery:
            nursery.start_soon(stop_at_first, signals)
            async with open_stage(directory, url) as stage:
                await show(stage)
            has_finished = True
            nursery.cancel_scope.cancel()
    return has_finished


async def _serve(port: int, stage: Stage) -> None:
    site = Site(stage, UNREAD_AFTER)
    operator_key = secrets.token_hex(16)
    http = {
        "listen": f"{HOST}:{if_free(port)}",
        "user_token_secret": site.token_secret,
        "operator_key": operator_key,
        "api_key": site.mail_server.api_key,
    }
    config = configure(stage, unread_after=UNREAD_AFTER, http=http)
    async with running_daemon(config, site.routes()) as daemon:
        assert daemon.api is not None
        site.mail_server.daemon_url = daemon.api.url
        await script.pay_invoice(stage)
        await script.converse(stage, show=lambda _: None)
        click.echo(f"The demo is at {click.style(daemon.api.url, bold=True, underline=True)}")
        click.echo(f"Its /console takes any name, with the password {operator_key}")
        click.echo("Nothing leaves this machine. Ctrl-C stops it and removes its database.")
        await trio.sleep_forever()
