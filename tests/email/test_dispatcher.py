import pytest
import trio

from actors.media.email.providers.resend import ResendSettings
from actors.media.email.providers.smtp import SmtpSettings
from actors.media.email.providers.smtp.server import Server
from commands.sandbox.faults import Answer, Error, Hang, LoseReply
from supervision.settings import SettingError
from tests.email.outbox import deliver, health, names, until_probe, verdicts
from tests.support.media import make_email

FOR_A_WHILE = {"retry-after": "600"}


def allowance(dispatcher):
    return dispatcher.allowance("email", "email")


async def test_with_no_provider_mail_is_cancelled(outbox):
    async with outbox.dispatcher(sender=None) as dispatcher:
        (outcome,) = await deliver(dispatcher, await outbox.add("ada"))
    assert (outcome.verdict, outcome.reason) == ("cancelled", "provider_unconfigured")
    assert allowance(dispatcher) is None
    assert {each.state for each in dispatcher.accounts.health} == {"unconfigured"}


async def test_a_spent_quota_pauses_until_a_probe_gets_through(outbox, sandbox):
    sandbox.resend.quota = 0
    async with outbox.dispatcher("resend") as dispatcher:
        batch = await outbox.add("ada", "bob")
        assert await verdicts(dispatcher, batch) == ["paused"] * 2
        assert "daily_quota_exceeded" in health(dispatcher, "resend").reason

        sandbox.resend.quota = None
        await until_probe(health(dispatcher, "resend"))
        assert allowance(dispatcher) == 1
        assert await verdicts(dispatcher, await outbox.reclaim(*batch)) == ["sent", "deferred"]
        assert allowance(dispatcher) is None


async def test_smtp_takes_over_while_resend_is_paused_and_hands_back(outbox, sandbox):
    sandbox.resend.quota = 0
    async with outbox.dispatcher("resend", "smtp") as dispatcher:
        assert await verdicts(dispatcher, await outbox.add("ada", "bob")) == ["sent"] * 2
        assert (health(dispatcher, "resend").state, allowance(dispatcher)) == ("paused", None)

        sandbox.resend.quota = None
        await until_probe(health(dispatcher, "resend"))
        assert await verdicts(dispatcher, await outbox.add("probe", "cy")) == ["sent"] * 2
        assert await verdicts(dispatcher, await outbox.add("dee", "eve")) == ["sent"] * 2
    assert sorted(names(sandbox.smtp)) == ["ada", "bob", "cy"]
    assert names(sandbox.resend) == ["probe", "dee", "eve"]


async def test_one_probe_goes_at_a_time_and_smtp_sends_it_if_it_fails(outbox, sandbox):
    sandbox.resend.quota = 0
    async with outbox.dispatcher("resend", "smtp") as dispatcher, trio.open_nursery() as nursery:
        await deliver(dispatcher, await outbox.add("ada"))
        await until_probe(health(dispatcher, "resend"))
        sandbox.resend.inject(hang := Hang())
        nursery.start_soon(deliver, dispatcher, await outbox.add("probe"))
        await hang.wait_for()
        await deliver(dispatcher, await outbox.add("bob"))
        hang.release()
    assert names(sandbox.smtp) == ["ada", "bob", "probe"]
    assert sandbox.resend.request_count == 2


async def test_mail_of_unknown_outcome_waits_for_resend(outbox, sandbox):
    sandbox.resend.inject(LoseReply(), times=1)
    sandbox.resend.inject(Error("daily_quota_exceeded", FOR_A_WHILE))
    async with outbox.dispatcher("resend", "smtp") as dispatcher:
        await deliver(dispatcher, unknown := await outbox.add("ada"))
        assert await verdicts(dispatcher, await outbox.reclaim(*unknown)) == ["paused"]
        old, new = await deliver(
            dispatcher, await outbox.reclaim(*unknown) + await outbox.add("bob")
        )
    assert (old.verdict, new.verdict) == ("deferred", "sent")
    assert old.retry_after == pytest.approx(600, rel=0.1)
    assert (names(sandbox.resend), names(sandbox.smtp)) == (["ada"], ["bob"])
    assert sandbox.resend.request_count == 2


async def test_mail_that_smtp_may_have_sent_is_repeated_by_smtp(outbox, sandbox):
    sandbox.smtp.inject(LoseReply(), times=1)
    async with outbox.dispatcher("smtp") as dispatcher:
        (outcome,) = await deliver(dispatcher, unknown := await outbox.add("ada"))
    assert outcome.may_have_arrived
    async with outbox.dispatcher("resend", "smtp") as dispatcher:
        batch = await outbox.reclaim(*unknown, copies=1) + await outbox.add("bob")
        assert await verdicts(dispatcher, batch) == ["sent"] * 2
    assert (names(sandbox.resend), names(sandbox.smtp)) == (["bob"], ["ada", "ada"])


async def test_mail_of_unknown_outcome_is_the_first_choice_for_a_probe(outbox, sandbox):
    sandbox.resend.inject(LoseReply(), times=1)
    sandbox.resend.inject(Error("suspended_api_key"), times=1)
    async with outbox.dispatcher("resend", "smtp") as dispatcher:
        await deliver(dispatcher, unknown := await outbox.add("ada", "bob"))
        await deliver(dispatcher, await outbox.reclaim(*unknown))
        await until_probe(health(dispatcher, "resend"))
        batch = await outbox.add("cy") + await outbox.reclaim(*unknown)
        assert await verdicts(dispatcher, batch) == ["sent"] * 3
    assert (names(sandbox.resend), names(sandbox.smtp)) == (["ada", "bob"], ["cy"])


async def test_mail_of_unknown_outcome_fails_once_resend_is_removed(outbox, sandbox):
    sandbox.resend.inject(LoseReply())
    async with outbox.dispatcher("resend") as dispatcher:
        await deliver(dispatcher, unknown := await outbox.add("ada"))
    async with outbox.dispatcher("smtp") as dispatcher:
        (outcome,) = await deliver(dispatcher, await outbox.reclaim(*unknown))
    assert (outcome.verdict, outcome.reason) == ("drop", "outcome_unknown")
    assert sandbox.smtp.connections == 0


@pytest.mark.parametrize("error", ["rate_limit_exceeded", "application_error", "validation_error"])
async def test_an_error_that_is_no_outage_does_not_bring_in_smtp(outbox, sandbox, error):
    sandbox.resend.inject(Error(error))
    async with outbox.dispatcher("resend", "smtp") as dispatcher:
        await deliver(dispatcher, await outbox.add("ada"))
    assert sandbox.smtp.connections == 0


async def test_the_next_provider_takes_over_in_an_outage(outbox, sandbox, closed_port):
    async with outbox.dispatcher(
        "resend", "smtp", base_url=f"https://127.0.0.1:{closed_port}"
    ) as down:
        assert await verdicts(down, await outbox.add("ada")) == ["sent"]

    sandbox.resend.inject(Error("application_error"))
    async with outbox.dispatcher("resend", "smtp") as dispatcher:
        for name in "bob", "cy":  # Resend may have sent these, so they stay with it.
            assert await verdicts(dispatcher, await outbox.add(name)) == ["retry"]
        await until_probe(health(dispatcher, "resend"))
        assert await verdicts(dispatcher, await outbox.add("probe", "dee")) == ["retry", "sent"]
        sandbox.resend.clear_faults()
        await until_probe(health(dispatcher, "resend"))
        for name in "eve", "fay":
            assert await verdicts(dispatcher, await outbox.add(name)) == ["sent"]
    assert (names(sandbox.smtp), names(sandbox.resend)) == (["ada", "dee"], ["eve", "fay"])


async def test_an_outage_takes_the_last_attempt_of_only_a_probe(outbox, sandbox):
    sandbox.postmark.inject(Answer(502))
    async with outbox.dispatcher("postmark") as dispatcher:
        batch = await outbox.add("ada", "bob", "cy")
        assert await verdicts(dispatcher, batch) == ["retry"] * 3
        await until_probe(health(dispatcher, "postmark"))
        last = await outbox.reclaim(*batch, copies=2) + await outbox.add("dee")
        ended = await verdicts(dispatcher, last)
        assert ended == ["drop", "deferred", "deferred", "retry"]

        sandbox.postmark.clear_faults()
        assert await verdicts(dispatcher, await outbox.add("eve")) == ["sent"]
        waited = await outbox.reclaim(*batch[1:], copies=2)
        assert await verdicts(dispatcher, waited) == ["sent"] * 2


async def test_mail_too_large_for_the_next_provider_waits_for_the_first(outbox, sandbox):
    sandbox.resend.quota, sandbox.postmark.largest_request = 0, 10
    async with outbox.dispatcher("resend", "postmark") as dispatcher:
        (outcome,) = await deliver(dispatcher, batch := await outbox.add("ada"))
        assert (outcome.verdict, outcome.reason) == ("retry", "attachments_too_large")
        sandbox.resend.quota = None
        await until_probe(health(dispatcher, "resend"))
        assert await verdicts(dispatcher, await outbox.reclaim(*batch)) == ["sent"]
    async with outbox.dispatcher("postmark") as dispatcher:
        assert await verdicts(dispatcher, await outbox.add("bob")) == ["drop"]


async def test_the_order_of_providers_can_be_set(outbox, sandbox):
    async with outbox.dispatcher("resend", "smtp", order=("SMTP", "resend")) as dispatcher:
        assert await verdicts(dispatcher, await outbox.add("ada")) == ["sent"]
        sandbox.smtp.quota = 0
        assert await verdicts(dispatcher, await outbox.add("bob")) == ["sent"]
    assert (names(sandbox.smtp), names(sandbox.resend)) == (["ada"], ["bob"])
    for name, why in ("smtp", "email.smtp.url is not set"), ("pigeon", "the providers are resend"):
        with pytest.raises(SettingError, match=f'providers: has "{name}", but {why}'):
            outbox.build("resend", order=(name,))


async def test_with_both_paused_mail_waits_for_the_sooner_probe(outbox, sandbox):
    sandbox.resend.inject(Error("daily_quota_exceeded", FOR_A_WHILE))
    sandbox.smtp.inject(Error("bad_credentials"))
    async with outbox.dispatcher("resend", "smtp") as dispatcher:
        assert await verdicts(dispatcher, await outbox.add("ada")) == ["paused"]
        assert allowance(dispatcher) is not None
        (outcome,) = await deliver(dispatcher, await outbox.add("bob"))
    assert outcome.verdict in ("deferred", "paused")
    assert outcome.retry_after < 60


async def test_the_check_passes_good_credentials_and_mails_nobody(outbox, sandbox):
    dispatcher = outbox.build("resend", "smtp", api_key=sandbox.resend.api_key + "\r\n").dispatcher
    findings = await dispatcher.check()
    assert [(each.subject, each.ok, each.fix) for each in findings] == [
        ("resend", True, None),
        ("smtp", True, None),
    ]
    assert sandbox.resend.accepted == sandbox.smtp.accepted == []


async def test_the_check_names_the_setting_to_fix(outbox, sandbox, closed_port):
    async def fix(*providers, **options):
        (finding,) = await outbox.build(*providers, **options).dispatcher.check()
        assert not finding.ok
        return finding.fix

    assert "api_key" in await fix("resend", api_key="re_wrong")
    assert "base_url" in await fix("resend", base_url=f"https://127.0.0.1:{closed_port}")
    assert "password" in await fix("smtp", url=sandbox.smtp.url.replace("tocsin", "other", 1))
    assert "port" in await fix("smtp", url=f"smtp://127.0.0.1:{closed_port}")
    assert "ca_file" in await fix("smtp", ca_file=None)
    sandbox.smtp.inject(Error("sender_refused"))
    assert "email.from" in await fix("smtp")


async def test_the_check_warns_of_what_is_not_set_up(outbox):
    (nothing,) = await outbox.build().check()
    _, no_link = await outbox.build("smtp", public_url=None).check()
    assert (nothing.ok, no_link.ok) == (True, True)
    assert "email.smtp.url" in nothing.fix
    assert "http.public_url" in no_link.fix


@pytest.mark.parametrize(
    ("key", "settings"),
    [
        ("from", {"sender": None, "resend": ResendSettings(api_key="re_hunter2")}),
        ("resend.api_key", {"resend": ResendSettings(api_key="Bearer re_hunter2")}),
        ("resend.base_url", {"resend": ResendSettings(api_key="re_hunter2", base_url="a.test")}),
        *[
            ("smtp.url", {"smtp": SmtpSettings(url=url)})
            for url in [
                "u:hunter2@mail.test",
                "https://u:hunter2@mail.test",
                "smtp://u:hunter2/x@mail.test",
                "smtp://u:25#hunter2@mail.test",
                "smtp://u:hunter2@",
                "smtp://hunter2@mail.test",
                "smtp://u:hunter2@mail.test:99999",
                "smtp://u:hunter2@mail..test",
            ]
        ],
    ],
)
def test_a_wrong_setting_is_named_without_showing_a_secret(key, settings):
    with pytest.raises(SettingError) as raised:
        make_email(**{"sender": "a@example.org", **settings})
    assert raised.value.key == key
    assert "hunter2" not in f"{raised.value} {settings!r}"


@pytest.mark.parametrize(("scheme", "port"), [("SMTP", 587), ("smtps", 465), ("smtp+plain", 25)])
def test_a_url_needs_no_port_and_no_escape_for_an_at_sign(scheme, port):
    server = Server.parse(f"{scheme}://me@example.org:p@ss@Mail.test/")
    assert (server.host, server.port) == ("mail.test", port)
    assert (server.username, server.password) == (b"me@example.org", b"p@ss")
