"""A database that has been restored into a new cluster, or has become a standby."""

import trio

from storage.connection.cluster import running_cluster
from storage.connection.migrate import migrate
from tests.support.api import assert_problem, serving, write_inbox
from tests.support.database import connect

NEXT_XID = "select pg_current_xact_id()"


async def use_xids_up_to(app, xid):
    await app.execute(
        f"do $$ begin while pg_current_xact_id() < '{xid}' loop commit; end loop; end $$"
    )


async def test_restored_rows_are_not_streamed_as_new(app, api, tmp_path):
    await use_xids_up_to(app, 2000)  # Well ahead of a new cluster.
    [old] = await write_inbox(app, "ana", "old")
    await write_inbox(app, "ana", "old and unread")
    await app.call("mark_read", "ana", [old])
    last_xid = await app.value(NEXT_XID)
    old_cursor = (await api.get("/v1/users/ana/inbox")).json()["cursor"]
    await app.until("select clock_timestamp() > to_timestamp($1 + 1)", int(old_cursor[:8], 16))

    with running_cluster(tmp_path, durable=False) as new:
        dump = await trio.run_process(
            [new.programs / "pg_dump", "-O", "-x", app.url], capture_stdout=True
        )
        restore = [new.programs / "psql", "-q", "-v", "ON_ERROR_STOP=1", new.url]
        await trio.run_process(restore, stdin=dump.stdout, capture_stdout=True)
        async with connect(new.url) as moved, serving(new.url) as api, api.follow("ana") as live:
            assert await moved.value(NEXT_XID) < 2000
            await use_xids_up_to(moved, last_xid + 10)
            await write_inbox(moved, "ana", "new")
            async with api.follow("ana", after=live.ready.id) as resumed:
                for events in live, resumed:
                    row = (await events.expect("notification")).data
                    assert (row["title"], row["unread"]) == ("new", 2)
            async with api.follow("ana", after=old_cursor) as from_before:
                await from_before.expect("reset")


async def test_a_standby_is_not_ready_but_can_be_read(tmp_path):
    with running_cluster(tmp_path, durable=False) as standby:
        await migrate(standby.url)
        standby.stop()
        (standby.directory / "data" / "standby.signal").touch()
        standby.start()
        async with serving(standby.url) as api, api.follow("ana"):
            assert_problem(await api.get("/readyz"), 503, "read-only")
            assert (await api.get("/v1/users/ana/inbox")).status_code == 200
            async with connect(standby.url) as operator:
                await operator.execute("select pg_promote()")
            assert (await api.get("/readyz")).status_code == 200
