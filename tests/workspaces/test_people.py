"""Who belongs to a workspace, and what becomes of someone who leaves."""

import pytest

from commands.sandbox import Answer
from tests.support.api import as_user
from tests.support.batches import person
from tests.support.daemon import tocsin
from tests.support.traffic import message, notified, quiet_now, skipped

CATALOG = """
[kinds.comment]
channel = "general"
category = "comments"
[[kinds.comment.in_app]]
user = "user"
title = "Comment"
[[kinds.comment.email]]
user = "user"
delay = 3600
subject = "{{ workspace }}"
text = "Read it."

[kinds.reset]
critical = true
[[kinds.reset.in_app]]
user = "user"
title = "Reset"
"""
A, B = {"workspace": "a"}, {"workspace": "b"}
EVERYONE = {"group": "everyone", "title": "Hello"}
LEAVING = {"remove_member": ("general", "bo", "a"), "remove_from_workspace": ("a", "bo")}
TIME_PASSES = """
    update tocsin.batches set due_at = now(), ready_at = now() where due_at is not null;
    update tocsin.batches set ready_at = now() - interval '2 days' where purpose = 'digest';
    update tocsin.deliveries set due_at = now() where status = 'pending'"""


async def test_everyone_is_those_whom_the_application_has_named_there(app, served):
    await app.call("set_user", "named", {}, "a")
    await app.call("set_member", "general", "member", workspace="a")
    await app.call("add_to_group", "admins", "admin", "a")
    await app.call("set_user", "stranger", {}, "b")
    await app.call("set_preferences", "chooser", {"push": False}, "a")
    limited = as_user("caller", tocsin_workspace="a")
    saved = await served.patch("/v1/me/preferences", json={"timezone": "UTC"}, headers=limited)
    assert saved.is_success

    reached = await notified(app, await app.send("notify", EVERYONE | A))

    assert reached.keys() == {"named", "member", "admin"}
    assert len(await notified(app, await app.send("notify", EVERYONE))) == 6
    failed = await app.send("notify", EVERYONE | {"workspace": "typo"})
    assert failed["status"] == "failed"
    assert "the workspace 'typo', and it has none" in failed["error"]


async def test_someone_removed_is_skipped_until_the_application_puts_them_back(app, served):
    for workspace in "a", "b":
        await app.call("set_member", "general", "bo", workspace=workspace)
        await app.call("add_to_group", "admins", "bo", workspace)
    named = {"user": "bo", "title": "Hello"}
    await app.send("notify", named | A)

    await app.call("remove_from_workspace", "a", "bo")

    for view in "members", "groups", "workspace_users":
        assert await app.column(f"select workspace from tocsin.{view}") == ["b"]
    limited = as_user("bo", tocsin_workspace="a")
    await served.patch("/v1/me/preferences", json={"timezone": "UTC"}, headers=limited)
    assert await skipped(app, await app.send("notify", named | A)) == {"bo": "not_member"}
    assert await notified(app, await app.send("notify", named | B)) == {"bo": "notify"}
    await app.call("set_user", "bo", {}, "a")
    await app.send("notify", named | A)
    assert await app.column("select workspace from tocsin.inbox order by id") == ["a", "b", "a"]


@pytest.mark.parametrize("how", LEAVING)
@pytest.mark.parametrize(
    "wants", [{}, quiet_now("hold"), {"media": {"comments": {"email": "daily"}}}], ids=str
)
async def test_nothing_that_was_waiting_goes_even_if_they_come_back(
    app, sandbox, daemons, how, wants
):
    await person(app, "bo", sandbox)
    await app.call("set_preferences", "bo", wants)
    sandbox.web_push.inject(Answer(503, headers={"retry-after": "3600"}))
    await daemons.start(catalog=CATALOG)
    events = {}
    for workspace in "a", "b":
        await app.call("set_member", "general", "bo", workspace=workspace)
        events[workspace] = await app.send("comment", {"user": "bo", "workspace": workspace})
    await app.until("select not exists (select from tocsin.deliveries where error is null)")

    await app.call(how, *LEAVING[how])
    await app.call("set_member", "general", "bo", workspace="a")

    sandbox.clear_faults()
    await app.call("set_preferences", "bo", {"quiet_hours": None})
    await app.until("select not exists (select from tocsin.hold_reviews)")
    await app.execute(TIME_PASSES)
    await app.until("select not exists (select from tocsin.batches where due_at is not null)")
    await app.delivered()
    sent = "select event_id, medium from tocsin.delivery_status where status = 'sent' order by 2"
    assert await app.tuples(sent) == [(events["b"]["id"], medium) for medium in ("email", "web")]
    reasons = await app.column(
        "select reason from tocsin.skips where event_id = $1", events["a"]["id"]
    )
    assert "not_member" in reasons
    assert await app.value("select count(*) from tocsin.inbox") == 2


@pytest.mark.parametrize("is_shared", [True, False])
async def test_leaving_a_channel_stops_mail_with_no_workspace_only_if_that_meant_it(
    app, sandbox, daemons, is_shared
):
    await app.call("set_user", "bo", {"email": "bo@example.org"})
    for workspace in [None, "a"] if is_shared else ["a"]:
        await app.call("set_member", "general", "bo", workspace=workspace)
    mail = {"user": "bo", "channel": "general", "title": "Hello", "email": True}
    event = await app.call("enqueue", "notify", mail)
    await app.call("remove_member", "general", "bo", "a")

    await daemons.start()
    await app.finished(event)
    await app.delivered()

    statuses = await app.column("select status from tocsin.delivery_status")
    assert statuses == ["sent" if is_shared else "cancelled"]


async def test_a_farewell_after_leaving_a_channel_goes(app, sandbox, daemons):
    await app.call("set_user", "bo", {"email": "bo@example.org"})
    await app.call("set_member", "general", "bo", workspace="a")
    await daemons.start()
    farewell = {"user": "bo", "channel": "general", "title": "Goodbye", "email": True}
    async with app.transaction() as transaction:
        await transaction.call("remove_member", "general", "bo")
        await transaction.call("enqueue", "notify", farewell | A)
    await sandbox.resend.wait_for(1)


@pytest.mark.parametrize("how", LEAVING)
async def test_they_see_no_later_edit_until_they_are_back(app, served, how):
    await app.channel("general", ["ana", "bo", "cy"], **A)
    await app.send("channel_message", message("Before", url="/1", data={"v": 1}))
    rows = "select user_id, body, url, data from tocsin.inbox where message_id = 'm1' order by 1"

    async def edit(number):
        fields = {"text": f"Edit {number}", "url": f"/{number}", "data": {"v": number}}
        await app.send("message_edited", fields | {"message_id": "m1"})
        return tuple(fields.values())

    async with served.follow("bo") as stream:
        await app.call(how, *LEAVING[how])
        for number in 2, 3:
            edited = await edit(number)
            assert await app.tuples(rows) == [("bo", "Before", "/1", {"v": 1}), ("cy", *edited)]
        [listed] = (await served.get("/v1/me/inbox", headers=as_user("bo"))).json()["items"]
        assert (listed["body"], listed["data"]) == ("Before", {"v": 1})
        await app.send("notify", {"user": "bo", "title": "Elsewhere"})
        assert (await stream.expect("notification")).data["title"] == "Elsewhere"

    await app.call("set_member", "general", "bo")
    edited = await edit(4)
    assert await app.tuples(rows) == [("bo", *edited), ("cy", *edited)]


async def test_only_critical_kinds_reach_someone_inactive(app, sandbox, daemons):
    await person(app, "bo", sandbox)
    sandbox.web_push.inject(Answer(503, headers={"retry-after": "3600"}), times=1)
    daemon = await daemons.start(catalog=CATALOG)
    await app.send("notify", {"user": "bo", "title": "Queued"})
    await app.until("select count(*) from tocsin.delivery_attempts", equals=1)

    await app.call("set_user", "bo", {"is_active": False})

    queued = await app.tuples("select status, error from tocsin.delivery_status")
    assert queued == [("cancelled", "inactive")]
    assert await skipped(app, await app.send("comment", {"user": "bo"} | A)) == {"bo": "inactive"}
    await app.send("reset", {"user": "bo"})
    await sandbox.web_push.wait_for(1)
    assert await app.tuples("select id, is_active from tocsin.users") == [("bo", False)]
    assert "not active" in (await daemon.command("explain", "--user", "bo")).stdout


async def test_doctor_names_shared_keys_and_workspaces_without_people(app, daemons):
    await app.call("set_user", "ana", {}, "a")
    for place in A, B:
        await app.call("enqueue", "notify", {"user": "ana", "title": "Hi"} | place, "invoice:1")

    said = (await tocsin("doctor", "--config", daemons.configure(), check=False)).stdout

    assert "several workspaces have 1 dedup key" in said
    assert "`everyone` would fail in 'b', for want of people" in said
