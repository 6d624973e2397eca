from storage.connection.migrate import migrate
from tests.upgrade.release import from_release

WRITE = """
with event as (
    insert into tocsin.events (kind, payload, weight, needs_label, lane, due_at, workspace)
    select 'notify', '{}', 1, false, 'direct', now(), case when n % 2 = 0 then 'acme' end
    from generate_series(1, $2) n
    returning id
)
insert into tocsin.notifications (event_id, variant, user_id) select id, 1, $1 from event
"""


@from_release("1.0")
async def test_rows_are_given_their_workspaces_and_all_are_counted(app):
    sizes = {"ana": 4000, "bob": 2002, "cy": 10}
    for user, size in sizes.items():
        await app.execute(WRITE, user, size)
    await migrate(app.url)
    unknown = "select distinct user_id from tocsin.notifications where workspace is null"
    assert await app.column(unknown) == []
    await app.execute("set search_path = tocsin")
    for user, size in sizes.items():
        assert await app.call("unread_count", user, "acme") == size / 2
        assert await app.call("unread_count", user) == size
