"""Earlier releases stored `suppress` for quiet hours that named no mode."""

import itertools

import trio

from storage.connection.migrate import migrate
from tests.support.daemon import tocsin

NIGHT = {"start": "22:00", "end": "07:00"}
STORED = "select quiet_hours, push, count(*) from tocsin.preferences group by 1, 2"


async def test_stored_quiet_hours_hold_even_if_they_were_set_during_the_migration(app):
    fields = {"quiet_hours": NIGHT, "push": False}
    await app.execute(
        """select tocsin.set_preferences('u' || n, $1, workspace)
        from generate_series(1, 600) n, unnest(array[null, 'acme']) workspace""",
        fields,
    )
    assert await app.tuples(STORED) == [(NIGHT | {"mode": "suppress"}, False, 1200)]
    numbers, has_migrated = itertools.count(1200), trio.Event()

    async def go_on_setting():
        while not has_migrated.is_set():
            n = next(numbers)
            await app.call("set_preferences", f"u{n}", fields, "acme" if n % 2 else None)

    async with trio.open_nursery() as nursery:
        nursery.start_soon(go_on_setting)
        await migrate(app.url)
        has_migrated.set()

    assert await app.tuples(STORED) == [(NIGHT | {"mode": "hold"}, False, next(numbers))]


async def test_doctor_says_beforehand_what_will_hold_and_what_is_stale(app, daemons):
    await app.call("set_preferences", "ana", {"quiet_hours": NIGHT})
    await app.call("set_preferences", "bo", {"quiet_hours": NIGHT | {"mode": "hold"}})
    for kind in "code", "code", "lasting":
        await app.call("enqueue", kind, {})
    await app.execute("update tocsin.events set created_at = now() - interval '25 hours'")
    await app.call("enqueue", "code", {})
    catalog = '[kinds.lasting]\nexpires_after = 604800\nin_app = [{ user = "to", title = "Hi" }]'

    said = (await tocsin("doctor", "--config", daemons.configure(catalog=catalog))).stdout

    assert "1 user has quiet hours that suppress, which will hold" in said
    assert "2 events have been due for over a day" in said
