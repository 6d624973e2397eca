"""One workspace's sender, or its campaign, holds up no other's mail."""

import pytest
from aiosmtplib import SMTPResponseException

from actors.media.email.providers.smtp import replies
from actors.media.email.providers.smtp.replies import Stage
from commands.sandbox import Hang
from tests.support.batches import person

CATALOG = """
[[kinds.own.email]]
user = "user"
from = "{{ sender }}"
subject = "{{ title }}"
text = "Hello"
"""
SENT = "select count(*) from tocsin.delivery_status where status = 'sent'"
REFUSED = """select count(distinct concurrency_key) from tocsin.deliveries
    where error like 'sender_refused%'"""


def notice(workspace, **target):
    return {"title": workspace or "none", "workspace": workspace, "email": True, **target}


def senders(email):
    if hasattr(email, "json"):
        return email.json["from"], email.json.get("reply_to")
    return email.message["From"], email.message["Reply-To"]


async def test_a_refused_sender_holds_its_own_mail_alone(app, sandbox, daemons):
    stand_in = sandbox.resend
    stand_in.domains = {"example.org", "good.example"}
    # SMTP stands by and must not be given what Resend refuses.
    settings = {"email": {"smtp": {"url": sandbox.smtp.url}, "max_attempts": 1}}
    await person(app, "ana")
    good = {"email_from": "Good <hi@good.example>", "reply_to": "Help <help@good.example>"}
    await app.call("set_workspace", "good", good)
    await app.call("set_workspace", "new", {"email_from": "hi@new.example"})
    for workspace in "new", "good", None, "new", "new":
        await app.call("enqueue", "notify", notice(workspace, user="ana"))
    own = {"workspace": "good", "user": "ana", "title": "own", "sender": "a@other.example"}
    await app.call("enqueue", "own", own)
    daemon = await daemons.start(settings, catalog=CATALOG)

    await app.until(REFUSED, equals=2)
    await app.call("enqueue", "notify", notice("good", user="ana"))
    await app.until(SENT, equals=3)
    assert {email.subject: senders(email) for email in stand_in.accepted} == {
        "good": (good["email_from"], good["reply_to"]),
        "none": ("Tocsin <notifications@example.org>", None),
    }
    status = await daemon.status()
    assert status["providers"]["resend"]["state"] == "ok"
    assert [(each["workspace"], each["waiting"]) for each in status["held"]] == [
        ("new", 3),
        ("good", 1),
    ]
    why = "new.example domain is not verified"
    lines = (await daemon.command("status")).stdout.splitlines()
    assert any(line.split()[:1] == ["new"] and why in line for line in lines)

    stand_in.domains.add("other.example")
    await app.call("set_workspace", "new", {"email_from": "hi@good.example"})
    await app.until(SENT, equals=7)
    assert (await daemon.status())["held"] == []
    assert (stand_in.accepted_count, sandbox.smtp.accepted_count) == (7, 0)


async def test_a_campaign_does_not_stand_before_another_workspace(app, sandbox, daemons):
    sandbox.resend.rate = 1000
    sandbox.resend.inject(hang := Hang())
    await daemons.start({"email": {"batch_size": 4, "resend": {"rate": 1000}}})
    await app.execute(
        """select tocsin.set_user('u' || n, jsonb_build_object('email', n || '@example.org'))
        from generate_series(1, 240) n"""
    )
    await app.execute("select tocsin.set_user(id, '{}', 'large') from tocsin.users")
    await app.send("notify", notice("large", group="everyone"))
    await app.send("notify", notice("small", users=[f"u{n}" for n in range(1, 31)]))
    assert await app.value("select count(distinct priority) from tocsin.deliveries") == 1
    hang.release()
    subjects = [email.subject for email in await sandbox.resend.wait_for(270, timeout=30)]
    assert subjects[:170].count("small") == 30


@pytest.mark.parametrize(
    ("stage", "code", "text", "is_its_own"),
    [
        (Stage.MAIL, 553, "5.7.1 Not your address", True),
        (Stage.RCPT, 450, "4.1.8 <hi@new.example>: Sender address rejected: no domain", True),
        (Stage.DATA, 554, "Email address is not verified: hi@new.example", True),
        (Stage.DATA, 554, "5.2.252 SendAsDenied", True),
        (Stage.DATA, 550, "5.7.60 Client does not have permissions to send as this sender", True),
        (Stage.MAIL, 530, "5.7.0 Authentication required", False),
        (Stage.MAIL, 550, "5.4.5 Daily user sending limit exceeded", False),
        (Stage.DATA, 454, "Daily message quota exceeded", False),
        (Stage.CONNECT, 554, "5.3.2 No service here", False),
    ],
)
def test_a_refusal_is_the_senders_or_the_accounts(stage, code, text, is_its_own):
    def read(is_own_sender):
        error = SMTPResponseException(code, text)
        outcome = replies.read(stage, error, "hi@new.example", "a@b.test", is_own_sender)
        return outcome.verdict, outcome.reason == "sender_refused"

    assert (read(True), read(False)) == (("paused", is_its_own), ("paused", False))


async def test_a_workspaces_reply_to_that_cannot_be_mailed_is_left_out(app, sandbox, daemons):
    await daemons.start()
    await person(app, "ana")
    await app.call("set_workspace", "typo", {"reply_to": "help@acme.c0"})
    await app.send("notify", notice("typo", user="ana"))
    await app.delivered()
    assert [senders(email)[1] for email in sandbox.resend.accepted] == [None]
