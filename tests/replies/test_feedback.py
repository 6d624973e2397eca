"""What providers and mail servers tell a daemon, as it shows in the view `feedback`."""

from commands.sandbox import Error
from tests.replies.samples import email
from tests.sms.support import HOOK, HTTP, number, tell, text
from tests.support.batches import person

CATALOG = """
[[kinds.invoice.email]]
user = "user"
cc = "cc"
replies = true
subject = "Invoice"
text = "Hello"
"""
ROWS = """select type, event_id, workspace, user_id, address, data ->> 'medium'
    from tocsin.feedback order by id"""


async def test_reports_and_opt_outs_each_count_once(app, sandbox, daemons):
    daemon = await daemons.start(HTTP, catalog=CATALOG)
    await person(app, "ana")
    endpoint = sandbox.webhooks.endpoint("acme")
    fields = {"url": endpoint.url, "secret": endpoint.secret, "workspace": "acme"}
    await app.call("set_webhook", "acme", fields | {"kinds": ["tocsin.bounced"]})
    payload = {"user": "ana", "cc": ["bo@example.org"], "workspace": "acme"}
    mailed = (await app.send("invoice", payload))["id"]
    texted = (await text(app, "ana", number(1), workspace="other"))["id"]
    landline = (await text(app, "cy", number(2)))["id"]
    await app.delivered()

    resend, twilio = sandbox.resend, sandbox.twilio
    [sent], [to_cy] = resend.accepted, [x for x in twilio.accepted if x.address == number(2)]
    for hook in [
        resend.report("delivered", sent),
        resend.report("bounced", sent, "bo@example.org"),
        resend.report("complained", sent),
        resend.report("bounced", sent),
        resend.hook("email.complained", "never.mailed@example.org"),
    ]:
        assert [await hook.post(f"{daemon.url}/v1/hooks/resend") for _ in "12"] == [200, 200]
    words = "yes", "STOP", "stop", "START"
    for callback in [
        *(twilio.reply(HOOK, number(1), word) for word in words),
        twilio.callback(to_cy, 21614),
    ]:
        assert [await tell(daemon, callback) for _ in "12"] == [200, 200]

    assert await app.tuples(ROWS) == [
        ("bounced", mailed, "acme", None, "bo@example.org", "email"),
        ("complained", mailed, "acme", "ana", "ana@example.org", "email"),
        ("bounced", mailed, "acme", "ana", "ana@example.org", "email"),
        ("unsubscribed", texted, "other", "ana", number(1), "sms"),
        ("resubscribed", texted, "other", "ana", number(1), "sms"),
        ("bounced", landline, None, "cy", number(2), "sms"),
    ]
    await app.delivered()
    called = sorted(each.json["data"]["address"] for each in sandbox.webhooks.accepted)
    assert called == ["ana@example.org", "bo@example.org"]


async def test_a_tenants_hook_makes_feedback_only_in_its_own_workspace(app, sandbox, daemons):
    await app.call("set_account", "acme", "resend", sandbox.resend.settings)
    await person(app, "ana")
    await person(app, "bo")
    settings = HTTP | {"email": {"reply_address": "re+{token}@in.example.org"}}
    daemon = await daemons.start(settings, catalog=CATALOG)
    own = (await app.send("invoice", {"user": "ana", "workspace": "acme"}))["id"]
    await app.send("invoice", {"user": "bo", "workspace": "other"})
    await app.delivered()

    assert len(sandbox.resend.accepted) == 2
    for sent in sandbox.resend.accepted:
        to = sent.json["reply_to"]
        for hook in [
            sandbox.resend.inbound(email(From=sent.address, To=to), to),
            sandbox.resend.report("complained", sent),
        ]:
            assert await hook.post(f"{daemon.url}/v1/hooks/resend/acme") == 200
    assert await app.tuples(ROWS) == [
        ("replied", own, "acme", "ana", "ana@example.org", None),
        ("complained", own, "acme", "ana", "ana@example.org", "email"),
    ]


async def test_a_refusal_at_sending_is_feedback_too(app, sandbox, daemons):
    for name in "bo", "typo":
        sandbox.smtp.inject(Error("no_such_user"), address=f"{name}@example.org")
    sandbox.twilio.inject(Error("21610"))
    by_smtp = {"email": {"resend": None, "smtp": {"url": sandbox.smtp.url}}}
    await daemons.start(by_smtp, catalog=CATALOG)
    events = []
    for user in "ana", "bo":
        await person(app, user)
        events.append((await app.send("invoice", {"user": user, "cc": "typo@example.org"}))["id"])
        await app.delivered()
    events.append((await text(app, "ana", number(1)))["id"])
    await app.delivered()
    assert await app.tuples(ROWS) == [
        ("bounced", events[0], None, None, "typo@example.org", "email"),
        ("bounced", events[1], None, "bo", "bo@example.org", "email"),
        ("unsubscribed", events[2], None, "ana", number(1), "sms"),
    ]
