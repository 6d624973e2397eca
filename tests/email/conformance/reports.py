"""What a provider's reports and inbound mail must lead to."""

from attrs import evolve

from commands.sandbox import Hang
from storage.operations.recovery import Filter, retry_deliveries
from tests.email.conformance.trial import received


async def a_delivery_is_recorded_once(trial):
    email = await trial.sent()
    assert await trial.post(trial.report("deferred", email)) == 200
    assert await trial.column("delivered_at", email.address) is None

    hook = trial.report("delivered", email)
    assert await trial.post(hook) == 200
    first = await trial.column("delivered_at", email.address)
    assert first is not None
    assert await trial.post(hook) == 200
    assert await trial.column("delivered_at", email.address) == first
    assert await trial.ending(email.address) == ("sent", None)
    if trial.reporter.name != "resend":  # There, tracking is a setting of the domain.
        assert not (trial.reporter.relayed(email) if trial.name == "smtp" else email).is_tracked


async def a_forged_report_changes_nothing(trial):
    email = await trial.sent()
    genuine = trial.report("bounced", email)
    forged = [
        trial.report("bounced", email, by=getattr(trial.impostors, trial.reporter.name)),
        evolve(genuine, body=b"{}", headers={"content-type": "application/json"}),
    ]
    if trial.reporter.name != "postmark":  # It has a password, and signs nothing.
        other = await trial.sent()
        seen = trial.report("complained", other)
        assert await trial.post(seen) == 200
        body = seen.body.replace(other.address.encode(), email.address.encode())
        forged.append(evolve(seen, body=body))
    assert [await trial.post(each) for each in forged] == [401] * len(forged)
    assert await trial.ending(email.address) == ("sent", None)
    assert await trial.suppressed(email.address) == [None]


async def a_bounce_fails_its_recipient_and_suppresses_that_address_alone(trial):
    copies = gone, annoyed, fine = [trial.address() for _ in range(3)]
    to = (email := await trial.sent(cc=copies)).address
    assert await trial.post(trial.report("bounced", email, gone)) == 200
    assert await trial.post(trial.report("complained", email, annoyed)) == 200
    assert await trial.ending(to) == ("sent", None)
    assert await trial.suppressed(to, *copies) == [None, "bounce", "complaint", None]

    hook = trial.report("bounced", email)
    assert [await trial.post(hook), await trial.post(hook)] == [200, 200]
    assert await trial.ending(to) == ("failed", "bounced")
    assert await trial.suppressed(to, fine) == ["bounce", None]
    feedback = [await trial.feedback(each) for each in (to, *copies)]
    assert feedback == [[("bounced", None)], [("bounced", None)], [("complained", None)], []]
    drops = "select count(*) from tocsin.delivery_attempts where delivery_id = $1 and error > ''"
    assert await trial.app.value(drops, await trial.column("id", to)) == 1


async def another_failure_keeps_the_address_and_may_follow_a_retry(trial):
    to, earlier = await trial.enqueue(), []
    for copies in 1, 2:
        assert await trial.ending(to) == ("sent", None)
        assert len(trial.arrivals(to)) == copies
        for hook in earlier:  # A repeat of this is no news of the retry.
            assert (await trial.post(hook), await trial.ending(to)) == (200, ("sent", None))
        earlier.append(trial.report("rejected", trial.arrivals(to)[-1]))
        assert await trial.post(earlier[-1]) == 200
        assert (await trial.ending(to))[0] == "failed"
        if copies == 1:
            only = Filter(event=await trial.column("event_id", to))
            await retry_deliveries(trial.database, only, dry_run=False)
    assert await trial.suppressed(to) == [None]


async def a_report_that_overtakes_the_reply_is_not_lost(trial, *, is_tagged=True):
    trial.stand_in.inject(hang := Hang(accept_first=True), address=(to := trial.address()))
    await trial.enqueue(to)
    [email] = await trial.stand_in.wait_for(lambda each: each.address == to)
    known = email if is_tagged else evolve(email, metadata={})
    status = await trial.post(hook := trial.report("bounced", known))
    hang.release()
    await trial.ending(to)
    if status == 503:  # The provider is asked to call again.
        status = await trial.post(hook)
    await trial.sent()  # By now the late reply has had its chance to undo it.
    assert (status, await trial.ending(to)) == (200, ("failed", "bounced"))


async def a_report_with_only_the_id_from_the_smtp_reply_finds_its_email(trial):
    email = await trial.sent()
    own_id = (await trial.column("provider_id", email.address)).split()[-1]
    known = evolve(trial.reporter.relayed(email), id=own_id, metadata={})
    assert await trial.post(trial.reporter.report("bounced", known)) == 200
    assert await trial.ending(email.address) == ("failed", "bounced")


async def a_reply_comes_back_once(trial):
    email = received(await trial.sent(kind="question"))
    to = email.message["Reply-To"].addresses[0].addr_spec
    mime = f"From: {email.address}\r\nMessage-ID: <re.{email.address}>\r\n\r\nYes.\r\n".encode()
    assert [await trial.post(trial.reporter.inbound(mime, to)) for _ in range(2)] == [200, 200]
    assert await trial.feedback(email.address) == [("replied", "Yes.")]


REPORTS = [
    a_delivery_is_recorded_once,
    a_forged_report_changes_nothing,
    a_bounce_fails_its_recipient_and_suppresses_that_address_alone,
    another_failure_keeps_the_address_and_may_follow_a_retry,
    a_report_that_overtakes_the_reply_is_not_lost,
]
