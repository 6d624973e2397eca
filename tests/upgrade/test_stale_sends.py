"""Sends that an earlier release queued go stale like any other."""

from storage.connection.migrate import migrate

QUEUE = """with queued as (
    insert into tocsin.deliveries
        (event_id, variant, medium, lane, priority, user_id, error, due_at)
    values (1, 0, $2::text::tocsin.medium, '', 1, $1, $3, now() + make_interval(hours => $4))
    returning id
)
insert into tocsin.attempts (delivery_id, at, outcome)
select id, now() + make_interval(hours => $5), 'retry' from queued where $5 is not null"""
HOURS_LEFT = """select user_id, round(extract(epoch from stale_at - now()) / 3600)::integer
    from tocsin.deliveries"""


async def test_each_gets_a_day_from_when_it_was_due(app):
    await app.call("enqueue", "notify", {"user": "ana", "title": "Hi"})
    # Its platform and error, and the hours from now at which it is due and was first tried.
    cases = {
        "old": ("web", None, -48, None),
        "fresh": ("ios", None, -10, None),
        "retried": ("android", "http_503", 1, -30),
        "held": ("web", "quiet_hours", 5, -30),
        "mail": ("email", None, -48, None),
    }
    for user, case in cases.items():
        await app.execute(QUEUE, user, *case)

    await migrate(app.url)

    left = dict(await app.tuples(HOURS_LEFT))
    assert left == {"old": -24, "fresh": 14, "retried": -6, "held": 29, "mail": None}


async def test_each_gets_the_reason_that_it_waits(app):
    await app.call("enqueue", "notify", {"user": "ana", "title": "Hi"})
    # Its error, the hours until it is due, and its reason.
    cases = [
        (None, 0, None),
        (None, 5, "user_hold"),
        ("quiet_hours", 5, "user_hold"),
        ("paused", 5, "user_hold"),
        ("paced", 0, "deferred"),
        ("http_503: paused", 1, "retry"),
        ("sender_refused: Resend says: no", 1, "sender_refused"),
    ]
    for error, hours, _ in cases:
        await app.execute(QUEUE, "ana", "email", error, hours, None)

    await migrate(app.url)

    found = await app.tuples("select error, wait_reason::text from tocsin.deliveries order by id")
    assert found == [(error, reason) for error, _, reason in cases]
