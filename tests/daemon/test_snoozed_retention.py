"""A snooze keeps its own row past retention, and nothing else."""

from tests.support.batches import person, rows
from tests.support.traffic import purged

CATALOG = """
[kinds.news]
in_app = [{ users = "to", title = "For {{ recipient.name }}" }]
email = [{ users = "to", subject = "mailed-{{ private }}", text = "Hello" }]

[kinds.liked]
dedup_key = "like:{{ n }}"
in_app = [{ users = "to", batch = {}, title = "{{ batch.events | map(attribute='n') | join }}" }]
"""
SNOOZE = """select tocsin.snooze(user_id, array[id], now() + interval '200 days')
    from tocsin.inbox where user_id = $1"""
AGE = "update tocsin.events set finished_at = now() - interval '91 days'"
PRUNED = "select bool_and((pruned_at > now() - interval '1 hour') is true) from tocsin.events"
LAPSE = """update tocsin.notifications
    set snoozed_until = null, returned_at = now() - interval '91 days' where user_id = $1"""
TABLES = "events", "contents", "notifications", "batches", "batch_members", "batch_payloads"


async def assert_all_goes(app):
    await app.until("select count(*) from tocsin.events", equals=0)
    for table in TABLES:
        assert await app.value(f"select count(*) from tocsin.{table}") == 0, table


async def test_only_the_snoozed_rows_stay(app, sandbox, daemons):
    for user in "ana", "bo", "cy":
        await person(app, user)
    endpoint = sandbox.webhooks.endpoint()
    await app.call("set_webhook", "hook", {"url": endpoint.url, "secret": endpoint.secret})
    await daemons.start(catalog=CATALOG)
    payload = {"to": ["ana", "bo", "cy", "nobody"], "private": "xyzzy", "data": {"order": 7}}
    await app.send("news", payload, dedup_key="key-xyzzy")
    await app.delivered()
    await purged(app)
    for user in "ana", "cy":
        await app.execute(SNOOZE, user)

    await app.execute(AGE)
    await app.until(PRUNED)

    assert await app.tuples("select title, data from tocsin.inbox order by title") == [
        ("For Ana", {"order": 7}),
        ("For Cy", {"order": 7}),
    ]
    assert await app.value("select count(*) from tocsin.delivery_status") == 0
    dump = await app.dump()
    assert [word for word in ("xyzzy", "For Bo", "nobody") if word in dump] == []

    await app.execute(LAPSE, "cy")
    await app.execute("update tocsin.events set pruned_at = pruned_at - interval '25 hours'")
    await app.until(PRUNED)
    assert "For Cy" not in await app.dump()

    await app.execute("update tocsin.notifications set snoozed_until = now()")
    await app.until("select read_at is null from tocsin.inbox")
    assert await rows(app, "ana") == [("For Ana", 1, True)]
    await app.execute(LAPSE, "ana")
    await assert_all_goes(app)


async def test_a_snoozed_row_that_counts_keeps_what_it_needs_to_be_reworded(app, daemons):
    for user in "ana", "bo", "cy":
        await person(app, user)
    await daemons.start(catalog=CATALOG)
    for n, others in enumerate([["bo", "cy"], ["bo"], ["bo"]], 1):
        await app.send("liked", {"n": n, "to": ["ana", *others]})
    await app.execute(SNOOZE, "ana")

    await app.execute(AGE)
    await app.until(PRUNED)

    assert await app.tuples("select user_id, title from tocsin.inbox") == [("ana", "123")]
    assert await app.column("select recipient from tocsin.batch_members") == ["ana"] * 3
    await app.call("retract", "like:3")
    await app.until("select array(select title from tocsin.inbox)", equals=["12"])
    await app.execute(LAPSE, "ana")
    await assert_all_goes(app)
