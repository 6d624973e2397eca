"""The `tocsin` command. A subcommand's module is imported only when it is the one to run."""

import pkgutil

import click

from supervision.version import VERSION

# Summaries are kept here so that `--help` imports nothing.
COMMANDS = {
    "run": "Migrate the database, then run the daemon.",
    "demo": "Run the daemon with a throwaway database and sample traffic.",
    "sandbox": "Run stand-ins for the push, email, SMS and webhook providers.",
    "status": "Show the daemon's actors, backlog and providers.",
    "drain": "Stop taking work, and wait for what is in flight.",
    "resume": "Take work again after a drain.",
    "reload": "Take up a changed catalog and its templates.",
    "migrate": "Create or update Tocsin's schema.",
    "types": "Print the payloads' types, for Python or TypeScript.",
    "adopt": "Make a restored or moved database this configuration's.",
    "keys": "Print a new VAPID key pair for Web Push.",
    "doctor": "Check the configuration, catalog, database and credentials.",
    "preview": "Show what an event would say, with no database and no daemon.",
    "send": "Enqueue an event by hand.",
    "explain": "Show what happened to each recipient, and why.",
    "retry": "Queue failed events or deliveries again, or send now what waits.",
    "cancel": "Cancel events and deliveries that wait.",
    "revive": "Reactivate devices.",
}
# Where each is, unless it is `command` in the module of its name in this package.
_ELSEWHERE = {
    **{name: f"{name}.command:command" for name in ("demo", "doctor", "preview", "sandbox")},
    **{name: f"cli.control:{name}" for name in ("drain", "resume", "reload")},
    **{name: f"cli.recovery:{name}" for name in ("retry", "cancel", "revive")},
    "types": "codegen.command:command",
}

# They start sooner without structlog.
_WITHOUT_LOGS = {"status", "drain", "resume", "reload", "keys"}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        place = _ELSEWHERE.get(cmd_name, f"cli.{cmd_name}:command")
        command: click.Command = pkgutil.resolve_name(f"commands.{place}")
        if not any("--config" in parameter.opts for parameter in command.params):
            # A wrapper script may pass it to every command, even one that has no use for it.
            command.params.append(click.Option(["--config"], hidden=True, expose_value=False))
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS and not ctx.resilient_parsing:
            raise click.NoSuchCommand(args[0], possibilities=COMMANDS, ctx=ctx)
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group("tocsin", cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION, message="tocsin %(version)s")
@click.pass_context
def main(context: click.Context) -> None:
    """A notification daemon for applications that run on PostgreSQL.

    Each command takes --config FILE after its name. Start with `tocsin demo`.
    """
    if context.invoked_subcommand not in _WITHOUT_LOGS:
        from commands.wiring.logs import configure_logging

        configure_logging()
