from functools import partial

import pytest
import trio
from attrs import evolve

from actors.delivery.provider import Limits
from actors.media.email.providers import smtp
from commands.sandbox.faults import Answer, Error, Hang, LoseReply, Reset
from storage.records import Priority
from tests.email.outbox import deliver, names, verdicts


@pytest.mark.parametrize("scheme", ["smtp", "smtps", "smtp+plain"])
async def test_each_scheme_delivers_both_parts(outbox, sandbox, scheme):
    sandbox.smtp.password = "p@ss/w:rd#é %41"
    (delivery,) = await outbox.add("ada")
    content = evolve(delivery.content, title="Été", body="Zoë\n.\n.. dots")
    async with outbox.dispatcher("smtp", url=sandbox.smtp.url_for(scheme) + "\n") as dispatcher:
        assert await verdicts(dispatcher, [evolve(delivery, content=content)]) == ["sent"]

    (email,) = sandbox.smtp.accepted
    assert (email.sender, email.recipients) == ("notifications@example.org", ("ada@example.org",))
    assert email.subject == "Été"
    assert email.text.startswith("Zoë\n.\n.. dots\n")
    assert "Zoë" in email.html
    assert sandbox.smtp.refused == []


async def test_a_long_unsubscribe_link_is_left_whole(outbox, sandbox):
    public_url = "https://notify.example.org/" + "long/" * 40
    async with outbox.dispatcher("smtp", public_url=public_url) as dispatcher:
        await deliver(dispatcher, await outbox.add("ada"))
    (email,) = sandbox.smtp.accepted
    link = email.text.split()[-1]
    assert link.startswith(f"{public_url}unsubscribe/")
    assert f"\r\nList-Unsubscribe: <{link}>\r\n".encode() in email.request.body


@pytest.mark.parametrize("scheme", ["smtp", "smtps"])
async def test_an_untrusted_certificate_pauses(outbox, sandbox, scheme):
    async with outbox.dispatcher(
        "smtp", url=sandbox.smtp.url_for(scheme), ca_file=None
    ) as dispatcher:
        (outcome,) = await deliver(dispatcher, await outbox.add("ada"))
    assert (outcome.verdict, outcome.reason) == ("paused", "TLS failed")
    assert "certificate" in outcome.reply
    (finding,) = await dispatcher.check()
    assert "set outbound.ca_file" in finding.fix


async def test_a_server_without_starttls_gets_no_mail(outbox, sandbox):
    url = sandbox.smtp.url_for("smtp+plain").replace("+plain", "")
    async with outbox.dispatcher("smtp", url=url) as dispatcher:
        assert await verdicts(dispatcher, await outbox.add("ada")) == ["paused"]
    assert sandbox.smtp.accepted == []


async def test_a_server_that_is_down_or_silent_is_retried(outbox, sandbox, closed_port):
    sandbox.smtp.inject(Hang(), stage="GREETING")
    for url in (f"smtp://127.0.0.1:{closed_port}", sandbox.smtp.url):
        async with outbox.dispatcher("smtp", url=url, timeout=0.2) as dispatcher:
            assert await verdicts(dispatcher, await outbox.add("ada")) == ["retry"]


async def test_one_connection_carries_many_emails_and_outlives_a_bad_recipient(outbox, sandbox):
    sandbox.smtp.inject(Error("no_such_user"), address="bob@example.org")
    async with outbox.dispatcher("smtp", connections=1) as dispatcher:
        assert await verdicts(dispatcher, await outbox.add("ada", "bob")) == ["sent", "gone"]
        assert await verdicts(dispatcher, await outbox.add("cy")) == ["sent"]
    assert sandbox.smtp.connections == 1


@pytest.mark.parametrize("fault", [Reset(), Error("closing")])
async def test_a_dropped_connection_is_reopened_within_the_attempt(outbox, sandbox, fault):
    async with outbox.dispatcher("smtp") as dispatcher:
        await deliver(dispatcher, await outbox.add("ada"))
        sandbox.smtp.inject(fault, stage="MAIL", times=1)
        assert await verdicts(dispatcher, await outbox.add("bob")) == ["sent"]
    assert (names(sandbox.smtp), sandbox.smtp.connections) == (["ada", "bob"], 2)


async def test_a_lost_final_reply_is_retried_with_the_same_message_id(outbox, sandbox):
    async with outbox.dispatcher("smtp") as dispatcher:
        await deliver(dispatcher, await outbox.add("warm"))
        sandbox.smtp.inject(LoseReply(), times=1)
        batch = await outbox.add("ada")
        assert await verdicts(dispatcher, batch) == ["retry"]
        assert await verdicts(dispatcher, await outbox.reclaim(*batch)) == ["sent"]
    ids = [email.headers["message-id"] for email in sandbox.smtp.accepted[1:]]
    assert ids == [f"<{batch[0].target.message_id}@example.org>"] * 2


async def test_a_cancelled_send_gives_up_its_connection_and_its_slot(outbox, sandbox):
    sandbox.smtp.inject(hang := Hang(), times=1)
    async with outbox.dispatcher("smtp", connections=1) as dispatcher:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(deliver, dispatcher, await outbox.add("ada", "bob"))
            await hang.wait_for()
            nursery.cancel_scope.cancel()
        assert await verdicts(dispatcher, await outbox.add("cy")) == ["sent"]
    assert (names(sandbox.smtp), sandbox.smtp.connections) == (["cy"], 2)


async def test_critical_mail_goes_while_bulk_is_stuck(outbox, sandbox):
    sandbox.smtp.inject(hang := Hang(), times=3)
    async with outbox.dispatcher("smtp") as dispatcher, trio.open_nursery() as nursery:
        nursery.start_soon(deliver, dispatcher, await outbox.add(*"abcdefgh"))
        await hang.wait_for(3)
        await deliver(dispatcher, await outbox.add("reset", priority=Priority.CRITICAL))
        assert names(sandbox.smtp) == ["reset"]
        hang.release()
    assert (sandbox.smtp.accepted_count, sandbox.smtp.connections) == (9, 4)


async def test_a_wrong_password_is_not_tried_for_every_email(outbox, sandbox):
    async with outbox.dispatcher("smtp", connections=1) as dispatcher:
        sandbox.smtp.password = "changed"
        results = await verdicts(dispatcher, await outbox.add(*"abcde"))
    assert sorted(results) == ["deferred"] * 4 + ["paused"]
    assert sandbox.smtp.connections == 1


@pytest.mark.parametrize("scheme", ["smtp", "smtp+plain"])
@pytest.mark.parametrize(("offered", "verdict"), [(True, "sent"), (False, "drop")])
async def test_an_accented_mailbox_needs_smtputf8(outbox, sandbox, scheme, offered, verdict):
    if not offered:
        sandbox.smtp.extensions.remove("SMTPUTF8")
    async with outbox.dispatcher(
        "smtp", url=sandbox.smtp.url_for(scheme), connections=1
    ) as dispatcher:
        results = await verdicts(dispatcher, await outbox.add("zoë", "ada@bücher.test", "léa"))
    assert results == [verdict, "sent", verdict]


async def test_the_servers_id_is_kept_whole(outbox, sandbox):
    reply = "Ok 0100018e2f3a4b5c-1a2b3c4d-5e6f-4a7b-8c9d-0e1f2a3b4c5d-000000"
    sandbox.smtp.inject(Answer(250, reply))
    async with outbox.dispatcher("smtp") as dispatcher:
        (outcome,) = await deliver(dispatcher, await outbox.add("ada"))
    assert outcome.provider_id == reply


async def test_mail_beyond_the_rate_goes_back_to_wait_in_the_database(outbox, sandbox, monkeypatch):
    monkeypatch.setattr(smtp, "Limits", partial(Limits, longest_wait=0.2))
    async with outbox.dispatcher("smtp", smtp_rate=0.01) as dispatcher:
        results = await verdicts(dispatcher, await outbox.add(*"abc"))
    assert sorted(results) == ["deferred", "deferred", "sent"]


async def test_throttling_holds_back_the_next_email(outbox, sandbox, monkeypatch):
    monkeypatch.setattr(smtp, "Limits", partial(Limits, longest_wait=0.2))
    monkeypatch.setattr("actors.delivery.limiter.REST", 10)
    sandbox.smtp.inject(Answer(454, "Maximum sending rate exceeded"), times=1)
    async with outbox.dispatcher("smtp") as dispatcher:
        for name in ("ada", "bob"):
            assert await verdicts(dispatcher, await outbox.add(name)) == ["deferred"]
    assert sandbox.smtp.request_count == 1


async def test_a_server_that_limits_connections_gets_fewer(outbox, sandbox):
    crowded = Answer(432, "4.3.2 Concurrent connections limit exceeded")
    sandbox.smtp.inject(hang := Hang(), times=3)
    sandbox.smtp.inject(crowded, times=1)
    async with outbox.dispatcher("smtp", connections=8) as dispatcher:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(deliver, dispatcher, await outbox.add(*"abc"))
            await hang.wait_for(3)
            assert await verdicts(dispatcher, await outbox.add("d")) == ["deferred"]
            hang.release()
        sandbox.smtp.inject(hang := Hang())
        async with trio.open_nursery() as nursery:
            nursery.start_soon(deliver, dispatcher, await outbox.add(*"efghij"))
            await hang.wait_for(2)
            with pytest.raises(TimeoutError):
                await hang.wait_for(3, timeout=0.4)
            hang.release()
    assert (sandbox.smtp.accepted_count, sandbox.smtp.connections) == (9, 4)


async def test_nothing_is_sent_under_a_claim_that_was_lost(outbox, sandbox):
    batch = await outbox.add("ada")
    await outbox.reclaim(*batch)
    async with outbox.dispatcher("smtp") as dispatcher:
        (outcome,) = await deliver(dispatcher, batch)
    assert (outcome.reason, sandbox.smtp.connections) == ("claim_lost", 0)
