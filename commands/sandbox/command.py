"""`tocsin sandbox`: the stand-ins alone, for trying an application against a real daemon."""

import functools
import json
import os
import signal
import tempfile
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click
import trio

from commands.sandbox import Arrival, Refusal, Sandbox, open_sandbox, recording
from commands.sandbox.email.reporting import fate_of, post_until_taken
from commands.sandbox.serving.network import HOST

# Outside production: every recipient, since the providers are stand-ins, but no other host.
_ALLOWED = ["*@*", "+*", "user:*", "localhost", "127.0.0.1"]
_KEEP = 100  # Everything is printed as it comes; nothing reads the records.


@click.command("sandbox")
@click.option(
    "--email",
    type=click.Choice(["resend", "ses", "postmark", "sendgrid", "mailgun", "smtp"]),
    default="resend",
    show_default=True,
    help="The mail provider to put in the printed configuration.",
)
@click.option(
    "--report-to",
    type=click.IntRange(1, 65535),
    metavar="PORT",
    help="Report on each email to the daemon that listens on this port of 127.0.0.1.",
)
@click.option(
    "--record",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Append each accepted message to FILE, as a line of JSON.",
)
@click.option(
    "--write-config",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Write the settings to FILE too, which appears once all is listening.",
)
@click.option("--config", hidden=True, expose_value=False)
def command(
    email: str, report_to: int | None, record: Path | None, write_config: Path | None
) -> None:
    """Run stand-ins for the push, email, SMS and webhook providers.

    Prints the configuration and sample devices to use with them, then everything they accept
    or refuse. They listen on loopback only, and pass nothing on.
    """
    for option, path in ("--record", record), ("--write-config", write_config):
        if path and not os.access(path if path.exists() else path.parent, os.W_OK):
            raise click.BadParameter(f"{path} cannot be written", param_hint=option)
    if write_config and write_config.exists():  # It may be someone's own, or hold old ports.
        raise click.BadParameter(f"{write_config} exists already", param_hint="--write-config")
    if record:
        record.touch()
    with tempfile.TemporaryDirectory(prefix="tocsin-sandbox-") as directory:
        trio.run(_run, Path(directory), email, report_to, record, write_config)


async def _run(
    directory: Path,
    email: str,
    report_to: int | None,
    record: Path | None,
    write_config: Path | None,
) -> None:
    with trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
        async with open_sandbox(directory, keep=_KEEP) as sandbox, trio.open_nursery() as nursery:
            for stand_in in sandbox.stand_ins:
                stand_in.on_arrival = functools.partial(_accept, record, stand_in.name)
                stand_in.on_refusal = functools.partial(_show, stand_in.name)
            for service in sandbox.mail_services if report_to else ():
                url = f"http://{HOST}:{report_to}/v1/hooks/{service.name}"
                service.on_arrival = functools.partial(
                    _accept_and_report, record, nursery, service, url
                )
            sandbox.fcm.oauth.on_refusal = functools.partial(_show, "oauth")
            click.echo("# For tocsin.toml, below database_url. It is good until this exits.")
            configuration = sandbox.configuration(email=email)
            configuration["outbound"]["only"] = _ALLOWED
            settings = "\n".join(toml_lines(configuration))
            click.echo(settings)
            if write_config:
                _write_whole(write_config, f"{settings}\n")
            click.echo("\n-- A user with a device on each platform, webhooks, and a first event.")
            click.echo("\n".join(_sample_sql(sandbox)))
            click.echo("\nListening. Ctrl-C stops it.")
            await anext(signals)
            nursery.cancel_scope.cancel()


def _write_whole(path: Path, text: str) -> None:
    """Whoever waits for the file never finds half of it."""
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, delete=False) as draft:
        draft.write(text)
    Path(draft.name).replace(path)


def _accept(record: Path | None, provider: str, arrival: Arrival) -> None:
    if record:
        recording.append(record, provider, arrival)
    _show(provider, arrival)


def _accept_and_report(
    record: Path | None, nursery: trio.Nursery, service: Any, url: str, email: Any
) -> None:
    _accept(record, service.name, email)
    for reader in email.recipients:
        hook = service.report(fate_of(reader), email, reader)
        nursery.start_soon(post_until_taken, hook, lambda: url)


def toml_lines(table: dict[str, Any], path: str = "") -> Iterator[str]:
    # JSON's strings, numbers and lists of them are also TOML's.
    values = {key: value for key, value in table.items() if not isinstance(value, dict)}
    if values and path:
        yield f"\n[{path}]"
    for key, value in values.items():
        yield f"{key} = {json.dumps(value, ensure_ascii=False)}"
    for key, value in table.items():
        if key not in values:
            yield from toml_lines(value, f"{path}.{key}".lstrip("."))


def _sample_sql(sandbox: Sandbox) -> Iterator[str]:
    endpoint = sandbox.webhooks.endpoint("sample")
    calls = [
        (
            "set_user",
            "ada",
            {"name": "Ada", "email": "ada@example.org", "phone": "+1 415 555 0123"},
        ),
        ("register_device", "ada", sandbox.web_push.subscribe().to_json()),
        ("register_device", "ada", {"platform": "android", "token": sandbox.fcm.register()}),
        ("register_device", "ada", {"platform": "ios", "token": sandbox.apns.register()}),
        ("register_device", "ada", {"platform": "expo", "token": sandbox.expo.register()}),
        ("set_webhook", "sandbox", {"url": endpoint.url, "secret": endpoint.secret}),
        *(
            ("set_webhook", each.name, {"url": each.room().url, "format": each.name})
            for each in (sandbox.slack, sandbox.discord, sandbox.teams)
        ),
        ("enqueue", "notify", {"user": "ada", "title": "Hello, Ada", "email": True, "sms": True}),
    ]
    chats = {"slack": sandbox.slack_api.team.member(), "telegram": sandbox.telegram.chat()}
    for medium, chat in chats.items():
        yield f"select tocsin.set_contact('ada', '{medium}', '{chat.address}');"
    for function, name, fields in calls:
        yield f"select tocsin.{function}('{name}', '{json.dumps(fields)}');"


def _show(provider: str, record: Arrival | Refusal) -> None:
    if isinstance(record, Refusal):
        verdict, detail = "refused", f"{record.status} {record.reason}"
    else:
        verdict, detail = "accepted", record.summary
    address = record.address if len(record.address) <= 32 else f"...{record.address[-12:]}"
    clock = datetime.fromtimestamp(record.at, UTC).astimezone()
    line = f"{clock:%H:%M:%S} {provider:<8} {verdict:<8} {address} {detail[:500]}"
    # A message's text must not be able to forge a line or steer the terminal.
    click.echo("".join(char if char.isprintable() else ascii(char)[1:-1] for char in line))
