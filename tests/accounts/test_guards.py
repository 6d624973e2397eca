"""What an account may say, where it may lead, and what waiting mail costs."""

import json
from ipaddress import ip_network
from uuid import UUID

import asyncpg
import pytest
from attrs import evolve

from actors.rules.catalog.current import CurrentCatalog
from actors.rules.policy.fence import Fence
from storage.delivery import deliveries, receipts
from storage.operations.recovery import Filter, revive_addresses
from storage.records import Content, Section
from tests.accounts.test_sending import CATALOG
from tests.email.outbox import Outbox, deliver
from tests.support.catalog import parse_catalog
from tests.support.dispatchers import outbound
from tests.support.media import make_email

SES = {"region": "eu-west-1", "access_key_id": "AKID", "secret_access_key": "hunter2"}
SENSITIVE = CurrentCatalog(parse_catalog(CATALOG, "en"))


async def test_an_account_is_checked_when_it_is_set(app):
    for provider, fields, problem in [
        ("pigeon", {}, "must be one of .*resend.*smtp.*twilio"),
        ("smtp", ["hunter2"], "must be a JSON object"),
        ("smtp", {"fallback": True}, 'needs "url"'),
        ("smtp", {"url": " "}, 'needs "url"'),
        ("smtp", {"url": "hunter2", "port": 25}, 'unknown key "port"'),
        ("smtp", {"url": "smtp://a", "rate": "hunter2"}, "must be of type number"),
        ("resend", {"api_key_file": "hunter2"}, "cannot name a file"),
        ("smtp", {"url": "smtp://a", "oauth": {"client_secret_file": "x"}}, "cannot name a file"),
        ("ses", {"region": "eu-west-1"}, "this machine's own role"),
        ("ses", SES | {"topic_arns": ["hunter2"] * 2000}, "longer than 16 KiB"),
    ]:
        with pytest.raises(asyncpg.InvalidParameterValueError, match=problem) as raised:
            await app.call("set_account", "acme", provider, fields)
        assert "hunter2" not in str(raised.value)

    await app.call("set_account", "acme", " SES ", SES)
    await app.call("set_account", "acme", "ses", {"fallback": True})
    with pytest.raises(asyncpg.InvalidParameterValueError, match="own role"):
        await app.call("set_account", "acme", "ses", {"secret_access_key": None})
    assert await app.tuples("table tocsin.accounts") == [("acme", "ses", "unchecked", None, None)]
    for view in await app.value("select tocsin.public_views()"):
        assert "hunter2" not in str(await app.tuples(f"table tocsin.{view}"))
    await app.call("delete_workspace", "acme")
    assert "hunter2" not in str(await app.dump())


@pytest.mark.parametrize("provider", ["smtp", "resend", "ses", "postmark", "sendgrid", "mailgun"])
async def test_an_account_is_under_the_guard_and_the_fence(app, database, sandbox, provider):
    async def outcome(**options):
        medium = make_email(database, sender="a@example.org", **options)
        batch = [evolve(each, workspace="acme") for each in await outbox.add("ada")]
        async with medium.dispatcher.connect():
            (ended,) = await deliver(medium.dispatcher, batch)
        ((_, finding),) = await medium.dispatcher.check_tenants()
        return ended.verdict, ended.reason, finding.ok

    outbox, stand_in = Outbox(app, database, sandbox), getattr(sandbox, provider)
    fields = sandbox.configuration(email=provider)["email"][provider]
    await app.call("set_account", "acme", provider, fields)

    elsewhere = outbound(sandbox, allow_networks=(ip_network("192.0.2.0/24"),))
    assert await outcome(outbound=elsewhere) == ("paused", "host_refused", False)
    assert "is not a public address" in await app.value("select reason from tocsin.accounts")
    fenced = await outcome(
        outbound=outbound(sandbox), fence=Fence.of("staging", ("*@example.org",))
    )
    assert fenced == ("cancelled", "not_allowed_here", False)
    assert stand_in.request_count == 0

    allowed = Fence.of("staging", ("127.0.0.1", "localhost"))
    assert await outcome(outbound=outbound(sandbox), fence=allowed) == ("sent", None, True)
    assert stand_in.accepted_count == 1


async def test_an_account_that_cannot_be_used_holds_its_mail_and_says_why(app, database, sandbox):
    """The operator has neither a provider nor a sender."""
    outbox = Outbox(app, database, sandbox)
    dispatcher = make_email(database, outbound=outbound(sandbox)).dispatcher

    async def verdict():
        batch = [evolve(d, workspace="acme", email_from=sender) for d in await outbox.add("ada")]
        (outcome,) = await deliver(dispatcher, batch)
        return outcome.verdict, *(await app.tuples("select state, reason from tocsin.accounts"))[0]

    async with dispatcher.connect():
        for fields, sender, why in [
            ({"url": sandbox.smtp.url}, None, "email_from: is needed"),
            ({"url": "smtp://me:hunter2@[mail"}, "a@acme.example", "url: must look like"),
            ({"url": sandbox.smtp.url, "rate": -1}, "a@acme.example", "rate: must be above 0"),
            ({"rate": 1e300}, "a@acme.example", "rate: must be a number up to"),
        ]:
            await app.call("set_workspace", "acme", {"email_from": sender})
            await app.call("set_account", "acme", "smtp", fields)
            *states, reason = await verdict()
            assert states == ["paused", "paused"]
            assert reason.startswith(f"invalid_account: {why}")
            assert "hunter2" not in reason
        await app.call("set_account", "acme", "smtp", {"rate": None})
        assert await verdict() == ("sent", "ok", None)
    assert [email.sender for email in sandbox.smtp.accepted] == ["a@acme.example"]


async def test_a_secret_stays_with_the_operator_whatever_carries_it(app, database, sandbox):
    outbox = Outbox(app, database, sandbox)
    await app.call("set_account", "acme", "smtp", {"url": sandbox.smtp.url})
    plain, digest = await outbox.add("ada", "bob")
    (unknown,) = await outbox.add("cy")
    await app.execute("update tocsin.events set holds_secret = id = $1", unknown.event_id)
    batch = [
        plain,
        evolve(digest, sections=[Section(None, [Content("reset", None, "Code")], None)]),
        evolve(unknown, content=Content("of_a_newer_catalog", None, "Code")),
    ]
    medium = make_email(database, sender="a@example.org", catalog=SENSITIVE)
    routes = await medium.dispatcher.accounts.routes([evolve(d, workspace="acme") for d in batch])
    assert [[account.workspace for account in route] for _, route in routes] == [["acme"], [], []]


async def test_revive_lifts_what_a_workspaces_account_suppressed(app, database):
    for workspace, reason in (None, "stop"), ("a", "landline"), ("b", "landline"), ("c", "stop"):
        await receipts.suppress(database, UUID(int=1), workspace, reason)
    revived = await revive_addresses("sms", ["landline"], database, Filter(), dry_run=False)
    assert revived.total() == 2
    for table in "suppressions", "workspace_suppressions":
        assert await app.column(f"select reason from tocsin.{table}") == ["stop"]


async def test_the_scan_does_not_grow_with_the_workspaces_whose_mail_waits(app, database):
    async def queue(count, due_in):
        await app.execute(
            """insert into tocsin.deliveries (event_id, medium, concurrency_key, priority, due_at)
            select 1, 'email', concat('email:', $2::text, n), 1, now() + $2::text::interval
            from generate_series(1, $1::integer) n""",
            count,
            due_in,
        )

    await queue(5000, "1 hour")
    await queue(3, "-1 hour")
    assert len(await deliveries.scan(database, ["email", "web"])) == 3
    explain = f"explain (analyze, buffers, format json) {deliveries.SQL['scan']}"
    [report] = json.loads(await database.fetch_value(explain, ["email"]))
    assert report["Plan"]["Shared Hit Blocks"] + report["Plan"]["Shared Read Blocks"] < 50

    await queue(600, "-2 hours")
    assert len(await deliveries.scan(database, ["email"])) == 603
