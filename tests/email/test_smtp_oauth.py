import pytest

from actors.media.email.providers.smtp.oauth import OAuthSettings
from commands.sandbox import Answer, Error
from supervision.settings import SettingError
from tests.email.outbox import deliver, health, until_probe, verdicts


def by_oauth(sandbox, **changes):
    smtp = sandbox.smtp.oauth_settings
    return {"url": smtp["url"], "oauth": OAuthSettings(**smtp["oauth"] | changes)}


async def test_a_daemon_logs_in_with_one_token_for_all_its_connections(app, sandbox, daemons):
    sandbox.smtp.mechanisms = ["XOAUTH2"]
    daemon = await daemons.start({"email": {"resend": None, "smtp": sandbox.smtp.oauth_settings}})
    for name in "abcdef":
        await app.call("set_user", name, {"email": f"{name}@example.org"})
    await app.call("enqueue", "notify", {"users": list("abcdef"), "title": "Hi", "email": True})
    await sandbox.smtp.wait_for(6)
    [grant] = sandbox.smtp.oauth.accepted
    assert sandbox.smtp.refused == sandbox.smtp.oauth.refused == []
    assert grant.access_token not in str(daemon.logs)


async def test_a_token_that_is_refused_is_replaced_at_no_cost(outbox, sandbox):
    async with outbox.dispatcher("smtp", **by_oauth(sandbox)) as dispatcher:
        for _ in range(2):
            assert await verdicts(dispatcher, await outbox.add("ada")) == ["sent"]
            sandbox.smtp.oauth.expire_tokens()
            sandbox.smtp.inject(Answer(451, "4.7.0 Session expired"), stage="MAIL", times=1)
            assert await verdicts(dispatcher, await outbox.add("bob")) == ["deferred"]
            assert health(dispatcher, "smtp").state == "ok"
    assert sandbox.smtp.oauth.accepted_count == 2


async def test_a_new_token_that_is_refused_too_pauses_until_one_works(outbox, sandbox):
    sandbox.smtp.inject(Error("bad_credentials"), times=2)
    async with outbox.dispatcher("smtp", **by_oauth(sandbox)) as dispatcher:
        for expected in ("deferred", "paused", "sent"):
            await until_probe(health(dispatcher, "smtp"))
            assert await verdicts(dispatcher, await outbox.add("ada")) == [expected]


@pytest.mark.parametrize(
    ("changes", "fault", "verdict", "cause"),
    [
        ({"client_secret": "wrong"}, None, "paused", "invalid_client"),
        ({"scope": None}, None, "paused", "invalid_scope"),
        ({"client_secret": "hunter2"}, Answer(400, "hunter2 is wrong"), "paused", "http_400"),
        ({}, Error("temporarily_unavailable"), "retry", "temporarily_unavailable"),
        ({}, Answer(200, {"access_token": "a\r\nQUIT"}), "retry", "no access token"),
    ],
)
async def test_without_a_token_the_server_is_left_alone(
    outbox, sandbox, changes, fault, verdict, cause
):
    if fault:
        sandbox.smtp.oauth.inject(fault)
    async with outbox.dispatcher("smtp", **by_oauth(sandbox, **changes)) as dispatcher:
        (outcome,) = await deliver(dispatcher, await outbox.add("ada"))
    assert (outcome.verdict, sandbox.smtp.connections) == (verdict, 0)
    assert cause in outcome.reason
    assert "hunter2" not in str(outcome)
    (finding,) = await dispatcher.check()
    assert "[email.smtp.oauth]" in finding.fix


async def test_doctor_logs_in_and_notices_a_server_without_xoauth2(outbox, sandbox):
    dispatcher = outbox.build("smtp", **by_oauth(sandbox)).dispatcher
    assert [finding.ok for finding in await dispatcher.check()] == [True]
    sandbox.smtp.mechanisms.remove("XOAUTH2")
    (finding,) = await dispatcher.check()
    assert "does not offer XOAUTH2" in finding.message


async def test_incomplete_settings_stop_start_up(outbox, sandbox):
    for key in ("token_url", "client_id", "client_secret"):
        with pytest.raises(SettingError, match=f"smtp.oauth.{key}"):
            outbox.build("smtp", **by_oauth(sandbox, **{key: None}))
    for url in (sandbox.smtp.url, sandbox.smtp.url_for("smtp+plain")):
        with pytest.raises(SettingError, match="a user and no password"):
            outbox.build("smtp", **by_oauth(sandbox) | {"url": url})
