"""Where waiting meets the other rules: repeats, limits, retries and what is kept."""

import pytest

from actors.batches import wording
from commands.sandbox import Answer
from storage.connection.database import QueryTooSlow
from storage.erasure import sweeps
from tests.support.batches import person, pushes, reasons, ripen, settled, subjects
from tests.support.traffic import purged

CATALOG = """
[kinds.said]
category = "talk"
dedup_key = "said:{{ n }}"

[[kinds.said.in_app]]
users = "to"
batch = {}
title = "{{ batch.events | join(',', attribute='n') }}"

[[kinds.said.email]]
users = "to"
batch = {}
unless_read = true
subject = "{{ batch.count }}, from {{ batch.events[0].n }}"
text = "{{ batch.events | join(' ', attribute='text') }}"

[[kinds.later.in_app]]
users = "to"
delay = 60
title = "{{ title }}"
body = "Its body"

[[kinds.undoable.email]]
users = "to"
delay = 60
subject = "{{ title }}"
text = "Its text"
"""


def said(n, *to, text="Hello"):
    return {"to": list(to or ["ana"]), "n": n, "text": text}


async def test_a_repeat_does_not_mail_what_was_left_out_as_read(app, sandbox, daemons):
    await person(app, "ana")
    await daemons.start(catalog=CATALOG)
    await app.send("said", said(1))
    await app.call("mark_read", "ana")
    await ripen(app)

    await app.send("said", said(1))
    await ripen(app)

    assert subjects(sandbox) == []
    assert await reasons(app, "ana") == ["already_read", "duplicate"]


async def test_a_text_over_its_limit_leaves_out_the_oldest_events(app, sandbox, daemons):
    await person(app, "ana")
    await daemons.start(catalog=CATALOG)
    for number in 1, 2, 3, 4:
        await app.send("said", said(number, text="word " * 8000))

    await ripen(app)

    assert subjects(sandbox) == ["4, from 3"]


async def test_a_push_that_waits_is_the_one_that_would_have_gone_at_once(app, sandbox, daemons):
    await person(app, "ana", sandbox)
    await daemons.start(catalog=CATALOG)
    data = {"screen": "issue", "bulk": "x" * 5000}
    await app.send("later", {"to": ["ana"], "title": "", "data": data})

    await ripen(app)

    [push] = pushes(sandbox)
    assert (push["body"], push["data"].get("screen")) == ("Its body", "issue")


async def test_a_retracted_email_is_left_out_of_a_call_that_is_repeated(app, sandbox, daemons):
    await person(app, "ana")
    await daemons.start({"email": {"retry_base": 3600, "retry_cap": 3600}}, catalog=CATALOG)
    sandbox.resend.inject(Answer(500), times=1)
    kept = await app.send("undoable", {"to": ["ana"], "title": "Kept"})
    await app.send("undoable", {"to": ["ana"], "title": "Undone"}, dedup_key="undone")
    await app.execute("update tocsin.batches set due_at = now()")
    await app.until("select count(*) from tocsin.delivery_attempts", equals=2)

    await app.call("retract", "undone")
    statuses = await app.column("select status from tocsin.delivery_status order by event_id")
    await app.execute("update tocsin.deliveries set due_at = now() where event_id = $1", kept["id"])
    await sandbox.resend.wait_for(1)

    assert (statuses, subjects(sandbox)) == (["pending", "cancelled"], ["Kept"])


async def test_a_digest_keeps_no_payload(app, sandbox, daemons):
    await person(app, "ana")
    await person(app, "bo", media={"talk": {"email": "weekly"}})
    await daemons.start(catalog=CATALOG)
    await app.send("said", said(1, "ana", "bo") | {"detail": "only-for-the-email"})

    await ripen(app, "purpose = 'batch'")
    await app.execute("update tocsin.batch_leftovers set due_at = now()")
    await purged(app)

    assert subjects(sandbox) == ["1, from 1"]
    assert "only-for-the-email" not in await app.dump()


async def test_each_event_of_a_row_keeps_the_reason_that_it_was_not_pushed(app, sandbox, daemons):
    await person(app, "ana", sandbox, push=False)
    await daemons.start(catalog=CATALOG)

    for number in 1, 2, 3:
        await app.send("said", said(number))

    assert await reasons(app, "ana") == ["push_off"] * 3


async def test_an_old_event_stays_and_can_be_retracted_while_a_row_quotes_it(app, daemons):
    await person(app, "ana", email=False)
    await daemons.start(catalog=CATALOG)
    await app.send("said", said(1))
    await app.send("notify", {"user": "ana", "title": "As old"})
    recent = await app.send("said", said(2))
    await app.execute(
        "update tocsin.events set finished_at = now() - interval '91 days' where id < $1",
        recent["id"],
    )
    await app.until("select count(*) from tocsin.inbox", equals=1)

    await app.call("retract", "said:1")

    await app.until("select array(select title from tocsin.inbox)", equals=["2"])
    await app.until("select count(*) from tocsin.events", equals=1)


async def test_so_does_one_that_a_row_comes_to_quote_while_it_is_pruned(
    app, daemons, database, monkeypatch
):
    await person(app, "ana", email=False)
    await daemons.start(catalog=CATALOG)
    await app.send("said", said(1))
    fetch = database.fetch

    async def fetch_and_be_overtaken(*query):
        chosen = await fetch(*query)
        monkeypatch.undo()
        await app.send("said", said(2))
        return chosen

    monkeypatch.setattr(database, "fetch", fetch_and_be_overtaken)
    await sweeps.prune_events(database, 0, 1000)
    titles = "select array(select title from tocsin.inbox)"
    assert await app.value(titles) == ["1,2"]

    await app.call("retract", "said:1")

    await app.until(titles, equals=["2"])


async def test_an_unsubscribe_stops_a_batch_that_already_waits(app, sandbox, daemons):
    await person(app, "ana")
    await daemons.start(catalog=CATALOG)
    await app.send("said", said(1))
    await app.execute(
        """insert into tocsin.unsubscribes (address_hash, category)
        values (tocsin.address_hash('ana@example.org'), 'talk')"""
    )

    await ripen(app)

    assert (subjects(sandbox), await reasons(app, "ana")) == ([], ["unsubscribed"])


async def test_a_digest_waits_out_a_pause_and_then_leaves_once(app, sandbox, daemons):
    await person(app, "ana", media={"talk": {"email": "daily"}}, paused_until="infinity")
    await daemons.start(catalog=CATALOG)
    await app.send("said", said(1))
    await ripen(app, by="3 days")
    await app.send("said", said(2))
    assert subjects(sandbox) == []

    await app.call("set_preferences", "ana", {"paused_until": None})
    await settled(app)

    assert subjects(sandbox) == ["Your daily digest: 1 unread"]
    assert "\n1,2\n" in sandbox.resend.accepted[0].text


def test_a_slow_step_is_given_up_unless_it_has_one_batch(monkeypatch):
    assert list(wording.in_time("abc")) == ["a", "b", "c"]
    monkeypatch.setattr(wording, "LONGEST_STEP", -1)

    assert list(wording.in_time("a")) == ["a"]
    with pytest.raises(QueryTooSlow):
        list(wording.in_time("ab"))
