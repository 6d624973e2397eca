"""Resend batches whose first call has an unknown outcome, through the real daemon."""

import pytest

from commands.sandbox import Error, LoseReply

WAITING = "select count(*) from tocsin.delivery_status where status = 'pending' and attempts = 1"
STATUSES = "select user_id, status from tocsin.delivery_status order by 1"


async def stalled_batch(app, sandbox, daemons, users, fault):
    """One call for all the users, which meets `fault`."""
    for user_id in users:
        await app.call("set_user", user_id, {"email": f"{user_id}@example.org"})
    await app.call("enqueue", "notify", {"users": users, "title": "Hello", "email": True})
    sandbox.resend.inject(fault, times=1)
    await daemons.start({"email": {"retry_base": 3600, "retry_cap": 7200}})
    await app.until(WAITING, equals=len(users))


async def test_its_members_come_due_together(app, sandbox, daemons):
    await stalled_batch(app, sandbox, daemons, list("abcdef"), Error("application_error"))

    assert await app.value("select count(distinct due_at) from tocsin.deliveries") == 1


async def test_one_members_repeat_settles_all_that_went_with_it(app, sandbox, daemons):
    await stalled_batch(app, sandbox, daemons, list("abc"), LoseReply())

    await app.execute(
        """update tocsin.deliveries set status = 'failed', finished_at = now() where user_id = 'c';
        update tocsin.deliveries set due_at = now() where user_id = 'a'"""
    )
    await app.delivered()

    assert await app.tuples(STATUSES) == [("a", "sent"), ("b", "sent"), ("c", "sent")]
    assert (sandbox.resend.request_count, len(sandbox.resend.accepted)) == (2, 3)


@pytest.mark.parametrize(
    ("fault", "mailed"), [(Error("application_error"), "ac"), (LoseReply(), "abc")]
)
async def test_a_withdrawn_member_is_left_out_unless_it_has_gone_already(
    app, sandbox, daemons, fault, mailed
):
    await stalled_batch(app, sandbox, daemons, list("abc"), fault)

    await app.call("delete_user", "b")
    await app.execute("update tocsin.deliveries set due_at = now()")
    await app.delivered()

    accepted = {each.address[0]: each.id for each in sandbox.resend.accepted}
    assert [each.address[0] for each in sandbox.resend.accepted] == list(mailed)
    assert await app.tuples(
        "select user_id, provider_id from tocsin.delivery_status where status = 'sent' order by 1"
    ) == [("a", accepted["a"]), ("c", accepted["c"])]


async def test_a_member_who_has_turned_email_off_is_left_out(app, sandbox, daemons):
    await stalled_batch(app, sandbox, daemons, list("abc"), Error("application_error"))

    await app.call("set_preferences", "b", {"email": False})
    await app.execute("update tocsin.deliveries set due_at = now()")
    await app.delivered()

    assert [each.address[0] for each in sandbox.resend.accepted] == ["a", "c"]
    assert await app.tuples(STATUSES) == [("a", "sent"), ("b", "cancelled"), ("c", "sent")]


async def test_a_shorter_call_whose_reply_is_lost_is_found_again(app, sandbox, daemons):
    await stalled_batch(app, sandbox, daemons, list("abc"), Error("application_error"))
    sandbox.resend.inject(LoseReply())
    await app.call("delete_user", "b")
    await app.execute("update tocsin.deliveries set due_at = now()")
    await app.until(WAITING.replace("attempts = 1", "attempts = 2"), equals=2)

    sandbox.resend.clear_faults()
    await app.call("delete_user", "c")
    await app.execute("update tocsin.deliveries set due_at = now()")
    await app.delivered()

    assert [each.address[0] for each in sandbox.resend.accepted] == ["a", "c"]
    assert await app.tuples(STATUSES) == [("a", "sent")]
