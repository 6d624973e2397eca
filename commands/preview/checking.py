"""Tries every kind's sample: for `preview --check`, the preview's page and `doctor`."""

from collections.abc import Iterator

import click

from actors.rules.catalog.kinds import Catalog
from actors.rules.errors import PlanError
from actors.rules.text.phrasing import counted
from actors.runtime.faults import fault_with_message
from commands.cli.terminal import printable
from commands.config.settings import ConfigError
from commands.preview.rendering import Asked, locales_of, render, sample_of
from commands.preview.setup import Setup


def try_samples(setup: Setup, catalog: Catalog) -> dict[str, str | None]:
    """For each kind that has a sample, why its event would fail, or None. Raises `ConfigError`."""
    return {
        kind: next(_failures(setup, catalog, kind, sample), None)
        for kind in catalog.kinds
        if (sample := sample_of(catalog, kind))
    }


def check_samples(setup: Setup, catalog: Catalog) -> None:
    """A check that tried nothing must not pass."""
    samples = try_samples(setup, catalog)
    for kind in catalog.kinds:
        if kind not in samples:
            click.echo(f"{printable(kind)}: not tried, as it has no sample")
        elif failure := samples[kind]:
            click.secho(printable(f"{kind}: {failure}"), fg="red")
        else:
            for warning in dict.fromkeys(_warnings(setup, catalog, kind)):
                click.secho(printable(f"{kind}: warning: {warning}"), fg="yellow")
    if not samples:
        raise click.ClickException("no kind has a sample, so nothing was checked")
    if failed := sum(map(bool, samples.values())):
        raise click.ClickException(f"{failed} of {counted(len(samples), 'sample')} would fail")
    locales = ", ".join(locales_of(catalog))
    click.echo(f"Rendered {counted(len(samples), 'sample')} in {locales}.")


def _warnings(setup: Setup, catalog: Catalog, kind: str) -> Iterator[str]:
    for locale in locales_of(catalog):
        asked = Asked(kind=kind, payload=sample_of(catalog, kind) or "{}", locale=locale)
        for message in render(setup, catalog, asked).messages:
            yield from (f"{message.envelope}: {each}" for each in message.warnings)


def _failures(setup: Setup, catalog: Catalog, kind: str, sample: str) -> Iterator[str]:
    has_batches = any(rule.pacing.window for rule in catalog.kinds[kind].rules)
    for count in (1, 2) if has_batches else (1,):
        for locale in locales_of(catalog):
            try:
                render(setup, catalog, Asked(kind=kind, payload=sample, locale=locale, count=count))
            except PlanError as error:
                yield f"{error} (with --count {count})" if count > 1 else str(error)
            except ConfigError:
                raise
            except Exception as error:
                yield fault_with_message(error)
