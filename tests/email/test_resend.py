import json

import pytest
import trio
from attrs import evolve

from actors.rules.parsing.addresses import address_hash
from actors.rules.tokens.unsubscribe import read_token
from commands.sandbox.faults import Answer, Delay, Error, Hang, LoseReply
from storage.connection.database import open_database
from storage.connection.installation import signing_key
from storage.records import Priority
from tests.email.outbox import PUBLIC_URL, deliver, names, verdicts


def keys(resend):
    return [request.headers["idempotency-key"] for request in resend.requests]


async def test_due_emails_go_in_one_call(outbox, sandbox, database):
    async with outbox.dispatcher("resend") as dispatcher:
        outcomes = await deliver(dispatcher, await outbox.add("ada", "bob", "cy"))

    assert sandbox.resend.request_count == 1
    assert names(sandbox.resend) == ["ada", "bob", "cy"]
    assert [(outcome.verdict, outcome.provider_id) for outcome in outcomes] == [
        ("sent", email.id) for email in sandbox.resend.accepted
    ]
    email = sandbox.resend.accepted[1]
    assert "Some news." in email.text
    assert "Some news." in email.html
    token = email.json["headers"]["List-Unsubscribe"][1:-1].removeprefix(
        f"{PUBLIC_URL}/unsubscribe/"
    )
    assert read_token(await signing_key(database), token)[:2] == (
        address_hash(email.address),
        "news",
    )


async def test_mail_goes_without_a_public_url(outbox, sandbox):
    async with outbox.dispatcher("resend", public_url=None) as dispatcher:
        assert await verdicts(dispatcher, await outbox.add("ada")) == ["sent"]
    assert b"nsubscribe" not in sandbox.resend.requests[0].body


async def test_the_batch_is_committed_before_it_is_sent(outbox, sandbox, app):
    sandbox.resend.inject(hang := Hang())
    async with outbox.dispatcher("resend") as dispatcher, trio.open_nursery() as nursery:
        nursery.start_soon(deliver, dispatcher, await outbox.add("ada", "bob"))
        await hang.wait_for()
        stored = await app.tuples(
            """select key::text, body, batch_position from tocsin.deliveries
            join tocsin.email_batches on key = batch_key order by id"""
        )
        hang.release()
    (request,) = sandbox.resend.requests
    assert stored == [(request.headers["idempotency-key"], request.body, at) for at in (0, 1)]


async def test_a_bad_recipient_fails_alone(outbox, sandbox):
    sandbox.resend.invalid_recipients.add("bob@example.org")
    async with outbox.dispatcher("resend") as dispatcher:
        outcomes = await deliver(dispatcher, await outbox.add("ada", "bob", "no@domain", "cy"))

    assert [outcome.verdict for outcome in outcomes] == ["sent", "drop", "drop", "sent"]
    assert outcomes[3].provider_id == sandbox.resend.accepted[1].id
    assert sandbox.resend.request_count == 1


@pytest.mark.parametrize("error", ["validation_error", "security_error"])
async def test_a_batch_refused_for_one_email_is_split_until_it_fails_alone(outbox, sandbox, error):
    sandbox.resend.inject(Error(error), address="u5@example.org")
    people = [f"u{number}" for number in range(20)]
    async with outbox.dispatcher("resend") as dispatcher:
        results = await verdicts(dispatcher, await outbox.add(*people))

    assert results == ["drop" if name == "u5" else "sent" for name in people]
    assert names(sandbox.resend) == [name for name in people if name != "u5"]
    assert len(set(keys(sandbox.resend))) == sandbox.resend.request_count <= 11


async def test_a_batch_found_invalid_on_a_replay_is_split_too(outbox, sandbox):
    sandbox.resend.inject(Error("application_error"), times=1)
    sandbox.resend.inject(Error("validation_error"), address="bob@example.org")
    async with outbox.dispatcher("resend") as dispatcher:
        await deliver(dispatcher, batch := await outbox.add("ada", "bob", "cy"))
        results = [await verdicts(dispatcher, await outbox.reclaim(each)) for each in batch]
    assert results == [["sent"], ["drop"], ["sent"]]
    assert names(sandbox.resend) == ["ada", "cy"]


@pytest.mark.parametrize(
    ("error", "verdict"),
    [
        ("rate_limit_exceeded", "deferred"),
        ("daily_quota_exceeded", "paused"),
        ("invalid_api_key", "paused"),
        ("security_error", "drop"),
    ],
)
async def test_a_refused_replay_proves_nothing_about_the_first_try(outbox, sandbox, error, verdict):
    sandbox.resend.inject(LoseReply(), times=1)
    sandbox.resend.inject(Error(error))
    async with outbox.dispatcher("resend") as dispatcher:
        await deliver(dispatcher, batch := await outbox.add("ada", "bob"))
        assert await verdicts(dispatcher, await outbox.reclaim(*batch)) == [verdict] * 2
    assert await outbox.frozen() == 2
    assert len(set(keys(sandbox.resend))) == 1


async def test_a_lost_reply_sends_once_even_if_the_text_has_changed(outbox, sandbox):
    sandbox.resend.inject(LoseReply(), times=1)
    async with outbox.dispatcher("resend") as dispatcher:
        batch = await outbox.add("ada", "bob")
        assert await verdicts(dispatcher, batch) == ["retry"] * 2
        edited = [
            evolve(delivery, content=evolve(delivery.content, title="Edited"))
            for delivery in await outbox.reclaim(*batch)
        ]
        assert await verdicts(dispatcher, edited) == ["sent"] * 2
    assert names(sandbox.resend) == ["ada", "bob"]


@pytest.mark.parametrize("has_arrived", [True, False])
async def test_an_invalid_new_text_does_not_double_the_others(outbox, sandbox, has_arrived):
    sandbox.resend.inject(LoseReply() if has_arrived else Error("application_error"), times=1)
    async with outbox.dispatcher("resend") as dispatcher:
        await deliver(dispatcher, batch := await outbox.add("ada", "bob", "cy"))
        sandbox.resend.inject(Error("validation_error"), address="new@example.org")
        ada, bob, cy = await outbox.reclaim(*batch)
        moved = evolve(ada, target=evolve(ada.target, address="new@example.org"))
        outcomes = await deliver(dispatcher, [moved, bob, cy])

    assert [each.verdict for each in outcomes] == ["drop", "sent", "sent"]
    assert names(sandbox.resend) == ["ada"] * has_arrived + ["bob", "cy"]


async def test_a_member_is_not_lost_when_another_daemon_takes_its_key(outbox, sandbox):
    sandbox.resend.inject(Error("application_error"), times=1)
    async with outbox.dispatcher("resend", rate=1) as slow, outbox.dispatcher("resend") as quick:
        await deliver(slow, batch := await outbox.add("ada", "bob"))
        ada, bob = await outbox.reclaim(*batch)
        outcomes = []

        async def retry():
            outcomes.extend(await verdicts(slow, [ada]))

        async with trio.open_nursery() as nursery:
            nursery.start_soon(retry)
            await outbox.app.until("select shortenings <> '[]' from tocsin.email_batches")
            await deliver(quick, [bob])

    assert (outcomes, sorted(names(sandbox.resend))) == (["sent"], ["ada", "bob"])


async def test_a_refusal_after_libcurl_repeats_a_request_thaws_nothing(outbox, sandbox):
    async with outbox.dispatcher("resend") as dispatcher:
        await deliver(dispatcher, await outbox.add("warm"))  # Only a reused connection is repeated.
        sandbox.resend.inject(LoseReply(), times=1)
        sandbox.resend.inject(Error("rate_limit_exceeded"), times=1)
        await deliver(dispatcher, batch := await outbox.add("ada"))
        sandbox.resend.clear_faults()
        assert await verdicts(dispatcher, await outbox.reclaim(*batch)) == ["sent"]
    assert names(sandbox.resend) == ["warm", "ada"]


async def test_a_crash_in_mid_call_sends_once(outbox, sandbox):
    sandbox.resend.inject(hang := Hang(accept_first=True), times=1)
    batch = await outbox.add("ada", "bob")
    async with outbox.dispatcher("resend") as dispatcher, trio.open_nursery() as nursery:
        nursery.start_soon(deliver, dispatcher, batch)
        await hang.wait_for()
        nursery.cancel_scope.cancel()
    hang.release()

    async with outbox.dispatcher("resend") as successor:
        assert await verdicts(successor, await outbox.reclaim(*batch)) == ["sent"] * 2
    assert names(sandbox.resend) == ["ada", "bob"]


async def test_a_claim_may_hold_parts_of_several_batches_and_new_mail(outbox, sandbox):
    sandbox.resend.invalid_recipients.add("bad@example.org")
    sandbox.resend.inject(LoseReply(), times=2)
    async with outbox.dispatcher("resend") as dispatcher:
        await deliver(dispatcher, first := await outbox.add("ada", "bad", "cy"))
        await deliver(dispatcher, second := await outbox.add("dee", "eve"))
        mixed = await outbox.reclaim(*first[1:], second[1]) + await outbox.add("new")
        outcomes = await deliver(dispatcher, mixed)

    ids = {email.address: email.id for email in sandbox.resend.accepted}
    assert [outcome.verdict for outcome in outcomes] == ["drop", "sent", "sent", "sent"]
    assert [each.provider_id for each in outcomes] == [ids.get(d.target.address) for d in mixed]
    assert names(sandbox.resend) == ["ada", "cy", "dee", "eve", "new"]


async def test_members_claimed_apart_do_not_collide_on_their_key(outbox, sandbox):
    sandbox.resend.inject(LoseReply(), times=1)
    async with outbox.dispatcher("resend") as dispatcher:
        await deliver(dispatcher, batch := await outbox.add("ada", "bob", "cy"))
        sandbox.resend.inject(Delay(0.1))
        claims = [await outbox.reclaim(delivery, copies=1) for delivery in batch]
        async with trio.open_nursery() as nursery:
            for claim in claims:
                nursery.start_soon(deliver, dispatcher, claim)
    assert (sandbox.resend.replays, sandbox.resend.most_in_flight) == (3, 1)


async def test_nothing_is_sent_unless_every_member_is_still_ours(outbox, sandbox, app):
    batch = await outbox.add("ada", "bob")
    await outbox.reclaim(batch[1])
    async with outbox.dispatcher("resend") as dispatcher:
        assert await verdicts(dispatcher, batch) == ["deferred"] * 2
    assert sandbox.resend.request_count == await outbox.frozen() == 0
    assert await app.value("select count(*) from tocsin.email_batches") == 0


async def test_nothing_is_thawed_once_another_daemon_holds_a_member(outbox, sandbox):
    sandbox.resend.inject(hang := Hang(then=Error("daily_quota_exceeded")))
    batch = await outbox.add("ada", "bob")
    async with outbox.dispatcher("resend") as dispatcher, trio.open_nursery() as nursery:
        nursery.start_soon(deliver, dispatcher, batch)
        await hang.wait_for()
        await outbox.reclaim(batch[1])
        hang.release()
    assert await outbox.frozen() == 2


async def test_mail_whose_batch_was_swept_joins_a_new_one(outbox, sandbox, app):
    sandbox.resend.inject(Error("application_error"), times=1)
    async with outbox.dispatcher("resend") as dispatcher:
        await deliver(dispatcher, batch := await outbox.add("ada", "bob"))
        await app.execute("delete from tocsin.email_batches")
        assert await verdicts(dispatcher, await outbox.reclaim(batch[1])) == ["sent"]
    assert names(sandbox.resend) == ["bob"]


@pytest.mark.parametrize(
    ("copies", "ending"), [(0, ("sent", None)), (1, ("drop", "outcome_unknown"))]
)
async def test_a_batch_frozen_with_a_wrong_sender_ends_once_that_is_corrected(
    outbox, sandbox, copies, ending
):
    sandbox.resend.inject(Error("application_error"), times=1)
    async with outbox.dispatcher("resend", sender="a@unverified.test") as dispatcher:
        await deliver(dispatcher, batch := await outbox.add("ada"))
        assert await verdicts(dispatcher, await outbox.reclaim(*batch)) == ["paused"]
    async with outbox.dispatcher("resend") as dispatcher:
        (outcome,) = await deliver(dispatcher, await outbox.reclaim(*batch, copies=copies))
    assert (outcome.verdict, outcome.reason) == ending


async def test_a_refused_connection_thaws_and_a_timeout_does_not(outbox, sandbox, closed_port):
    async with outbox.dispatcher(
        "resend", base_url=f"https://127.0.0.1:{closed_port}"
    ) as dispatcher:
        batch = await outbox.add("ada")
        assert await verdicts(dispatcher, batch) == ["retry"]
    assert await outbox.frozen() == 0

    sandbox.resend.inject(Hang())
    async with outbox.dispatcher("resend", timeout=1) as dispatcher:
        assert await verdicts(dispatcher, await outbox.reclaim(*batch)) == ["retry"]
    assert await outbox.frozen() == 1


async def test_a_lost_database_defers(outbox, sandbox, closed_port):
    sandbox.resend.inject(LoseReply(), times=1)
    async with outbox.dispatcher("resend") as dispatcher:
        await deliver(dispatcher, frozen := await outbox.add("ada"))
    batch = await outbox.reclaim(*frozen) + await outbox.add("bob")

    async with open_database(f"postgresql://nobody@127.0.0.1:{closed_port}/none") as lost:
        for public_url in (PUBLIC_URL, None):  # With and without a signing key to fetch.
            async with outbox.dispatcher(
                "resend", database=lost, public_url=public_url
            ) as dispatcher:
                assert await verdicts(dispatcher, batch) == ["deferred"] * 2
    assert sandbox.resend.request_count == 1


async def test_the_rate_limit_headers_slow_a_rate_that_is_set_too_high(outbox, sandbox):
    sandbox.resend.rate = 3
    async with outbox.dispatcher("resend") as dispatcher:
        for number in range(7):
            assert await verdicts(dispatcher, await outbox.add(f"u{number}")) == ["sent"]


async def test_critical_mail_overtakes_bulk_that_waits_for_its_turn(outbox, sandbox, app):
    spent = {"ratelimit-remaining": "0", "ratelimit-reset": "2"}
    sandbox.resend.inject(Answer(200, {"data": [{"id": "1"}]}, spent), times=1)
    bulk = [await outbox.add(f"u{number}") for number in range(4)]
    reset = await outbox.add("reset", priority=Priority.CRITICAL)
    async with outbox.dispatcher("resend", rate=20) as dispatcher, trio.open_nursery() as nursery:
        await deliver(dispatcher, bulk[0])
        for batch in bulk[1:]:
            nursery.start_soon(deliver, dispatcher, batch)
        await app.until("select count(batch_key) from tocsin.deliveries", equals=4)
        nursery.start_soon(deliver, dispatcher, reset)
    assert names(sandbox.resend)[0] == "reset"
    assert "List-Unsubscribe" not in json.dumps(sandbox.resend.accepted[0].json)
