"""One dedup key may have an event for each user, and one user may have had many events."""

import pytest

from storage.batches import joining
from storage.fanout import facts

MANY = 2000
# Gives the user $2, or else each of `user-1` to `user-$1`, a row of an event with the key $3.
PAST = """
with past as (
    insert into tocsin.events (
        kind, payload, weight, dedup_key, key_hash, needs_label, status, size_class, due_at,
        finished_at, pages, addressee
    )
    select 'notify', '{}', 1, $3, tocsin.short_hash($3), false, 'done', 'direct', now(), now(), 1,
        coalesce($2, 'user-' || n)
    from generate_series(1, $1) n
    returning id, addressee
)
insert into tocsin.notifications (event_id, variant, user_id) select id, 1, addressee from past"""
ROWS_READ = """select sum(pg_stat_get_xact_tuples_returned(oid)) from pg_class
    where relnamespace = 'tocsin'::regnamespace"""
CATALOG = """
[kinds]
row.in_app = [{ user = "user", title = "Hi" }]
counted.in_app = [{ user = "user", title = "{{ batch.count }}", batch = { key = "all" } }]
later.email = [{ user = "user", subject = "Hi", text = "Hi", batch = { window = 3600 } }]
"""


@pytest.mark.parametrize(
    ("key", "user", "has_had"),
    [
        ("welcome", "user-7", True),
        ("welcome", "new", False),
        ("rare", "ana", True),
        ("other", "ana", False),
    ],
)
async def test_a_check_for_repeats_reads_the_shorter_history(app, database, key, user, has_had):
    for past in (
        (MANY, None, "welcome"),
        (MANY, "ana", None),
        (1, "ana", "rare"),
        (20, None, "other"),
    ):
        await app.execute(PAST, *past)
    key_hash = await app.value("select tocsin.short_hash($1)", key)

    async def check(connection):
        before = await connection.fetchval(ROWS_READ)
        joined = await connection.fetch(
            joining.SQL["already_joined"], 0, "in_app", [user], key_hash, None
        )
        await connection.fetch(facts.SQL["were_duplicates"], key_hash, "email", [user], None)
        return bool(joined), await connection.fetchval(ROWS_READ) - before

    is_repeat, rows_read = await database.transact(check)

    assert is_repeat == has_had
    assert 0 < rows_read < MANY / 4


async def test_a_key_with_many_events_still_reaches_each_user_once(app, daemons):
    await app.execute(PAST, 100, None, "welcome")
    await daemons.start(catalog=CATALOG)

    async def is_repeat(kind, user, key="welcome", **payload):
        sent = await app.send(kind, {"user": user, **payload}, dedup_key=key)
        return await app.value(
            "select exists (select from tocsin.skips where event_id = $1 and reason = 'duplicate')",
            sent["id"],
        )

    for kind in "row", "counted", "later":
        await app.call("set_user", kind, {"email": f"{kind}@example.org"})
        assert not await is_repeat(kind, kind, "another")
        assert not await is_repeat(kind, kind, workspace="acme")
        assert not await is_repeat(kind, kind)
        assert not await is_repeat(kind, kind, "a third")  # It takes over the counted row.
        assert await is_repeat(kind, kind)
