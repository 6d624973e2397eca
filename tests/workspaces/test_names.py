"""What a key, message, channel or group means when it is named with no workspace, or is shared."""

import asyncpg
import pytest

from tests.support.api import as_user
from tests.support.batches import person
from tests.support.traffic import message, notified, purged, skipped

CATALOG = """
[kinds.invoice]
dedup_key = "invoice:{{ n }}"
[[kinds.invoice.in_app]]
user = "user"
title = "Invoice"
[[kinds.invoice.email]]
user = "user"
subject = "Invoice"
text = "Pay."

[kinds.comment]
channel = "issue:1"
[[kinds.comment.in_app]]
user = "user"
title = "Comment"
"""
INBOX = "select workspace from tocsin.inbox order by id"
HELLO = {"user": "ana", "title": "Hello"}
INVOICE = {"user": "ana", "n": 1}
A, B = {"workspace": "a"}, {"workspace": "b"}


def ambiguous():
    return pytest.raises(asyncpg.InvalidParameterValueError, match=r"several workspaces.*pass the")


async def two_generals(app):
    for workspace, reader in ("a", "bo"), ("b", "cy"):
        for user in "ana", reader:
            await app.call("set_member", "general", user, workspace=workspace)


async def test_a_key_means_the_one_with_no_workspace_or_else_the_only_one(app, daemons):
    await app.call("set_user", "ana", {})
    await daemons.start()
    for key, places in ("both", [{}, A]), ("only", [A]), ("several", [A, B]):
        for place in places:
            await app.send("notify", HELLO | place, dedup_key=key)

    for key in "both", "both", "only":
        await app.call("retract", key)
    with ambiguous():
        await app.call("retract", "several")
    assert await app.column(INBOX) == ["a", "a", "b"]

    await app.call("retract", "several", "a")
    await purged(app)
    with ambiguous():  # A retracted event still counts.
        await app.call("retract", "several")
    assert await app.column(INBOX) == ["a", "b"]


async def test_a_key_that_the_catalog_has_yet_to_give_is_retracted(app, sandbox, daemons):
    await person(app, "ana", sandbox)
    event = await app.call("enqueue", "invoice", INVOICE | A)
    await app.call("retract", "invoice:1")
    await daemons.start(catalog=CATALOG)

    assert (await app.finished(event))["status"] == "cancelled"
    assert (await app.send("invoice", INVOICE | B))["in_app"]["inserted"] == 1


async def test_if_it_turns_out_ambiguous_nothing_is_retracted_and_the_verdict_says_so(
    app, sandbox, daemons
):
    await app.call("set_user", "ana", {"email": "ana@example.org"})
    daemon = await daemons.start(catalog=CATALOG)
    await app.send("invoice", INVOICE | A)
    await app.delivered()
    await daemon.stop()
    await app.execute("update tocsin.deliveries set status = 'pending', finished_at = null")
    await app.call("enqueue", "invoice", INVOICE | B)
    await app.call("retract", "invoice:1")

    daemon = await daemons.start(catalog=CATALOG)
    await app.delivered()

    assert await app.column(INBOX) == ["a", "b"]
    assert await app.column("select status from tocsin.delivery_status") == ["sent"] * 2
    verdict = (await daemon.status())["verdict"]
    assert verdict["summary"] == "Nothing was retracted by a call that named no workspace."
    assert "'a' and 'b'" in verdict["troubles"][0]["detail"]
    await app.call("retract", "invoice:1", "b")
    assert (await daemon.status())["verdict"]["state"] == "ok"


async def test_an_ambiguous_channel_is_refused_by_every_call(app):
    await two_generals(app)
    hook = {"url": "https://example.org", "format": "slack", "channel": "general"}
    for call in [
        ("set_member", "general", "di"),
        ("remove_member", "general", "ana"),
        ("set_channel", "general", {"name": "General"}),
        ("delete_channel", "general"),
        ("set_webhook", "hook", hook),
    ]:
        with ambiguous():
            await app.call(*call)
    assert await app.value("select count(*) from tocsin.members") == 4


@pytest.mark.parametrize("isolation", ["read committed", "serializable"])
async def test_a_chat_event_finds_its_workspace_or_fails(app, daemons, isolation):
    await two_generals(app)
    await app.channel("sales", ["ana", "di"], **B)
    await app.execute(f"set default_transaction_isolation = '{isolation}'")
    await daemons.start()
    await app.send("channel_message", message("Of a", 1, **A))
    await app.send("channel_message", message("Of b", 1, channel="sales"))
    await app.send("channel_message", message("Only of a", 2, **A))

    for kind, payload in [
        ("channel_message", message("Lost", 3)),
        ("message_edited", {"message_id": 1, "text": "Lost"}),
        ("reaction", {"message_id": 1, "sender": "di", "reaction": "+1"}),
    ]:
        failed = await app.send(kind, payload)
        assert failed["status"] == "failed"
        assert "pass the one that you mean as 'workspace'" in failed["error"]
    await app.send("message_edited", {"message_id": 1, "channel": "sales", "text": "Edited in b"})
    await app.send("message_edited", {"message_id": 2, "text": "Edited in a"})

    assert await app.tuples("select user_id, workspace, body from tocsin.inbox order by id") == [
        ("bo", "a", "Of a"),
        ("di", "b", "Edited in b"),
        ("bo", "a", "Edited in a"),
    ]
    with ambiguous():
        await app.call("retract", "message:1")


async def test_marking_a_channel_read_never_guesses(app, daemons):
    await two_generals(app)
    await daemons.start()
    for place, sender in (A, "bo"), (B, "cy"):
        await app.send("channel_message", message(sender=sender, **place))
    await app.send("channel_message", message(message_id=2, **A))

    with ambiguous():
        await app.call("mark_read", "ana", channel="general")
    assert await app.call("mark_read", "bo", channel="general") == 1
    assert await app.call("mark_read", "ana", channel="general", **B) == 1


async def test_marking_a_shared_channel_read_covers_each_workspace_that_uses_it(app, daemons):
    for workspace in None, "a":
        await app.call("set_member", "issue:1", "ana", workspace=workspace)
    await daemons.start(catalog=CATALOG)
    for place in {}, A, B:
        await app.send("comment", {"user": "ana"} | place)

    assert await app.call("mark_read", "ana", channel="issue:1") == 2
    assert await app.column("select workspace from tocsin.inbox where read_at is null") == ["a"]


async def test_a_kinds_ambiguous_channel_fails_its_event_and_its_dry_run(app, daemons):
    for workspace in "a", "b":
        await app.call("set_member", "issue:1", "ana", workspace=workspace)
    daemon = await daemons.start(catalog=CATALOG)

    failed = await app.send("comment", {"user": "ana"})
    foreseen = await daemon.command("send", "comment", '{"user": "ana"}', "--dry-run", check=False)

    assert "several workspaces" in failed["error"]
    assert failed["error"] in foreseen.stderr


async def test_a_reply_to_a_pruned_message_stays_in_its_workspace(app, daemons):
    await two_generals(app)
    await daemons.start()
    for place, sender in (A, "bo"), (B, "cy"):
        await app.send("channel_message", message(sender=sender, **place))
    await app.execute("update tocsin.events set finished_at = now() - interval '1 year'")
    await app.until("select count(*) from tocsin.event_status", equals=0)

    reply = {"parent_id": "m1", "message_id": "m2", "sender": "ana", "text": "Yes"}
    assert (await app.send("thread_reply", reply))["status"] == "failed"
    assert await notified(app, await app.send("thread_reply", reply | B)) == {"cy": "thread_reply"}


async def test_retracting_a_pruned_message_finds_its_reactions_and_never_guesses(app, daemons):
    await two_generals(app)
    await daemons.start()
    for message_id in "only", "both":
        await app.send("channel_message", message(message_id=message_id, **A))
    await app.execute("update tocsin.events set finished_at = now() - interval '1 year'")
    await app.until("select count(*) from tocsin.event_status", equals=0)
    await app.send("reaction", {"message_id": "only", "sender": "bo", "reaction": "+1"})
    await app.send("channel_message", message(message_id="both", **B))
    assert await app.column(INBOX) == ["a", "b"]

    await app.call("retract", "message:only")
    await purged(app)
    assert await app.column(INBOX) == ["b"]
    with ambiguous():
        await app.call("retract", "message:both")


async def test_a_workspace_adopts_a_shared_channel_with_its_members_and_threads(app, daemons):
    await app.channel("general", ["ana", "bo"])
    await daemons.start()
    await app.send("channel_message", message())

    await app.call("set_channel", "general", A)
    await app.call("set_channel", "general", B)

    assert sorted(await app.tuples("select id, workspace from tocsin.channels")) == [
        ("general", "a"),
        ("general", "b"),
    ]
    people = await app.tuples("select workspace, user_id from tocsin.workspace_users order by 2")
    assert people == [("a", "ana"), ("a", "bo")]
    reply = {"parent_id": "m1", "message_id": "m2", "sender": "bo", "text": "Yes"}
    assert await notified(app, await app.send("thread_reply", reply)) == {"ana": "thread_reply"}
    assert await app.column(INBOX) == [None, "a"]


async def test_an_event_that_came_before_its_channel_gets_the_channels_workspace(app, daemons):
    await daemons.start()
    later = "select tocsin.enqueue('channel_message', $1, run_at => now() + interval '1 day')"
    event = await app.value(later, message())
    await app.until("select not bool_or(needs_label) from tocsin.events")
    await app.channel("general", ["ana", "bo"], **A)

    await app.execute("update tocsin.events set due_at = now(), run_at = now()")

    await app.finished(event)
    assert await app.column(INBOX) == ["a"]


async def test_a_shared_group_serves_a_workspace_until_it_has_had_its_own(app, daemons):
    await app.call("add_to_group", "admins", "ana")
    await app.call("add_to_group", "admins", "bo", "a")
    await daemons.start()

    async def admins(place):
        return [
            *await notified(
                app, await app.send("notify", {"group": "admins", "title": "Hi"} | place)
            )
        ]

    assert [await admins(place) for place in ({}, A, B)] == [["ana"], ["bo"], ["ana"]]
    await app.call("remove_from_group", "admins", "bo", "a")
    assert await admins(A) == []
    await app.call("delete_workspace", "a")
    assert await admins(A) == []
    assert await app.tuples("select * from tocsin.groups") == [("admins", None, "ana")]


async def test_a_shared_mute_applies_until_the_workspace_has_had_its_own_channel(app, daemons):
    await app.call("set_member", "issue:1", "ana", {"is_muted": True})
    await app.call("set_member", "issue:1", "bo", workspace="a")
    await daemons.start(catalog=CATALOG)

    async def reasons(place):
        return await skipped(app, await app.send("comment", {"user": "ana"} | place))

    assert [await reasons(place) for place in (A, B)] == [{}, {"ana": "muted"}]
    await app.call("delete_channel", "issue:1", "a")
    assert await reasons(A) == {}

    await app.send("comment", {"user": "bo"} | B)
    await app.call("delete_channel", "issue:1")
    await purged(app)
    assert await app.column(INBOX) == ["a"]


async def test_a_kinds_channel_that_was_never_made_is_deleted_in_one_workspace(app, daemons):
    await app.call("set_user", "ana", {})
    await daemons.start(catalog=CATALOG)
    for place in A, B:
        await app.send("comment", {"user": "ana"} | place)

    with ambiguous():
        await app.call("delete_channel", "issue:1")
    await app.call("delete_channel", "issue:1", "a")
    await purged(app)
    assert await app.column(INBOX) == ["b"]
    await app.call("delete_channel", "issue:1")
    await purged(app)
    assert await app.column(INBOX) == []


async def test_a_deleted_workspaces_names_do_not_stand_in_anothers_way(app, daemons):
    await two_generals(app)
    await daemons.start()
    for place in A, B:
        await app.send("channel_message", message(**place))
    await app.call("delete_workspace", "a")
    await purged(app)

    await app.send("message_edited", {"message_id": "m1", "text": "Edited"})
    assert await app.column("select body from tocsin.inbox") == ["Edited"]
    await app.call("retract", "message:m1")
    assert await app.column(INBOX) == []


async def test_each_route_takes_the_workspace(app, served):
    for workspace in "a", "b":
        for path in "channels/general/members/ana", "groups/admins/members/ana":
            assert (
                await served.put(f"/v1/{path}?workspace={workspace}", json={})
            ).status_code == 204
        await app.send("notify", HELLO | {"workspace": workspace}, dedup_key="k")

    mute = {"json": {"is_muted": True}, "headers": as_user("ana")}
    for refused in [
        await served.post("/v1/retract", json={"dedup_key": "k"}),
        await served.delete("/v1/channels/general"),
        await served.patch("/v1/me/channels/general", **mute),
    ]:
        assert (refused.status_code, "several workspaces" in refused.text) == (422, True)
    await served.patch("/v1/me/channels/general?workspace=b", **mute)
    await served.post("/v1/retract?workspace=a", json={"dedup_key": "k"})
    for path in "channels/general/members/ana", "groups/admins/members/ana", "channels/general":
        await served.delete(f"/v1/{path}?workspace=a")

    assert await app.tuples("select workspace, is_muted from tocsin.members") == [("b", True)]
    for view in "inbox", "groups", "channels":
        assert await app.column(f"select workspace from tocsin.{view}") == ["b"]
    await served.delete("/v1/workspaces/b/users/ana")
    assert await app.column("select workspace from tocsin.workspace_users") == ["a"]


async def test_a_user_mutes_a_shared_channel_from_a_workspace_unless_limited_to_it(app, served):
    await app.call("set_member", "general", "ana")
    for claims, status in ({"tocsin_workspace": "a"}, 404), ({}, 204):
        mute = {"json": {"is_muted": True}, "headers": as_user("ana", **claims)}
        reply = await served.patch("/v1/me/channels/general?workspace=a", **mute)
        assert reply.status_code == status
    assert await app.tuples("select workspace, is_muted from tocsin.members") == [(None, True)]


async def test_a_webhook_follows_its_workspace_from_the_shared_channel(app, sandbox, daemons):
    await app.channel("general", ["ana"])
    hook = sandbox.webhooks.endpoint()
    fields = {"url": hook.url, "secret": hook.secret, "channel": "general"}
    await app.call("set_webhook", "hook", fields | A)
    await app.call("set_member", "general", "ana", workspace="a")
    await daemons.start()

    for place in B, A:
        await app.send("channel_message", message(**place))
    await app.delivered()

    assert [call.json["data"]["workspace"] for call in sandbox.webhooks.accepted] == ["a"]
