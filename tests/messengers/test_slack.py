"""Slack: workspaces' own accounts, look-ups by email address, and its limits."""

from commands.sandbox import Error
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
