"""The sample traffic, and what has to come of it."""

from collections.abc import Callable

import click
import trio

from commands.demo.cast import PEOPLE
from commands.demo.chat import Act
from commands.demo.feed import Entry
from commands.demo.stage import Stage

PATIENCE = 30.0
# The views give no signal when they change.
LOOK_INTERVAL = 0.05

ADA, BEN, CLEO, DARA = PEOPLE.values()


class DidNotArrive(click.ClickException):
    pass


async def converse(stage: Stage, show: Callable[[Entry], object]) -> list[Entry]:
    chat, entries = stage.chat, []

    async def play(act: Act, *wanted: str) -> None:
        entries.append(await outcome(stage, act, *wanted, "webhook"))
        show(entries[-1])

    await play(
        await chat.post(ADA, "Release 2.4 is ready for review."),
        *("cleo channel_message", "cleo ios", "cleo slack", "dara held"),
        *("ada self", "ben mentions_only"),
    )
    [first] = await chat.messages()
    await play(
        await chat.post(CLEO, "@ben could you check the migration?"),
        *("ben mention", "ben android", "ben telegram", "ada web", "dara held"),
    )
    await play(
        await chat.post(BEN, "Looks fine. I’ll deploy after lunch."),
        *("cleo keyword", "cleo ios", "cleo slack", "ada web", "dara held"),
    )
    await play(
        await chat.reply(CLEO, first["id"], "The release notes are done too."),
        *("ada thread_reply", "ada web", "dara not_in_audience"),
    )
    await play(
        await chat.react(BEN, first["id"], "🎉"),
        *("ada reaction", "ada web", "cleo category_off", "dara held"),
    )
    return entries


async def pay_invoice(stage: Stage) -> Entry:
    act = await stage.chat.pay_invoice(ADA)
    wanted = "ada invoice.paid", "ada web", "ada email", "ada whatsapp", "webhook"
    return await outcome(stage, act, *wanted)


async def place_orders(stage: Stage) -> Entry:
    act = await stage.chat.place_orders(ADA)
    return await outcome(stage, act, "ada order.placed", "ada web", "ada email")


async def correct_release(stage: Stage) -> Entry:
    first, *_ = await stage.chat.messages()
    await outcome(
        stage, await stage.chat.edit(ADA, first["id"], "Release 2.5 is ready."), "webhook"
    )
    return await follow_up(stage, "revision", "cleo slack")


async def outcome(stage: Stage, act: Act, *wanted: str) -> Entry:
    """Adds the act to the feed, and waits until all that is `wanted` has come of it."""
    entry = stage.feed.add(act)
    return await _wait(stage, lambda each: each is entry, set(wanted), f"“{act.headline}”")


async def follow_up(stage: Stage, call: str, *wanted: str) -> Entry:
    """Waits for what Tocsin sends of its own accord: a "summary", "digest" or "revision"."""
    return await _wait(stage, lambda each: each.act.call == call, set(wanted), f"the {call}")


async def _wait(stage: Stage, fits: Callable[[Entry], bool], wanted: set[str], name: str) -> Entry:
    missing = wanted
    with trio.move_on_after(PATIENCE):
        while True:
            for entry in filter(fits, await stage.feed.read()):
                if not (missing := wanted - _facts(entry)):
                    return entry
            await trio.sleep(LOOK_INTERVAL)
    lines = [f"after {PATIENCE:g} s, {name} still lacks: {', '.join(sorted(missing))}"]
    for stand_in in stage.sandbox.stand_ins:
        lines += [f"{stand_in.name} refused one: {each.reason}" for each in stand_in.refused[-1:]]
    raise DidNotArrive("\n".join(lines))


def _facts(entry: Entry) -> set[str]:
    """Each is a user with a notification type, a reason, a medium or "held"."""
    pairs = [
        *entry.inbox.items(),
        *((each.user_id, "held" if each.state == "held" else each.why) for each in entry.fates),
        *((receipt.user_id, receipt.medium) for receipt in entry.receipts),
    ]
    return {" ".join(filter(None, pair)) for pair in pairs}
