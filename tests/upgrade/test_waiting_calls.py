"""A call that waits for the upgrade's last transaction goes on with its own release's code."""

import pytest
import trio

from storage.connection.migrate import migrate
from storage.connection.versions import Manner
from tests.support.database import connect
from tests.upgrade.release import with_steps_before

WAIT_FOR_TWO_CALLS = """do $$ begin
    while (
        select count(*) from pg_locks l join pg_database d on d.oid = l.database
        where not granted and d.datname = current_database()
    ) < 2 loop
        perform pg_sleep(0.01);
    end loop;
end $$;"""
IS_WAITING = """select exists (
    select from pg_stat_activity where datname = current_database() and wait_event = 'PgSleep')"""


@pytest.mark.parametrize("earlier_calls", [0, 1])
async def test_it_may_write_to_columns_that_were_renamed_meanwhile(app, earlier_calls):
    """A connection that has made the call before waits at a later point of it."""
    schema = with_steps_before(
        lambda step: step.name == "rename_columns" and WAIT_FOR_TWO_CALLS, Manner.WITH_THE_SCHEMA
    )
    await app.call("set_user", "ana", {})
    event = {"user": "ana", "title": "Hi"}
    device = {"platform": "android", "token": "token-1"}

    async with connect(app.url) as first, connect(app.url) as second, trio.open_nursery() as calls:
        for _ in range(earlier_calls):
            await first.call("enqueue", "notify", event)
            await second.call("register_device", "ana", device)
        calls.start_soon(migrate, app.url, schema)
        await app.until(IS_WAITING)
        calls.start_soon(first.call, "enqueue", "notify", event)
        calls.start_soon(second.call, "register_device", "ana", device)

    events = await app.tuples("select size_class::text, partition from tocsin.events")
    assert events == [("direct", 0)] * (earlier_calls + 1)
    assert await app.column("select concurrency_key from tocsin.devices") == ["android"]
