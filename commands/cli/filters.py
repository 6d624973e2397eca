"""The options that narrow down `explain`, `retry`, `cancel` and `revive`, and what they matched."""

import functools
import textwrap
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import click
from attrs import evolve

from actors.media import MEDIA
from actors.media.medium import Medium
from actors.rules.text.phrasing import counted
from commands.cli.options import AGE, Callback
from commands.cli.terminal import printable, table
from storage.operations.recovery import Filter, Group

MOST_GROUPS = 20
EVENT_ID = click.IntRange(1, 2**63 - 1)


def _text(value: str) -> str:
    """An empty value is most often a shell variable that was not set, and would match all."""
    if not value.strip():
        raise ValueError("it is empty")
    try:
        value.encode()
    except UnicodeEncodeError:
        raise ValueError("it is not valid UTF-8") from None
    return value


TEXT = click.types.FuncParamType(_text)
TEXT.name = "text"


def medium_choices(media: Iterable[type[Medium]]) -> dict[str, list[str]]:
    """What `--medium` may name, a medium or one of its platforms, and the platforms that means."""
    choices = {}
    for medium in media:
        choices[medium.name] = list(medium.platforms)
        choices |= {platform: [platform] for platform in medium.platforms}
    return choices


def with_filter(media: Mapping[str, Sequence[str]], medium_help: str) -> Callback:
    """Passes the filtering options as one `Filter`, `only`, and adds `--dry-run`."""

    def decorate(function: Callback) -> Callback:
        @click.option("--since", type=AGE, help="Only what is this recent: 15m, 2h, 7d.")
        @click.option("--kind", type=TEXT, help="Only what came of an event of this kind.")
        @click.option("--medium", type=click.Choice(media, case_sensitive=False), help=medium_help)
        @click.option("--reason", type=TEXT, help="Only if the reason has this text, in any case.")
        @click.option("--dry-run", is_flag=True, help="Show what would be done, and do nothing.")
        @functools.wraps(function)
        def callback(
            since: Any, kind: str | None, medium: str | None, reason: str | None, **rest: Any
        ) -> Any:
            only = Filter(
                since=since,
                kind=kind and kind.strip(),
                platforms=media[medium] if medium else None,
                reason=reason and reason.strip(),
            )
            return function(only=only, **rest)

        return callback

    return decorate


def with_send_filter(function: Callback) -> Callback:
    """`with_filter` for events and their sends, which can also be chosen by id and workspace."""

    @click.option("--event", type=EVENT_ID, metavar="ID", help="Only this event and its sends.")
    @click.option("--workspace", type=TEXT, help="Only what is in this workspace.")
    @functools.wraps(function)
    def callback(only: Filter, event: int | None, workspace: str | None, **rest: Any) -> Any:
        only = evolve(only, event=event, workspace=workspace and workspace.strip())
        return function(only=only, **rest)

    help_ = "Only sends by this medium, and no events."
    decorated: Callback = with_filter(medium_choices(MEDIA), help_)(callback)
    return decorated


def echo_counts(
    groups: Counter[Group],
    sentence: str,
    one: str,
    many: str,
    heading: str,
    obstacles: Mapping[str, str],
) -> None:
    """Says how many were dealt with, in `sentence`, and why any others were left alone."""
    done = Counter({group: count for group, count in groups.items() if not group.obstacle})
    click.echo(sentence.format(counted(done.total(), one, many)))
    echo_groups(done, heading)
    skipped = Counter[str]()
    for group, count in groups.items():
        if group.obstacle:
            skipped[group.obstacle] += count
    for obstacle, count in skipped.most_common():
        click.secho(f"Skipped {counted(count, one, many)}: {obstacles[obstacle]}.", fg="yellow")


def echo_groups(groups: Counter[Group], heading: str) -> None:
    rows = [
        [f"{count:,}", printable(group.what), printable((group.reason or "")[:200])]
        for group, count in groups.most_common(MOST_GROUPS)
    ]
    if rest := groups.most_common()[MOST_GROUPS:]:
        rows.append([f"{sum(count for _, count in rest):,}", "others", ""])
    if rows:
        click.echo(textwrap.indent(table(["Count", heading, "Reason"], rows), "  "))
