"""What changes while a send waits, even for a provider's pace, is heeded before it leaves."""

import pytest

from commands.sandbox import Answer, Error, Hang, LoseReply, Reset
from tests.sms.support import number
from tests.support.batches import WAITING, person

SENDING = "select count(*) from tocsin.delivery_status where status = 'sending'"
RETRYING = "select count(*) from tocsin.delivery_status where status = 'pending' and attempts = 1"
ENDINGS = "select user_id, status from tocsin.delivery_status where user_id <> 'first'"
REST = "4"
UNAVAILABLE = Answer(503, {"name": "service_unavailable", "message": "Try again later."})
PATIENT = {"email": {"retry_base": 3600, "retry_cap": 7200}}
COMMENTS = """
[kinds.comment]
dedup_key = "comment:{{ text }}"
[[kinds.comment.email]]
user = "user"
subject = "Comments"
text = "{% for each in batch.events %}{{ each.text }} {% endfor %}"
batch = { window = 3600 }
"""


async def retry_now(app):
    await app.execute("update tocsin.deliveries set due_at = now()")
    await app.delivered()


@pytest.mark.parametrize("provider", ["twilio", "resend", "smtp"])
async def test_it_comes_after_the_wait_for_a_providers_pace(app, sandbox, daemons, provider):
    medium, stand_in = "sms" if provider == "twilio" else "email", getattr(sandbox, provider)
    users = ["first", "retracted", "homeless", "off", "deleted", "moved", "kept"]
    for index, user in enumerate(users):
        await app.call("set_user", user, {"email": f"{user}@example.org", "phone": number(index)})
    settings = {}
    if provider == "smtp":
        smtp = {"url": sandbox.smtp.url, "connections": 1}
        settings = {"email": {"resend": None, "smtp": smtp}}
        stand_in.inject(hang := Hang(), times=1)
    else:
        headers = {"retry-after": REST, "ratelimit-reset": REST}
        stand_in.inject(Answer(429, {"code": 20429}, headers), times=1)
    await daemons.start(settings)

    async def send(user):
        payload = {"user": user, "title": "Hi", medium: True, "workspace": user}
        await app.call("enqueue", "notify", payload, dedup_key=user)

    await send("first")
    if provider == "smtp":
        await hang.wait_for()
    else:
        await app.until("select count(*) from tocsin.deliveries where error is not null", equals=1)
    for user in users[1:]:
        await send(user)
    await app.until(f"{SENDING} and user_id <> 'first'", equals=len(users) - 1)
    await app.until("select now() > max(touched_at) + '0.5 s' from tocsin.deliveries")  # Checked.

    await app.call("retract", "retracted")
    await app.call("delete_workspace", "homeless")
    await app.call("set_preferences", "off", {medium: False})
    await app.call("delete_user", "deleted")
    await app.call("set_user", "moved", {"email": "new@example.org", "phone": number(99)})
    if provider == "smtp":
        hang.release()
    await app.delivered()

    wanted = {"first@example.org", "new@example.org", "kept@example.org"}
    if medium == "sms":
        wanted = {number(0), number(99), number(6)}
    assert sorted(each.address for each in stand_in.accepted) == sorted(wanted)
    assert dict(await app.tuples(ENDINGS))["off"] == "cancelled"


async def test_it_comes_after_the_wait_for_an_access_token(app, sandbox, daemons):
    await app.call(
        "register_device", "ana", {"platform": "android", "token": sandbox.fcm.register()}
    )
    sandbox.fcm.oauth.inject(hang := Hang())
    await daemons.start()
    await app.call("enqueue", "notify", {"user": "ana", "title": "Hi"}, dedup_key="hi")
    await hang.wait_for()
    await app.until("select now() > max(touched_at) + '0.5 s' from tocsin.deliveries")
    await app.call("retract", "hi")
    hang.release()
    await app.delivered()

    assert sandbox.fcm.request_count == 0


@pytest.mark.parametrize(
    ("fault", "is_noted", "goes_to"),
    [
        (UNAVAILABLE, True, "new"),
        (Error("application_error"), True, "new"),
        (LoseReply(), True, "ana"),
        (LoseReply(), False, "ana"),
    ],
)
async def test_a_retry_follows_a_new_address_unless_the_first_call_arrived(
    app, sandbox, daemons, fault, is_noted, goes_to
):
    for user in "ana", "bo":
        await person(app, user)
    sandbox.resend.inject(fault, times=1)
    await app.call("enqueue", "notify", {"users": ["ana", "bo"], "title": "Hi", "email": True})
    await daemons.start(PATIENT)
    await app.until(RETRYING, equals=2)
    if not is_noted:  # As after a crash, or a 503 from a proxy that had passed the call on.
        await app.execute("update tocsin.deliveries set unconfirmed = 0")

    await app.call("set_user", "ana", {"email": "new@example.org"})
    await retry_now(app)

    mailed = [f"{goes_to}@example.org", "bo@example.org"]
    assert [each.address for each in sandbox.resend.accepted] == mailed
    sent = "select address from tocsin.delivery_status where status = 'sent' order by user_id"
    assert await app.column(sent) == mailed


async def test_members_that_come_due_apart_are_each_checked(app, sandbox, daemons):
    for user in "abc":
        await person(app, user)
    sandbox.resend.inject(UNAVAILABLE, times=1)
    await app.call("enqueue", "notify", {"users": list("abc"), "title": "Hi", "email": True})
    await daemons.start(PATIENT)
    await app.until(RETRYING, equals=3)

    await app.call("set_preferences", "b", {"email": False})
    await app.execute("update tocsin.deliveries set due_at = now() where user_id = 'a'")
    await sandbox.resend.wait_for(1)
    await retry_now(app)

    assert [each.address[0] for each in sandbox.resend.accepted] == ["a", "c"]
    assert dict(await app.tuples(ENDINGS)) == {"a": "sent", "b": "cancelled", "c": "sent"}


async def test_a_batch_is_retried_without_what_has_been_retracted(app, sandbox, daemons):
    await person(app, "ana")
    sandbox.resend.inject(UNAVAILABLE, times=1)
    await daemons.start(PATIENT, catalog=COMMENTS)
    for text in "fine", "rude", "good":
        await app.send("comment", {"user": "ana", "text": text})
    await app.until(WAITING, equals=1)
    await app.execute("update tocsin.batches set ready_at = now(), due_at = now()")
    await app.until(RETRYING, equals=1)

    await app.call("retract", "comment:rude")
    await retry_now(app)

    [email] = sandbox.resend.accepted
    assert set(email.text.split()) == {"fine", "good"}


@pytest.mark.parametrize("has_arrived", [True, False])
async def test_a_call_whose_file_has_been_erased_still_sends_once(
    app, sandbox, daemons, has_arrived
):
    await person(app, "ana")
    sandbox.resend.inject(LoseReply() if has_arrived else Reset(), times=1)
    await daemons.start(PATIENT, catalog=COMMENTS + 'attachments = "files"')
    for text in "rude", "good":
        files = [{"filename": text, "content": text}]
        await app.send("comment", {"user": "ana", "text": text, "files": files})
    await app.execute("update tocsin.batches set ready_at = now(), due_at = now()")
    await app.until(RETRYING, equals=1)

    await app.call("retract", "comment:rude")
    await app.until("select count(distinct event_id) from tocsin.attachments", equals=1)
    await retry_now(app)

    [email] = sandbox.resend.accepted
    assert len(email.attachments) == 1 + has_arrived
    assert await app.tuples(ENDINGS) == [("ana", "sent")]


async def test_a_batch_that_cannot_be_composed_again_fails_rather_than_quote_a_retraction(
    app, sandbox, daemons
):
    await person(app, "ana")
    sandbox.resend.inject(UNAVAILABLE, times=2)
    daemon = await daemons.start(PATIENT, catalog=COMMENTS)
    for text in "fine", "rude":
        await app.send("comment", {"user": "ana", "text": text})
    await app.execute("update tocsin.batches set ready_at = now(), due_at = now()")
    await app.until(RETRYING, equals=1)
    await daemon.stop()
    await app.execute("update tocsin.deliveries set due_at = now()")
    await daemons.start(PATIENT, catalog=COMMENTS.replace("each.text", "each.added"))
    await app.until("select count(*) from tocsin.attempts", equals=2)  # Repeated as it was.

    await app.call("retract", "comment:rude")
    await app.until("select count(*) from tocsin.batch_members", equals=1)
    await retry_now(app)

    assert sandbox.resend.request_count == 2
    assert (await app.value("select error from tocsin.deliveries")).startswith("template_failed")
