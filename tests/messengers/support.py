"""One person in Slack and one in Telegram, so that each test checks both."""

import trio

from tests.support.database import PATIENCE

APP_URL = "https://app.example.org"
SETTLED = """
    select not exists (
        select from tocsin.events where finished_at is null or needs_purge
        union all select from tocsin.deliveries where finished_at is null
        union all select from tocsin.batches where due_at is not null and size > 0
    )"""


async def connect_both(app, sandbox):
    chats = sandbox.slack_api.team.member(), sandbox.telegram.chat()
    await app.call("set_contact", "sam", "slack", chats[0].address)
    await app.call("set_contact", "tia", "telegram", chats[1].address)
    return chats


async def showing(sandbox, chats, *wanted):
    """Waits until each chat has exactly these messages, each known by some of its words."""

    def fits(chat):
        pairs = zip(wanted, chat.texts, strict=False)
        return len(chat.texts) == len(wanted) and all(words in text for words, text in pairs)

    with trio.move_on_after(PATIENCE):
        for chat in chats:
            is_slack = chat.address.startswith("U")
            stand_in = sandbox.slack_api if is_slack else sandbox.telegram
            while not fits(chat):
                await stand_in.wait_for(stand_in.accepted_count + 1, timeout=2 * PATIENCE)
        return
    raise AssertionError(f"wanted {wanted}, but the chats show {[each.texts for each in chats]}")


async def endings(app, where="true"):
    await app.until(SETTLED)
    return await app.tuples(
        "select distinct medium, status, split_part(error, ':', 1) from tocsin.delivery_status"
        f" where {where} order by 1, 2, 3"
    )
