"""`tocsin doctor`: checks what the daemon needs. It notifies nobody and migrates nothing."""

from collections.abc import Iterable, Iterator
from functools import partial

import click

from actors.api import jwks
from actors.delivery.findings import Finding
from actors.media.medium import Medium
from actors.rules.catalog.current import CurrentCatalog
from actors.rules.catalog.doubts import doubts_about
from actors.rules.catalog.parser import Catalog
from actors.rules.text.links import joined, path_of
from actors.rules.text.phrasing import counted
from actors.runtime.faults import FAULT_ADVICE, FAULT_IN_WORDS, fault_with_message
from commands.cli.options import with_config
from commands.cli.running import run_async
from commands.cli.terminal import printable
from commands.config.settings import Config, load_catalog
from commands.doctor.database_checks import check_database, check_identity
from commands.doctor.stored_checks import check_accounts, check_hourly_limit
from commands.preview.checking import try_samples
from commands.preview.setup import Setup
from commands.wiring.media import make_media
from storage.connection.cluster import ClusterError, running_url
from storage.connection.database import open_database
from storage.connection.programs import find_programs

QUERY_TIME_LIMIT = 10
COLOURS = {"ok": "green", "warn": "yellow", "FAIL": "red"}


@click.command("doctor")
@with_config
def command(config: Config) -> None:
    """Check the configuration, catalog, database and credentials.

    Exits 0 if there are only warnings, 1 for a failure, and 2 if the configuration is refused.
    """
    catalog = load_catalog(config)
    url = running_url(config.state_dir / "postgres") if config.embedded else config.connection_url
    levels = [_level(each) for each in run_async(partial(_examine, config, catalog, url))]
    failures, warnings = levels.count("FAIL"), levels.count("warn")
    click.echo(f"\n{counted(failures, 'failure')}, {counted(warnings, 'warning')}.")
    if failures:
        raise SystemExit(1)


async def _examine(config: Config, catalog: Catalog, url: str | None) -> list[Finding]:
    """Prints as it goes, since a host that does not answer takes a while to give up on."""
    async with open_database(url or "", time_limit=QUERY_TIME_LIMIT) as database:
        media = make_media(config, CurrentCatalog(catalog), database)
        findings = _show(_configuration(config, catalog))
        if url:
            findings += _show(await check_database(database, catalog, config.database_connections))
        else:
            findings += _show([_private_database()])
        findings += _show(await _key_set(config))
        is_readable = any(each.subject == "schema" and each.ok for each in findings)
        findings += _show(await check_identity(database, config) if is_readable else ())
        for medium in media:
            findings += _show(await _check_medium(medium))
            findings += _show(await check_hourly_limit(database, medium) if is_readable else ())
        is_latest = any(each.subject == "schema" and not each.fix for each in findings)
        for dispatcher in media.dispatchers if is_latest else ():
            findings += _show(await check_accounts(dispatcher))
        return findings


async def _check_medium(medium: Medium) -> list[Finding]:
    findings = []
    try:
        findings += await medium.check()
        if medium.configured and (composed := await medium.compose_sample()):
            findings.append(Finding(medium.section, True, f"composed {composed}"))
    except Exception as error:
        message = f"nothing can be sent, because of {fault_with_message(error)}"
        findings.append(Finding(medium.section, False, message, FAULT_ADVICE))
    return findings


def _configuration(config: Config, catalog: Catalog) -> Iterator[Finding]:
    yield Finding("config", True, "every setting and key can be read")
    yield from _fence(config)
    if config.app_url is None:
        message = "app_url is not set, so a relative url makes no link in an email or a push"
        yield Finding("config", True, message, "set it to your application's address")
    elif path_of(config.app_url):
        link = joined(config.app_url, "/orders/7")
        yield Finding("config", True, f"app_url has a path, so the url /orders/7 leads to {link}")
    if ca_file := config.outbound.ca_file:
        yield Finding("config", True, f"Mozilla's roots are trusted as well as those of {ca_file}")
    if not (config.http and config.http.operator_key):
        message = "/metrics and /console are closed"
        yield Finding("config", True, message, "set http.operator_key: openssl rand -hex 32")

    declared = f"{counted(len(catalog.kinds), 'kind')}, {counted(len(catalog.groups), 'group')}"
    yield Finding("catalog", True, declared if config.catalog else "none, so only built-in kinds")
    if config.catalog:
        yield from (Finding("catalog", True, *doubt) for doubt in doubts_about(catalog))
    yield from _samples(config, catalog)


def _samples(config: Config, catalog: Catalog) -> Iterator[Finding]:
    errors = try_samples(Setup(config, config.http.public_url if config.http else None), catalog)
    for kind, error in errors.items():
        if error:
            message = f"the sample of {kind} would fail: {error}"
            is_ours = error.startswith(FAULT_IN_WORDS)
            fix = FAULT_ADVICE if is_ours else "correct the template, or the sample"
            yield Finding("catalog", False, message, fix)
    if rendered := list(errors.values()).count(None):
        yield Finding("catalog", True, f"{counted(rendered, 'sample')} rendered")


def _private_database() -> Finding:
    try:
        find_programs()
    except ClusterError as error:
        return Finding("database", False, "the private database cannot start", str(error))
    message = "the private database is not running, so it was not checked"
    return Finding("database", True, message, "start `tocsin run`, or set database_url")


def _level(finding: Finding) -> str:
    return "FAIL" if not finding.ok else "warn" if finding.fix else "ok"


def _show(findings: Iterable[Finding]) -> list[Finding]:
    shown = list(findings)
    for finding in shown:
        level = click.style(f"{_level(finding):4}", fg=COLOURS[_level(finding)])
        click.echo(f"{level}  {finding.subject:10}  {printable(finding.message)}")
        if finding.fix:
            click.echo(f"{'':18}fix: {printable(finding.fix)}")
    return shown


def _fence(config: Config) -> Iterator[Finding]:
    fence = config.fence
    if fence.is_up:
        fix = None if fence.only else "list in outbound.only where sends may go"
        yield Finding("config", True, fence.in_words, fix)
    elif fence.only:
        message = "this is production, so outbound.only does not apply; set environment to use it"
        yield Finding("config", True, message)


async def _key_set(config: Config) -> list[Finding]:
    if not (config.http and config.http.jwks_url):
        return []
    try:
        keys = await jwks.fetch_keys(config.http.jwks_url, config.outbound)
    except jwks.KeysUnavailable as error:
        fix = "use the jwks_uri in your provider's /.well-known/openid-configuration"
        return [Finding("http", False, f"http.jwks_url gave no keys: {error}", fix)]
    message = f"http.jwks_url has {counted(len(keys), 'key')}"
    if config.http.issuer is None:
        return [Finding("http", True, f"{message}, and any issuer is accepted", "set http.issuer")]
    return [Finding("http", True, message)]
