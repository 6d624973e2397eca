"""What real daemons record of a server that refuses our account, throttles, or never answers."""

from commands.sandbox import Error, Hang, LoseReply

STATUS = "select status from tocsin.delivery_status"


def by_smtp(sandbox, **email):
    return {"email": {"resend": None, "smtp": {"url": sandbox.smtp.url}, **email}}


async def mail(app, *names):
    for name in names:
        await app.call("set_user", name, {"email": f"{name}@example.org"})
    await app.call("enqueue", "notify", {"users": names, "title": "Hi", "email": True})


async def test_a_server_that_never_answers_gets_three_copies_until_a_retry(app, sandbox, daemons):
    sandbox.smtp.inject(Error("try_later"), times=3)  # A refusal is no copy.
    sandbox.smtp.inject(LoseReply(), times=2)
    sandbox.smtp.inject(Hang(accept_first=True))
    daemon = await daemons.start(by_smtp(sandbox) | {"outbound": {"timeout": 0.5}})
    await mail(app, "ada")
    await app.until(STATUS, equals="failed")
    assert sandbox.smtp.accepted_count == 3
    error = await app.value("select error from tocsin.delivery_status")
    assert error == "outcome_unknown: timeout at DATA (it may have arrived)"

    sandbox.smtp.clear_faults()
    await daemon.command("retry", "--reason", "outcome_unknown")
    await app.until(STATUS, equals="sent")


async def test_a_copy_counts_although_its_daemon_was_killed(app, sandbox, daemons):
    sandbox.smtp.inject(LoseReply(), times=2)
    sandbox.smtp.inject(Hang(accept_first=True))
    first = await daemons.start(by_smtp(sandbox))
    await mail(app, "ada")
    await sandbox.smtp.wait_for(3)
    await first.kill()

    with_both = {"email": {"smtp": {"url": sandbox.smtp.url}}, "sweeper": {"stuck_after": 1}}
    await daemons.start(with_both)
    await app.until(STATUS, equals="failed")
    assert (sandbox.smtp.accepted_count, sandbox.resend.accepted_count) == (3, 0)
    assert "may have arrived" in await app.value("select error from tocsin.delivery_status")


async def test_a_later_refusal_does_not_hide_a_copy(app, sandbox, daemons):
    sandbox.smtp.inject(LoseReply(), times=1)
    sandbox.smtp.inject(Error("spam"))
    await daemons.start(by_smtp(sandbox))
    await mail(app, "ada")
    await app.until(STATUS, equals="failed")
    error = await app.value("select error from tocsin.delivery_status")
    assert error.endswith("refused as spam (it may have arrived)")


async def test_mail_waits_out_the_relays_daily_limit(app, sandbox, daemons):
    sandbox.smtp.quota = 0
    email = {"resend": None, "smtp": {"url": sandbox.smtp.url}, "max_attempts": 1}
    daemon = await daemons.start({"email": email})
    await app.call("set_user", "ada", {"email": "ada@example.org"})
    await app.call("enqueue", "notify", {"user": "ada", "title": "Hi", "email": True})
    await daemon.wait_for_log("provider paused", provider="smtp")
    sandbox.smtp.quota = None
    await app.delivered()
    assert await app.tuples("select status, attempts from tocsin.delivery_status") == [("sent", 1)]
