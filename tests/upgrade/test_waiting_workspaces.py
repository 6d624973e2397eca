from storage.connection.migrate import migrate

LATER = """select tocsin.enqueue('k', jsonb_build_object('workspace', n % 2),
    run_at => now() + interval '1 day') from generate_series(1, 1200) n"""


async def test_delete_workspace_finds_what_an_earlier_release_scheduled(app):
    await app.execute(LATER)
    await migrate(app.url)

    await app.call("delete_workspace", "1")

    statuses = await app.tuples("select status, count(*) from tocsin.event_status group by 1")
    assert dict(statuses) == {"pending": 600, "cancelled": 600}
