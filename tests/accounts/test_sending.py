"""A workspace's messages go by its own account, which can harm nobody else."""

import httpx
import trio

from commands.sandbox.faults import Answer, Error, Hang
from tests.sms.support import HOOK, HTTP, number, tell, text
from tests.support.api import AS_SERVER, Client, as_user

CATALOG = """
[kinds.reset]
sensitive = true
[[kinds.reset.email]]
user = "user"
subject = "reset"
text = "Your code is 1234."

[kinds.delayed]
sensitive = true
email = [{ user = "user", subject = "delayed", text = "Your code is 1234.", delay = 1 }]

[kinds.ticket]
sensitive = true
workspace_account = true
[[kinds.ticket.email]]
user = "user"
subject = "ticket"
text = "Your ticket."
"""
STATE = "select state from tocsin.accounts where workspace = $1"
ENDED = "select status in ('sent', 'failed') from tocsin.delivery_status where event_id = $1"
ENDING = "select status, provider from tocsin.delivery_status where event_id = $1"
OURS, THEIRS = "notifications@example.org", "help@acme.example"


def mail(app, title, workspace, user="ana"):
    return app.call("enqueue", "notify", notice(title, workspace, user))


def notice(title, workspace, user="ana"):
    return {"user": user, "title": title, "email": True, "workspace": workspace}


async def ending(app, event):
    await app.until(ENDED, event)
    return (await app.tuples(ENDING, event))[0]


async def test_a_workspaces_mail_goes_by_its_own_server(app, sandbox, daemons):
    def of_kind(kind):
        return app.call("enqueue", kind, {"user": "ana", "workspace": "acme"})

    sandbox.resend.domains.add("acme.example")
    daemon = await daemons.start(HTTP, catalog=CATALOG)
    api = httpx.AsyncClient(base_url=daemon.url, headers=AS_SERVER, trust_env=False)
    route, password = "/v1/workspaces/acme/accounts/smtp", sandbox.smtp.password
    for name in "ana", "bob":
        await app.call("set_user", name, {"email": f"{name}@example.org"})
    await app.call("set_workspace", "acme", {"email_from": THEIRS})
    async with api:
        assert (await api.post(f"{route}/check")).status_code == 404
        assert (await api.put(route, json={"url": sandbox.smtp.url})).status_code == 204
        assert await app.value(STATE, "acme") == "unchecked"
        assert (await api.post(f"{route}/check")).json()["state"] == "ok"
        assert sandbox.smtp.accepted == []

        assert await ending(app, await mail(app, "own", "acme")) == ("sent", "smtp")
        assert await ending(app, await of_kind("ticket")) == ("sent", "smtp")
        assert await ending(app, await mail(app, "other", "other")) == ("sent", "resend")

        # What its server says of an address holds in its workspace alone.
        sandbox.smtp.inject(Error("no_such_user"), address="bob@example.org")
        assert await ending(app, await mail(app, "gone", "acme", "bob")) == ("failed", "smtp")
        skipped = await app.send("notify", notice("skipped", "acme", "bob"))
        reasons = "select reason from tocsin.skips where event_id = $1 and reason <> 'no_device'"
        assert await app.column(reasons, skipped["id"]) == ["suppressed"]
        told = (await daemon.command("explain", "--user", "bob")).stdout
        assert "bob@example.org is suppressed in the workspace acme" in told
        assert await ending(app, await mail(app, "bob", "other", "bob")) == ("sent", "resend")

        # A server that refuses, and quotes the password, holds its own mail and no password reset.
        sandbox.smtp.inject(Answer(535, f"5.7.8 {password} is wrong for ana@example.org"))
        held = await mail(app, "held", "acme")
        await app.until(STATE, "acme", equals="paused")
        assert await ending(app, await of_kind("reset")) == ("sent", "resend")
        assert (await daemon.status())["providers"]["resend"]["state"] == "ok"
        assert "smtp account is paused" in (await daemon.command("explain", str(held))).stdout
        reason = await app.value("select reason from tocsin.accounts")
        assert reason.endswith("5.7.8 … is wrong for …")
        assert await app.value(ENDED, held) is False

        assert (await api.put(route, json={"fallback": True})).status_code == 204
        assert await ending(app, held) == ("sent", "resend")
        assert (await api.delete(route)).status_code == 204
        assert await ending(app, await mail(app, "after", "acme")) == ("sent", "resend")

    assert {e.subject: e.sender for e in sandbox.smtp.accepted} == {"own": THEIRS, "ticket": THEIRS}
    senders = {
        e.subject: e.json["from"].rpartition("<")[2].strip(">") for e in sandbox.resend.accepted
    }
    assert senders == dict.fromkeys(("other", "bob", "reset", "held"), OURS) | {"after": THEIRS}
    assert password not in f"{daemon.logs} {await app.dump()}"


async def test_a_tenants_hook_reaches_only_its_own_workspace(app, sandbox, daemons):
    """The operator has no Twilio. Both use one Resend, so the tenant knows the operator's ids."""
    twilio = sandbox.configuration()["sms"]["twilio"]
    await app.call("set_account", "a/b", "twilio", twilio)
    await app.call("set_account", "a/b", "resend", sandbox.resend.settings)
    await app.call("set_account", "broken", "smtp", {"url": "mail.example.org"})
    await app.call("set_user", "ana", {"email": "ana@example.org"})
    daemon = await daemons.start(HTTP | {"sms": {"twilio": None}})

    own, other = await mail(app, "own", "a/b"), await mail(app, "other", "other")
    assert [await ending(app, each) for each in (own, other)] == [("sent", "resend")] * 2
    async with httpx.AsyncClient(base_url=daemon.url, trust_env=False) as client:
        for email in sandbox.resend.accepted:
            hook = sandbox.resend.hook("email.bounced", email)
            for path, status in ("a%2Fb", 200), ("other", 401):
                path = f"/v1/hooks/resend/{path}"
                response = await client.post(path, content=hook.body, headers=hook.headers)
                assert response.status_code == status
    assert [(await ending(app, each))[0] for each in (own, other)] == ["failed", "sent"]
    assert await ending(app, await mail(app, "again", "other")) == ("sent", "resend")

    await text(app, "ana", number(1), workspace="a/b")
    async with Client(daemon.url) as client:
        for workspace, can_text in ("a/b", True), ("other", False):
            asked = {"params": {"workspace": workspace}, "headers": as_user("ana")}
            labels = (await client.get("/v1/me/preferences", **asked)).json()["labels"]
            assert any("sms" in each["media"] for each in labels.values()) is can_text
    [sent] = await sandbox.twilio.wait_for(1)
    assert sent.fields["StatusCallback"].startswith(f"{HOOK}/a%2Fb?send=")
    assert await tell(daemon, sandbox.twilio.callback(sent, "delivered")) == 200
    assert await app.value("select count(delivered_at) from tocsin.delivery_status") == 1
    assert await tell(daemon, sandbox.twilio.reply(f"{HOOK}/a%2Fb", number(1), "STOP")) == 200
    for workspace in "a/b", "other":
        await text(app, "ana", workspace=workspace)
    reasons = "select reason from tocsin.skips where reason <> 'no_device' order by event_id"
    assert await app.column(reasons) == ["suppressed", "provider_unconfigured"]
    assert await app.value("select count(*) from tocsin.suppressions") == 0
    assert await tell(daemon, sandbox.twilio.reply(f"{HOOK}/a%2Fb", number(1), "START")) == 200
    await app.call("restore_address", "ana@example.org")
    assert await app.value("select count(*) from tocsin.workspace_suppressions") == 0

    report = (await daemon.command("doctor")).stdout
    assert "1 account passed: resend" in report
    assert "1 account passed: twilio" in report
    assert "broken" in report
    assert "url: must start with smtp://" in report
    assert (sandbox.resend.accepted_count, sandbox.twilio.accepted_count) == (3, 1)


async def test_tenants_that_hang_delay_only_themselves(app, sandbox, daemons):
    """Their mail is more than all of the operator's slots, and a thousand accounts stay idle."""
    await app.execute(
        """select tocsin.set_account('w' || n, 'smtp', jsonb_build_object('url', $1::text))
        from generate_series(1, 1000) n""",
        sandbox.smtp.url,
    )
    await app.call("set_account", "good", "resend", sandbox.resend.settings)
    await app.execute(
        """select tocsin.set_user('u' || n, jsonb_build_object('email', n || '@example.org'))
        from generate_series(1, 20) n"""
    )
    sandbox.smtp.inject(hang := Hang(), stage="GREETING")
    await daemons.start({"email": {"batch_size": 4}, "outbound": {"timeout": 300}}, catalog=CATALOG)
    users = [f"u{n}" for n in range(1, 21)]
    for n in range(1, 11):
        await app.call(
            "enqueue", "notify", notice("stuck", f"w{n}") | {"user": None, "users": users}
        )
    await hang.wait_for(30, timeout=30)

    for workspace in "good", "other":
        assert await ending(app, await mail(app, "quick", workspace, "u1")) == ("sent", "resend")
    for kind in "reset", "delayed":  # These go by the operator's account.
        event = await app.call("enqueue", kind, {"user": "u1", "workspace": "w1"})
        assert await ending(app, event) == ("sent", "resend")
    assert sandbox.smtp.accepted == []
    assert sandbox.smtp.connections <= 10 * 4

    hang.release()
    await sandbox.smtp.wait_for(200, timeout=60)
    await app.until("select count(*) from tocsin.accounts where state = 'ok'", equals=11)
    with trio.fail_after(30):
        while sandbox.smtp.open_connections:  # noqa: ASYNC110
            await trio.sleep(0.02)


async def test_accounts_that_are_new_to_the_daemon_keep_within_the_tenants_slots(
    app, sandbox, daemons
):
    """Their first mail is claimed in the operator's slots, of which Resend has many."""
    await app.call("set_user", "ana", {"email": "ana@example.org"})
    await app.execute(
        """select tocsin.set_account('w' || n, 'smtp', jsonb_build_object('url', $1::text)),
            tocsin.enqueue('notify', $2::jsonb || jsonb_build_object('workspace', 'w' || n))
        from generate_series(1, 300) n""",
        sandbox.smtp.url,
        notice("stuck", None),
    )
    sandbox.smtp.inject(hang := Hang(), stage="GREETING")
    await daemons.start({"outbound": {"timeout": 300}})
    await hang.wait_for(200, timeout=60)
    await app.until("select count(touched_at) from tocsin.deliveries", equals=300)
    assert await ending(app, await mail(app, "quick", "other")) == ("sent", "resend")
    assert sandbox.smtp.connections <= 256
