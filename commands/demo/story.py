"""`tocsin demo --once`: plays the sample traffic, and prints what came of it."""

import textwrap
from typing import Any

import click

from commands.cli.explain import as_text, explain
from commands.cli.terminal import printable
from commands.config.settings import Config
from commands.demo import script, words
from commands.demo.cast import CHANNEL, PEOPLE
from commands.demo.feed import Entry
from commands.demo.replies import MailServer
from commands.demo.stage import Stage, configure, running_daemon
from commands.loopback import HOST
from commands.sandbox.serving.standin import StandIn
from storage.reports.explanations import Question

UNREAD_AFTER = 1
WIDTH = 80


async def tell_story(stage: Stage) -> None:
    mail_server = MailServer(stage)
    http = {"listen": f"{HOST}:0", "api_key": mail_server.api_key}
    config = configure(stage, unread_after=UNREAD_AFTER, http=http)
    async with running_daemon(config) as daemon:
        assert daemon.api is not None
        mail_server.daemon_url = daemon.api.url
        await _introduce(stage)

        _heading(f"1. A conversation in #{CHANNEL}")
        first, *_ = await script.converse(stage, _show)

        _heading("2. A domain event, worded by the catalog, and a reply to its email")
        _show(await script.pay_invoice(stage), with_bodies=True)
        _show(await script.outcome(stage, await mail_server.answer_invoice(), "webhook"))

        _heading("3. A burst of events becomes one row, one push and one email")
        _show(await script.place_orders(stage))
        for title in await stage.chat.rows(script.ADA, "order.placed"):
            _line("row", "green", f"{script.ADA.name}: “{title}”")

        _heading("4. Quiet hours end, and the held pushes leave as one")
        stage.feed.add(await stage.chat.end_quiet_hours(script.DARA))
        _show_lines(await script.follow_up(stage, "summary", "dara web"), with_bodies=True)

        _heading(
            f"5. Mentions and highlights still unread after {UNREAD_AFTER} s are mailed as digests"
        )
        _show_lines(await script.follow_up(stage, "digest", "ben email"))
        _show_lines(await script.follow_up(stage, "digest", "cleo email"))

        _heading("6. Ada edits her first message, and the one in Cleo’s Slack changes too")
        _show_lines(await script.correct_release(stage), with_bodies=True)

        _heading("7. Ben asks why he never heard of the release")
        await _explain(stage, config, Question(event=str(first.act.event_id), user=script.BEN.id))

        _heading("What the stand-ins checked")
        _sum_up(stage)


async def _introduce(stage: Stage) -> None:
    click.secho("Tocsin demo", bold=True)
    click.echo("The real daemon, a throwaway PostgreSQL, and strict stand-ins for the providers.\n")
    settings = await stage.chat.settings()
    for who in PEOPLE.values():
        click.echo(f"  {who.name:<6}{words.describe_settings(who, settings[who.id])}")


def _heading(text: str) -> None:
    click.secho(f"\n{text}", bold=True, fg="cyan")


def _show(entry: Entry, *, with_bodies: bool = False) -> None:
    act = entry.act
    click.echo(f"\n  {click.style(act.headline, bold=True)}{f': {act.text}' if act.text else ''}")
    _show_lines(entry, with_bodies=with_bodies)


def _show_lines(entry: Entry, *, with_bodies: bool = False) -> None:
    if entry.inbox:
        by_type: dict[str, list[str]] = {}
        for user, type_ in entry.inbox.items():
            by_type.setdefault(type_, []).append(PEOPLE[user].name)
        _line("inbox", "green", "; ".join(f"{', '.join(by_type[t])} ({t})" for t in by_type))
    for receipt in entry.receipts_in_order:
        if receipt.user_id is None:
            _line(words.MEDIA[receipt.medium], "green", f"{receipt.title}, signed")
            continue
        name = PEOPLE[receipt.user_id].name
        _line(words.MEDIA[receipt.medium], "green", f"{name}: “{printable(receipt.title)}”")
        if with_bodies and receipt.medium != "email":
            for line in receipt.body.splitlines():
                excerpt = textwrap.shorten(printable(line), WIDTH - 16, placeholder="…")
                _line("", None, click.style(f"  {excerpt}", dim=True))
    skips = []
    for fate in entry.fates_in_order:
        name = PEOPLE[fate.user_id].name
        if fate.state == "skipped":
            skips.append(f"{name} ({fate.why})")
        else:
            _line(fate.state, "yellow", f"{name}: {words.describe_fate(fate, entry.act.call)}")
    if skips:
        _line("skipped", "yellow", ", ".join(skips))


def _line(label: str, colour: str | None, text: str) -> None:
    click.echo(f"    {click.style(f'{label:<10}', fg=colour)}{text}")


async def _explain(stage: Stage, config: Config, question: Question) -> None:
    report = await explain(stage.database, question, config)
    if not any(who["reason"] for who in report["recipients"]):
        raise script.DidNotArrive(f"explain gives no reason for skipping {question.user}")
    click.secho(f"    $ tocsin explain {question.event} --user {question.user}", dim=True)
    for line in click.unstyle(as_text(report)).splitlines():
        click.echo(textwrap.fill(line, WIDTH, initial_indent=" " * 4, subsequent_indent=" " * 8))


def _sum_up(stage: Stage) -> None:
    sandbox = stage.sandbox
    stand_ins: dict[str, StandIn[Any]] = {
        "web": sandbox.web_push,
        "android": sandbox.fcm,
        "ios": sandbox.apns,
        "email": sandbox.resend,
        "slack": sandbox.slack_api,
        "telegram": sandbox.telegram,
        "whatsapp": sandbox.twilio,
        "webhook": sandbox.webhooks,
    }
    for medium, stand_in in stand_ins.items():
        if stand_in.refused:
            raise script.DidNotArrive(f"{stand_in.name} refused one: {stand_in.refused[0].reason}")
        _line(words.MEDIA[medium], "green", f"{stand_in.accepted_count:>2}  {words.CHECKS[medium]}")
    click.echo("\nRun `tocsin demo` without --once to try it yourself in a browser.")
