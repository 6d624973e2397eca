"""`tocsin preview`: prints one event's messages, or serves the page."""

import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import click
from attrs import asdict

from actors.media.previews import Shown
from actors.rules.errors import PlanError
from actors.rules.localization import locales
from actors.rules.localization.zones import zone_of
from commands.cli.options import catalog_option, config_option
from commands.cli.terminal import printable
from commands.config.settings import load_catalog
from commands.preview.checking import check_samples
from commands.preview.payloads import NotJson
from commands.preview.rendering import Asked, render, sample_of
from commands.preview.setup import read_setup

USUAL_PORT = 8731


def _locale(text: str) -> str:
    if (locale := locales.canonical(text)) is None:
        raise ValueError(f"{text!r} is not a locale such as en or fr-CA")
    return locale


def _timezone(text: str) -> str:
    if zone_of(text) is None:
        raise ValueError(f"{text!r} is not a time zone such as Europe/Paris")
    return text


@click.command("preview")
@click.argument("kind", required=False)
@click.argument("payload", metavar="[JSON]", required=False)
@click.option("--locale", type=_locale, metavar="L", help="The reader's, such as fr-CA.")
@click.option("--timezone", type=_timezone, metavar="ZONE", help="The reader's.  [default: UTC]")
@click.option(
    "--count",
    type=click.IntRange(1, 1_000_000),
    default=1,
    metavar="N",
    help="Show each batch as if it had gathered N such events.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON, which has the HTML too.")
@click.option("--check", is_flag=True, help="Try every kind's sample in every locale.")
@click.option("--serve", is_flag=True, help="Serve a page of every kind, which follows the files.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=USUAL_PORT,
    show_default=True,
    help="The page's port. If it is taken, any free one is used.",
)
@catalog_option
@config_option
def command(
    kind: str | None,
    payload: str | None,
    locale: str | None,
    timezone: str | None,
    count: int,
    as_json: bool,
    check: bool,
    serve: bool,
    port: int,
    catalog_path: Path | None,
    config_path: Path | None,
) -> None:
    """Show what an event would say, by every medium. Exits 1 if it would fail.

    Without JSON it takes the kind's sample, and with - standard input. It needs no database, no
    daemon and no secret, and sends nothing.
    """
    if check:
        if kind or locale or as_json or serve:
            raise click.UsageError("--check takes no KIND, --locale, --json or --serve")
        setup = read_setup(config_path, catalog_path, os.environ)
        check_samples(setup, load_catalog(setup.config))
        return
    if serve:
        if payload or as_json or count > 1:
            raise click.UsageError("--serve takes no JSON, --json or --count; set them on the page")
        from commands.preview.site import serve_page  # A web server is slow to import.

        first = {"kind": kind, "locale": locale, "timezone": timezone}
        serve_page(config_path, catalog_path, port, first)
        return
    if kind is None:
        raise click.UsageError("name a KIND, or see them all with --serve, or try all with --check")

    setup = read_setup(config_path, catalog_path, os.environ)
    catalog = load_catalog(setup.config)
    if payload == "-":
        payload = sys.stdin.buffer.read().decode(errors="surrogateescape")
    sample = sample_of(catalog, kind)
    text = (sample or "{}") if payload is None else payload
    asked = Asked(kind=kind, payload=text, locale=locale, timezone=timezone, count=count)
    try:
        preview = render(setup, catalog, asked)
    except NotJson as error:
        raise click.BadParameter(str(error), param_hint="JSON") from None
    except PlanError as error:
        if as_json:
            click.echo(json.dumps({"kind": kind, "error": str(error)}, indent=2))
        is_bare = payload is None and sample is None and kind in catalog.kinds
        hint = "\nGive a payload as JSON, or give the kind a sample." if is_bare else ""
        raise click.ClickException(f"the event would fail: {printable(error)}{hint}") from None
    if as_json:
        click.echo(json.dumps(asdict(preview), indent=2))
    else:
        click.echo("\n\n".join("\n".join(_lines(each)) for each in preview.messages) or "Nothing.")


def _lines(shown: Shown) -> Iterator[str]:
    facts = [shown.envelope, shown.to and f"to {shown.to}", shown.locale, *shown.notes]
    heading = printable(", ".join(filter(None, facts)))
    yield f"{click.style(shown.medium, bold=True, fg='cyan')}  {click.style(heading, dim=True)}"
    if shown.left_out:
        yield click.style(f"  nothing, as {printable(shown.left_out)}", fg="yellow")
        return
    for warning in shown.warnings:
        yield click.style(f"  Warning: {warning}", fg="yellow")
    for name, value in shown.details.items():
        yield f"  {click.style(f'{name}:', dim=True)} {printable(value)}"
    if shown.title:
        yield f"  {click.style(printable(shown.title), bold=True)}"
    actions = [f"[{each['label']}] {each['url']}" for each in shown.actions]
    for line in *shown.body.splitlines(), *filter(None, [shown.url, shown.image]), *actions:
        yield f"  {printable(line)}".rstrip()
