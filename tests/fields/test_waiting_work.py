"""A catalog is tried on the scheduled events and open batches: at a reload, and after a restart."""

import json

import trio

from actors.reports.conflicts import MOST_RENDERED, conflicts
from tests.support.batches import person, reasons, ripen, subjects
from tests.support.catalog import parse_catalog
from tests.support.database import PATIENCE

REMINDER = """
[kinds.reminder]
fields = { to = "id" }
in_app = [{ user = "to", title = "Soon" }]
"""
NOTE = """
[[kinds.note.email]]
user = "to"
batch = { window = 600 }
subject = "{{ batch.count }} notes"
text = "x"
"""
WITH_ROOM = REMINDER.replace('"id"', '"id", room = "text"')
LATER = "select tocsin.enqueue('reminder', $1, $2, now() + '1 day')"


async def troubles(daemon, count):
    with trio.fail_after(PATIENCE):
        while len((status := await daemon.status())["catalog"]["conflicts"]) != count:  # noqa: ASYNC110
            await trio.sleep(0.1)
    return json.dumps(status["verdict"]["troubles"])


async def test_a_reload_names_what_would_fail_and_keeps_the_old_catalog(app, daemons):
    await person(app, "ana")
    daemon = await daemons.start(catalog=REMINDER + NOTE)
    file = daemon.config.with_name("catalog.toml")
    await app.value(LATER, {"to": "replaced"}, "a")
    event = await app.value(LATER.replace("day'", "day', true"), {"to": "ana"}, "a")
    await app.value(LATER, {"to": "ana"}, "gone")
    await app.call("retract", "gone")
    await app.value(LATER, {"too": "ana"}, "fails with either catalog")
    noted = (await app.send("note", {"to": "ana"}))["id"]
    stored = "select kinds #> '{reminder,required}' from tocsin.stored_catalog"

    file.write_text(WITH_ROOM + NOTE.replace('"x"', '"{{ added }}"'))
    asked = await daemon.command("reload", "--check", check=False)
    assert asked.returncode == 1
    assert (
        f"1 scheduled event of 'reminder' would fail (event {event}): "
        "the payload lacks the field 'room'"
    ) in asked.stderr
    assert f"1 waiting notification of 'note' would fail (event {noted}): " in asked.stderr
    assert (await daemon.status())["catalog"]["refusal"] is None
    assert (await daemon.ask("reload"))["refused"] in asked.stderr

    before = (await daemon.status())["catalog"]["fingerprint"]
    file.write_text(WITH_ROOM.replace('"text"', '"text?"') + NOTE)
    assert (await daemon.command("reload", "--check")).stdout.startswith("Would reload: ")
    assert (await daemon.status())["catalog"]["fingerprint"] == before
    assert await app.value(stored) == ["to"]

    file.write_text(WITH_ROOM + NOTE)
    forced = await daemon.command("reload", "--force")
    assert "warning: 2 scheduled events of 'reminder' would fail" in forced.stderr
    assert await app.value(stored) == ["to", "room"]


async def test_a_restart_with_a_catalog_cut_short_says_so_and_loses_nothing(app, sandbox, daemons):
    await person(app, "ana")
    daemon = await daemons.start(catalog=REMINDER + NOTE)
    await app.value(LATER, {"to": "ana"}, "a")
    for _ in range(2):
        await app.send("note", {"to": "ana"})
    await daemon.stop()

    daemon = await daemons.start(catalog=WITH_ROOM)
    doctor = await daemon.command("doctor", check=False)
    assert doctor.returncode == 1
    for report in doctor.stdout, await troubles(daemon, 2):
        assert "1 scheduled event of 'reminder' would fail" in report
        assert "2 waiting notifications of 'note' would fail" in report

    await app.call("retract", "a")
    await ripen(app)
    assert (subjects(sandbox), await reasons(app, "ana")) == ([], ["kind_removed"] * 2)
    await app.execute("update tocsin.batch_leftovers set due_at = now()")
    await app.until("select not exists (select from tocsin.batch_leftovers where due_at <= now())")

    daemon.config.with_name("catalog.toml").write_text(REMINDER + NOTE)
    await daemon.ask("reload")
    assert "1 send failed in the last hour" in await troubles(daemon, 0)
    await daemon.command("retry")
    await app.delivered()
    assert (subjects(sandbox), await reasons(app, "ana")) == (["2 notes"], [])


async def test_every_one_of_many_events_is_checked_by_its_fields(app, database):
    await app.execute(
        """select tocsin.enqueue('reminder', jsonb_build_object(
            'to', case when n < $1 then to_jsonb(n) else 'true' end
        ), null, now() + '1 day') from generate_series(1, $1 + 4) n""",
        MOST_RENDERED + 10,
    )

    [found] = await conflicts(database, parse_catalog(REMINDER, "en"))

    assert found.startswith("5 scheduled events of 'reminder' would fail (events 1010, 1011, 1012")
