"""Calls to Resend are full when mail waits for its rate, and no email waits for a call to fill."""

import json
from contextlib import asynccontextmanager

import trio
from attrs import evolve
from trio.testing import wait_all_tasks_blocked

from actors.delivery.attempts import NOT_SENT, Attempts
from actors.media.email.providers.resend.gathering import CALLS_IN_LINE, LARGEST_CALL
from storage.records import Outcome, Priority, Verdict
from tests.email.outbox import deliver, names, verdicts
from tests.support.database import PATIENCE


def sizes(resend):
    return [len(json.loads(request.body)) for request in resend.requests]


def readers(count):
    return [f"reader{number}" for number in range(count)]


async def test_a_campaign_goes_in_calls_of_a_hundred(app, sandbox, daemons):
    await daemons.start()
    await app.execute(
        """select tocsin.set_user('u' || n, jsonb_build_object('email', n || '@example.org'))
        from generate_series(1, 450) n"""
    )
    await app.send("notify", {"group": "everyone", "title": "News", "email": True})
    await app.delivered()
    assert (sandbox.resend.accepted_count, max(sizes(sandbox.resend))) == (450, 100)


async def test_mail_that_was_claimed_one_by_one_shares_calls(outbox, sandbox):
    emails = await outbox.add(*readers(40))
    options = {"public_url": None, "rate": 5, "batch_size": 25}
    async with outbox.dispatcher("resend", **options) as dispatcher, trio.open_nursery() as nursery:
        for email in emails:
            nursery.start_soon(deliver, dispatcher, [email])
    assert sorted(names(sandbox.resend)) == sorted(readers(40))
    assert len(sizes(sandbox.resend)) <= 4
    assert max(sizes(sandbox.resend)) <= 25


async def test_a_critical_email_takes_the_next_call(outbox, sandbox):
    bulk, urgent = (
        await outbox.add(*readers(10)),
        await outbox.add("ada", priority=Priority.CRITICAL),
    )
    options = {"rate": 5, "batch_size": 2}
    asked, turns, line_is_full = [], [], trio.Event()
    async with outbox.dispatcher("resend", **options) as dispatcher, trio.open_nursery() as nursery:
        rate = dispatcher.accounts.route[0].rate
        acquire = rate.acquire
        rate.limit(0)  # No call has its turn until the critical one has asked too.
        rate.count()

        async def noting(priority):
            asked.append(priority)
            if len(asked) == CALLS_IN_LINE:
                line_is_full.set()
            if priority is Priority.CRITICAL:
                rate.limit(options["rate"])
            await acquire(priority)
            turns.append(priority)

        rate.acquire = noting
        nursery.start_soon(deliver, dispatcher, bulk)
        with trio.fail_after(PATIENCE):
            await line_is_full.wait()
        assert await verdicts(dispatcher, urgent) == ["sent"]
    assert turns == [Priority.CRITICAL] + 5 * [Priority.BULK]
    assert sorted(sizes(sandbox.resend)) == [1, 2, 2, 2, 2, 2]


async def test_long_emails_make_smaller_calls(outbox, sandbox):
    emails = await outbox.add(*readers(12))
    long = evolve(emails[0].content, html=f"<p>{'é' * 200_000}</p>")
    async with outbox.dispatcher("resend") as dispatcher:
        await deliver(dispatcher, [evolve(each, content=long) for each in emails])
    assert sorted(sizes(sandbox.resend)) == [2, 10]
    assert all(len(request.body) < LARGEST_CALL for request in sandbox.resend.requests)


async def test_an_email_that_is_stopped_while_it_waits_stops_no_other(outbox, sandbox):
    """Each is a claim of its own, and the last call is made ready after its checks have aged."""
    *others, stopped = emails = await outbox.add(*readers(8))
    ends = {}

    async def check(batch, *, has_waited):
        stop = Outcome(Verdict.CANCELLED, "retracted") if has_waited else None
        return [(each, stop if each is stopped else None) for each in batch]

    def note(delivery, outcome):
        ends[delivery.id] = outcome.verdict

    options = {"public_url": None, "rate": 2, "batch_size": 2}
    async with outbox.dispatcher("resend", **options) as dispatcher, trio.open_nursery() as nursery:
        for email in emails:
            nursery.start_soon(Attempts([email], check, note).make, dispatcher.deliver)
            await wait_all_tasks_blocked()
    assert ends == {stopped.id: "cancelled"} | {each.id: "sent" for each in others}
    assert sorted(names(sandbox.resend)) == readers(7)


@asynccontextmanager
async def with_a_full_line(outbox):
    """No call goes until the event is set, so all new mail gathers in one."""
    async with (
        outbox.dispatcher("resend", public_url=None) as dispatcher,
        trio.open_nursery() as nursery,
    ):
        may_go = trio.Event()
        dispatcher.accounts.route[0].rate.acquire = lambda _: may_go.wait()
        for email in await outbox.add(*["ahead"] * CALLS_IN_LINE):
            nursery.start_soon(deliver, dispatcher, [email])
            await wait_all_tasks_blocked()
        with trio.fail_after(PATIENCE):
            yield dispatcher, may_go


async def test_the_claims_that_share_a_call_are_checked_together(outbox, sandbox, monkeypatch):
    """Or they would add up, and each may wait half a second for a workspace's `still`."""
    monkeypatch.setattr("actors.delivery.attempts.CHECK_HOLDS_FOR", -1)
    emails = await outbox.add(*readers(10))
    begun = []
    rounds = [trio.Event(), trio.Event()]  # Before the wait for the rate, and after it.

    async def check(batch, *, has_waited):
        if has_waited:
            all_have_begun = rounds[len(begun) // len(emails)]
            begun.extend(batch)
            if len(begun) % len(emails) == 0:
                all_have_begun.set()
            await all_have_begun.wait()
        return [(each, None) for each in batch]

    async with with_a_full_line(outbox) as (dispatcher, may_go), trio.open_nursery() as nursery:
        for email in emails:
            nursery.start_soon(Attempts([email], check, lambda *_: None).make, dispatcher.deliver)
        await wait_all_tasks_blocked()
        may_go.set()
    assert sorted(sizes(sandbox.resend)) == [1, 1, 10]


async def test_a_claim_that_meets_a_fault_leaves_no_copy_in_anothers_call(outbox, sandbox):
    """After a fault, each delivery of the claim that has not ended is tried again by itself."""
    other, *faulty = await outbox.add("ada", "bob", "cy")
    ends = []

    async def check(batch, *, has_waited):
        return [(each, None) for each in batch]

    async def deliver_and_fail(batch, attempts):
        async with trio.open_nursery() as nursery:
            nursery.start_soon(dispatcher.deliver, batch, attempts)
            await wait_all_tasks_blocked()
            if len(batch) > 1:
                raise RuntimeError
            may_go.set()

    async with with_a_full_line(outbox) as (dispatcher, may_go), trio.open_nursery() as nursery:
        nursery.start_soon(deliver, dispatcher, [other])
        await wait_all_tasks_blocked()
        await Attempts(faulty, check, lambda _, end: ends.append(end)).make(deliver_and_fail)
        may_go.set()
    assert sorted(names(sandbox.resend)) == ["ada", "ahead", "ahead"]
    assert ends == [NOT_SENT, NOT_SENT]
