"""Daemons with different catalogs on one database, as during a rollout."""

import pytest

from storage.connection import daemons as stored
from tests.support.batches import person, reasons, ripen, rows, subjects

OLD = """
[[kinds.old.in_app]]
user = "to"
title = "Old"
"""
NEW = f"""{OLD}
[kinds.new]
dedup_key = "new:{{{{ n }}}}"

[[kinds.new.in_app]]
user = "to"
title = "New"

[[kinds.note.email]]
user = "to"
batch = {{ window = 600 }}
subject = "{{{{ batch.count }}}} notes"
text = "x"
"""
# It takes no work, and is heard from for as long as the test needs.
STAND_IN = """insert into tocsin.daemons
    select gen_random_uuid(), 'elsewhere', pid, version, started_at, 'running', providers, catalog,
        loaded_at, kinds, now() + '1 hour'
    from tocsin.daemons where kinds ? 'new'"""


async def test_a_new_kind_goes_to_the_daemon_that_has_it(app, database, daemons):
    await person(app, "ana")
    old = await daemons.start(catalog=OLD)
    new = await daemons.start(catalog=NEW)

    for n in range(20):
        await app.call("enqueue", "new", {"to": "ana", "n": n % 10})
        await app.call("enqueue", "old", {"to": "ana"})
    await app.delivered()

    titles = [title for title, *_ in await rows(app, "ana")]
    assert (titles.count("New"), titles.count("Old")) == (10, 20)
    assert await app.column("select distinct status from tocsin.event_status") == ["done"]
    listed = await stored.listed(database)
    assert [(each.pid, each.state, each.kinds) for each in listed] == [
        (old.process.pid, "running", ["old"]),
        (new.process.pid, "running", ["new", "note", "old"]),
    ]
    assert listed[0].providers == (await old.status())["providers"]
    shown = (await old.command("status")).stdout
    assert f"pid {old.process.pid} (this one)" in shown
    assert f"{listed[1].catalog} (differs)" in shown

    await new.stop()
    await app.until("select count(*) from tocsin.daemons", equals=1)
    assert "unknown kind" in (await app.send("new", {"to": "ana", "n": 99}))["error"]


@pytest.mark.parametrize("met_first", ["delivery", "batch"])
async def test_work_of_every_stage_waits_for_a_peer_and_holds_nothing_up(
    app, sandbox, daemons, met_first
):
    for user in "ana", "ben", "cy":
        await person(app, user)
    new = await daemons.start(catalog=NEW)
    await app.execute(STAND_IN)
    for user in "ana", "ben":
        await app.send("note", {"to": user})
    labelled = await app.value(
        """select tocsin.enqueue('new', '{"to": "cy", "n": 1}', run_at => now() + '1 day')"""
    )
    await app.until("select not needs_label from tocsin.events where id = $1", labelled)
    await app.execute(
        """create function public.later() returns trigger language plpgsql
            as 'begin new.due_at := now() + ''1 day''; return new; end';
        create trigger later before insert on tocsin.deliveries
        for each row execute function public.later();
        update tocsin.batches set due_at = now() where recipient = 'ana'"""
    )
    await app.until("select count(*) from tocsin.deliveries", equals=1)
    await new.ask("drain")
    await app.execute("drop trigger later on tocsin.deliveries")
    await daemons.start(catalog=OLD)

    # Once a daemon has met the envelope in either, it takes neither.
    send_now = "update tocsin.deliveries set due_at = now() where status = 'pending'"
    if met_first == "delivery":
        await app.execute(send_now)
        await app.until("select error from tocsin.deliveries", equals="left_to_another_daemon")
    await app.execute(
        """update tocsin.batches set due_at = now() where recipient = 'ben';
        update tocsin.events set due_at = now(), run_at = null where status = 'pending'"""
    )
    await app.call("enqueue", "new", {"to": "cy", "n": 2})
    await app.send("old", {"to": "cy"})
    await app.execute(send_now)
    await app.send("notify", {"user": "cy", "title": "Behind them", "email": True})
    await app.until("select count(*) from tocsin.deliveries where status = 'sent'", equals=1)
    assert subjects(sandbox) == ["Behind them"]
    waiting = "select status, attempts from tocsin.event_status where kind = 'new'"
    assert await app.tuples(waiting) == [("pending", 0)] * 2

    await new.ask("resume")
    await app.delivered()
    await ripen(app)
    assert subjects(sandbox)[1:] == ["1 notes"] * 2
    assert [title for title, *_ in await rows(app, "cy")].count("New") == 2

    await app.send("note", {"to": "ana"})
    await new.stop()
    event = await app.call("enqueue", "new", {"to": "cy", "n": 3})
    await app.execute(
        "update tocsin.daemons set heard_at = now() - '1 min'::interval where host = 'elsewhere'"
    )
    assert "unknown kind" in (await app.finished(event))["error"]
    await ripen(app)
    assert await reasons(app, "ana") == ["kind_removed"]
