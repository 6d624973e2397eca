"""Payloads, people and questions that many daemon tests share."""

from datetime import UTC, datetime, timedelta


def message(text="hello", message_id="m1", sender="ana", channel="general", **extra):
    return {"channel": channel, "message_id": message_id, "sender": sender, "text": text} | extra


def quiet_now(mode="suppress"):
    """Preferences whose quiet hours cover the present, for a user in UTC."""
    start, end = (f"{datetime.now(UTC) + timedelta(hours=hours):%H:%M}" for hours in (-1, 2))
    return {"quiet_hours": {"start": start, "end": end, "mode": mode}}


async def crowd(app, size, channel="general"):
    """Members u00001 and so on."""
    await app.execute(
        "select tocsin.set_member($1, 'u' || lpad(n::text, 5, '0')) from generate_series(1, $2) n",
        channel,
        size,
    )


async def subscribe(app, sandbox, user_id):
    subscription = sandbox.web_push.subscribe()
    await app.call("register_device", user_id, subscription.to_json())
    return subscription


async def notified(app, summary):
    """The type of each user's inbox row."""
    query = "select user_id, type from tocsin.inbox where event_id = $1"
    return dict(await app.tuples(query, summary["id"]))


async def skipped(app, summary):
    """Each user's reason, leaving out those who only have no device."""
    query = "select user_id, reason from tocsin.skips where event_id = $1 and reason <> 'no_device'"
    return dict(await app.tuples(query, summary["id"]))


SOMEONE_IS_BLOCKED = """select exists (
    select from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'
)"""


async def block_page(blocker, user_id, event_id):
    """Stalls the page that has this user for as long as `blocker`'s transaction is open."""
    await blocker.execute(
        "insert into tocsin.notifications (event_id, user_id, variant) values ($1, $2, 0)",
        event_id,
        user_id,
    )


async def purged(app):
    await app.until(
        """select not exists (select from tocsin.tombstones)
            and not exists (select from tocsin.events where needs_purge or holds_secret)
            and not exists (select from tocsin.email_batches)
            and not exists (select from tocsin.batch_leftovers where due_at <= clock_timestamp())"""
    )


async def expire_rows(app):
    """Ends the life of every sensitive inbox row."""
    await app.execute(
        "update tocsin.events set rows_expire_at = now() where rows_expire_at is not null"
    )
    await app.until("select count(rows_expire_at) from tocsin.events", equals=0)
    await purged(app)
