"""Slack: workspaces' own accounts, look-ups by email address, and its limits."""

from types import SimpleNamespace

import httpx
import pytest
import trio

from actors.delivery.provider import Context
from actors.media.messengers.provider import DirectMessage
from actors.media.slack.provider import SlackAccount, SlackApi
from actors.media.webhooks.posts.text import Post
from commands.sandbox import Error
from storage.records import Verdict
from tests.messengers.support import SETTLED, showing

CATALOG = """
[kinds.reset]
sensitive = true
in_app = [{ user = "user", title = "Your code is 1234" }]
"""


async def test_a_workspace_reaches_only_its_own_and_a_revoked_token_holds_it_alone(
    app, daemons, sandbox
):
    slack, email = sandbox.slack_api, "ana@example.org"
    teams = {"acme": slack.install(), "globex": slack.install()}
    acme, globex, ours = (each.member(email) for each in (*teams.values(), slack.team))
    bo = teams["acme"].member("bo@example.org")
    for workspace, team in teams.items():
        await app.call("set_account", workspace, "slack", slack.settings(team) | {"fallback": True})
        await app.call("set_contact", "ana", "slack", email, workspace)
    await app.call("set_contact", "ana", "slack", f"<@{ours.address}>")
    await app.call("set_contact", "bo", "slack", bo.email)  # Not one of Acme's contacts.
    await app.call("set_contact", "cy", "slack", "cy@example.org", "acme")  # Not in their Slack.
    await daemons.start(catalog=CATALOG)

    async def notify(title, workspace, users=("ana",)):
        payload = {"users": list(users), "title": title, "workspace": workspace}
        await app.send("notify", payload, dedup_key=title)

    await notify("Acme 1", "acme", ["ana", "bo", "cy"])
    await notify("Globex 1", "globex")
    await notify("Ours", None)
    await app.send("reset", {"user": "ana", "workspace": "acme"})
    await app.until(SETTLED)
    assert [each.texts for each in (acme, globex, ours, bo)] == [
        *(["Acme 1"], ["Globex 1"], ["Ours"], [])
    ]
    assert ("ana", "other_account") in await app.tuples("select user_id, reason from tocsin.skips")
    inactive = "select deactivated_reason from tocsin.contacts where user_id = 'cy'"
    assert await app.value(inactive) == "users_not_found"

    teams["acme"].is_revoked = True
    await notify("Acme 2", "acme")
    await app.until("select reason ~ 'token_revoked' from tocsin.accounts where workspace = 'acme'")
    looked_up = sum("lookupByEmail" in each.path for each in slack.requests)
    await notify("Globex 2", "globex")
    await app.call("retract", "Globex 1")
    await showing(sandbox, [globex], "Globex 2")
    assert sum("lookupByEmail" in each.path for each in slack.requests) == looked_up
    assert (acme.texts, ours.texts) == (["Acme 1"], ["Ours"])

    teams["acme"].is_revoked, teams["acme"].token = False, "xoxb-new"
    await app.call("set_account", "acme", "slack", {"bot_token": "xoxb-new"})
    await showing(sandbox, [acme], "Acme 1", "Acme 2")


async def test_an_address_that_the_operators_slack_lacks_is_still_reached_in_a_workspaces(
    app, daemons, sandbox
):
    slack, email = sandbox.slack_api, "ana@example.org"
    ana = (team := slack.install()).member(email)
    await app.call("set_contact", "ana", "slack", email)
    await app.call("set_contact", "ana", "slack", email, "acme")
    await daemons.start()
    await app.send("notify", {"user": "ana", "title": "Too soon", "workspace": "acme"})
    await app.until("select not bool_or(active) from tocsin.contacts")

    await app.call("set_account", "acme", "slack", slack.settings(team))
    active = "select workspace, active from tocsin.contacts order by 1"
    assert await app.tuples(active) == [("acme", True), (None, False)]
    for workspace in "acme", "globex":
        await app.send("notify", {"user": "ana", "title": workspace, "workspace": workspace})
    await showing(sandbox, [ana], "acme")
    await app.until(SETTLED)
    ends = "select status, error from tocsin.delivery_status order by id offset 1"
    assert await app.tuples(ends) == [("sent", None), ("cancelled", "suppressed")]


async def test_limits_spend_no_attempt_and_a_broadcast_lets_a_direct_message_by(
    app, daemons, sandbox
):
    slack = sandbox.slack_api
    slack.takes_member_ids = False
    crowd, ana = [slack.team.member() for _ in range(300)], slack.team.member()
    await app.execute(
        "select tocsin.set_contact('u' || id, 'slack', id), tocsin.add_to_group('crowd', 'u' || id)"
        " from unnest($1::text[]) id",
        [each.address for each in crowd],
    )
    await app.call("set_contact", "ana", "slack", ana.address)
    await daemons.start({"slack": {"rate": 2}})

    slack.inject(Error("ratelimited"), times=1, address=ana.address)
    await app.send("notify", {"group": "crowd", "title": "To all"})
    await slack.wait_for(1, timeout=30)
    for title in "First", "Second":
        await app.call("enqueue", "notify", {"user": "ana", "title": title})
    await showing(sandbox, [ana], "First", "Second")

    assert slack.accepted_count < len(crowd) / 2
    await app.until(
        "select count(*) from tocsin.delivery_status"
        " where user_id = 'ana' and status = 'sent' and attempts = 1",
        equals=2,
    )


def answering(response):
    """A function that sends by an account whose every call gets this, and a list of those calls."""
    calls = []

    async def call(request, leaving):
        calls.append(request)
        return response

    context = Context(network=SimpleNamespace(call=call), database=None)
    slack = SlackApi(SlackAccount(bot_token="xoxb-1"), context)
    post = Post("Hello", "")
    return lambda to: slack.send(DirectMessage(address=to, post=post), lambda: None), calls


@pytest.mark.parametrize(
    ("to", "response", "may_have_arrived"),
    [
        ("U012", httpx.Response(502), True),
        ("ana@example.org", httpx.Response(502), False),  # Only the look-up was tried.
        ("U012", httpx.Response(503), False),
        ("U012", httpx.Response(200, json={"ok": False, "error": "service_unavailable"}), False),
    ],
)
async def test_only_what_may_have_been_posted_counts_as_a_repeat(to, response, may_have_arrived):
    send, _ = answering(response)

    outcome = await send(to)

    assert (outcome.verdict, outcome.may_have_arrived) == (Verdict.RETRY, may_have_arrived)


async def test_nothing_is_posted_for_as_long_as_slack_asks(autojump_clock):
    send, calls = answering(httpx.Response(429, headers={"retry-after": "60"}))

    await send("U012")
    await trio.sleep(45)
    held = await send("U345")
    assert (held.verdict, held.retry_after, len(calls)) == (Verdict.DEFERRED, 15, 1)

    await trio.sleep(15)
    await send("U345")
    assert len(calls) == 2


async def test_the_case_of_an_email_address_does_not_matter(app):
    await app.call("set_contact", "ana", "slack", " Ana@Example.org")
    await app.call("set_contact", "ben", "slack", "U012AB3CD")

    stored = await app.column("select address from tocsin.contacts order by user_id")
    assert stored == ["ana@example.org", "U012AB3CD"]
    exported = await app.call("export_person", address="ANA@example.org")
    assert exported["users_with_address"] == ["ana"]
