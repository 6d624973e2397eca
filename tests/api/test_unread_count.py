"""The count takes short cuts, and must always equal a count of the public view."""

import itertools

import pytest

from storage.api import inbox
from tests.support.api import fill_inbox, write_inbox

WORKSPACES = [None, "acme", "other"]
IN_THE_VIEW = """select count(*) from tocsin.inbox
    where user_id = 'ana' and read_at is null and ($1::text is null or workspace = $1)"""
ERASURES = [
    "select tocsin.retract('key')",
    "select tocsin.retract('key'), tocsin.retract('key'), tocsin.retract('of nothing')",
    "select tocsin.retract('message:edited')",
    "select tocsin.retract('message:liked')",
    "select tocsin.delete_user('ben')",
    "select tocsin.delete_channel('general', 'acme')",
    "select tocsin.set_channel('general', '{}'), tocsin.delete_channel('general')",
    "select tocsin.delete_user('ana')",
    "update tocsin.events set status = 'cancelled', needs_purge = true where dedup_key = 'key'",
]
SUBJECTS = {
    "key": "sender = null",
    "edit": "kind = 'message_edited', message_id = 'edited'",
    "reaction": "kind = 'reaction', message_id = 'liked', parent_id = 'liked'",
    "from ben": "sender = 'ben'",
    "in general": "channel = 'general'",
}


async def write_one_of_each(app):
    for workspace, (title, change) in itertools.product(WORKSPACES, SUBJECTS.items()):
        await write_inbox(app, ["ana", "bob"], title, workspace=workspace)
        await app.execute(f"update tocsin.events set {change} where dedup_key = $1", title)


@pytest.mark.parametrize("others", [0, 100], ids=["from the user", "from the events"])
@pytest.mark.parametrize("erasure", ERASURES)
async def test_the_count_leaves_out_what_is_withdrawn(database, app, erasure, others):
    await write_one_of_each(app)
    await app.call("mark_read", "ana", workspace="other")
    await write_one_of_each(app)
    await write_one_of_each(app)
    for workspace in WORKSPACES:
        await fill_inbox(app, "ana", others, workspace=workspace)
    await app.execute(
        "select tocsin.retract('spare' || n) from generate_series(1, $1) n", 0 if others else 100
    )
    before = await inbox.unread(database, "ana", None)

    await app.execute(erasure)
    await write_one_of_each(app)  # An erasure does not cover what comes after it.

    assert await inbox.unread(database, "ana", None) < before + len(WORKSPACES) * len(SUBJECTS)
    for workspace in WORKSPACES:
        expected = await app.value(IN_THE_VIEW, workspace)
        assert await inbox.unread(database, "ana", workspace) == expected


@pytest.mark.parametrize("others", [0, 10], ids=["from the user", "from the channel"])
async def test_marking_a_channel_marks_only_that(app, others):
    await fill_inbox(app, "ana", others)
    await fill_inbox(app, "bob", 5, channel="general")
    await write_inbox(app, "ana", channel="random")
    wanted = await write_inbox(app, "ana", channel="general")
    assert await app.call("mark_read", "ana", channel="general") == 1
    assert await app.column("select id from tocsin.inbox where read_at is not null") == wanted


async def test_fan_out_gives_each_row_its_workspace(app, daemons):
    await daemons.start()
    await app.call("set_user", "ana", {})
    await app.send("notify", {"user": "ana", "title": "Hi", "workspace": "acme"})
    await app.send("notify", {"user": "ana", "title": "Hi"})
    assert await app.column("select workspace from tocsin.notifications order by id") == [
        "acme",
        "",
    ]
